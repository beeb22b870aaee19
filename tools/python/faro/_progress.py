"""Tells a callback or a terminal how far a job has come."""

import os
import sys
import threading
import time
from collections.abc import Callable
from typing import NamedTuple, TypedDict

from ._errors import Error

_QUIET_SECONDS = 1.0  # a job that ends sooner shows nothing


class Progress(NamedTuple):
    """How far a job has come. The bytes are those of the phase, and a total of 0 is unknown."""

    phase: str | None  # such as "read" or "merge"; None before and after the work
    done_bytes: int
    total_bytes: int
    records_in: int
    records_out: int


class ProgressOptions(TypedDict, total=False):
    progress: bool | Callable[[Progress], object] | None


def _size(count: float) -> str:
    for unit in "KiB", "MiB", "GiB", "TiB":
        count /= 1024
        if count < 1024 or unit == "TiB":
            break
    return f"{count:.1f} {unit}"


def _on_terminal() -> bool:
    """Jobs on other threads would draw over each other."""
    return (
        threading.current_thread() is threading.main_thread()
        and os.environ.get("TERM") != "dumb"
        and hasattr(sys.stderr, "isatty")
        and sys.stderr.isatty()
    )


class Reporter:
    """Does what the keyword `progress` asks."""

    def __init__(self, wanted: object) -> None:
        if not (wanted is None or isinstance(wanted, bool) or callable(wanted)):
            raise Error(f"progress= takes True, False or a function, not {wanted!r}")
        self._callback = wanted if callable(wanted) else None
        self._draws = wanted is True or (wanted is None and _on_terminal())
        self._began: float | None = None
        self._width = 0

    def show(self, now: Progress) -> None:
        if self._callback:
            self._callback(now)
        self._began = self._began or time.monotonic()
        if self._draws and now.phase and time.monotonic() - self._began >= _QUIET_SECONDS:
            line = f"faro: {now.phase}: {_size(now.done_bytes)}"
            if now.done_bytes <= now.total_bytes and 0 < now.total_bytes < 1 << 63:
                line += f" of {_size(now.total_bytes)} ({now.done_bytes / now.total_bytes:.0%})"
            self._draw(line)

    def erase(self) -> None:
        if self._width:
            self._draw("")

    def stop_drawing(self) -> None:
        """For when results begin, since the program may print them."""
        self._draws = False

    def _draw(self, line: str) -> None:
        print(f"\r{line:{self._width}}\r", end="", file=sys.stderr, flush=True)
        self._width = len(line)
