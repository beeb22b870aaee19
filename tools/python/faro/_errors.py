"""Failures and warnings."""

import sys
import warnings
from types import FrameType

# By faro_status.
_KINDS = (
    "ok",
    "argument",
    "input",
    "limit",
    "memory",
    "io",
    "no_space",
    "corrupt",
    "cancelled",
    "disorder",
)


class Error(Exception):
    """A job failed or was refused. The message gives the cause, and a remedy if there is one.

    `kind` is "argument", "input", "limit", "memory", "io", "no_space", "corrupt", "cancelled" or
    "disorder".
    """

    def __init__(self, message: str, kind: str = "argument") -> None:
        super().__init__(message)
        self.kind = kind


class Warning(UserWarning):
    """Something doubtful that did not stop a job, such as rows with too many fields."""


def error_of(status: int, message: str) -> Error:
    return Error(message, _KINDS[status])


def caller_level() -> int | None:
    """How many frames up this package was called from. None if no Python code called it."""
    frame: FrameType | None = sys._getframe(1)
    level = 1
    while frame and frame.f_globals.get("__package__") == __package__:
        frame, level = frame.f_back, level + 1
    return level if frame else None


def warn(message: str) -> None:
    warnings.warn(message, Warning, stacklevel=caller_level() or 1)
