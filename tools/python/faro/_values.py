"""What keywords take, and how that becomes the text of the command's options."""

import numbers
import os
import re
from collections.abc import Mapping, Sequence
from typing import NamedTuple, Protocol, TypeAlias

from ._errors import Error


class ArrowStream(Protocol):
    def __arrow_c_stream__(self, requested_schema: object = None) -> object: ...


Path: TypeAlias = str | bytes | os.PathLike[str] | os.PathLike[bytes]
Paths: TypeAlias = Path | Sequence[Path]
Input: TypeAlias = Path | ArrowStream | Sequence[Path | ArrowStream]

Flag: TypeAlias = bool
FlagOrText: TypeAlias = bool | str
Count: TypeAlias = int
Size: TypeAlias = int | str
Value: TypeAlias = Path | int | float
Columns: TypeAlias = str | int | Sequence[str | int]
Joined: TypeAlias = Value | Sequence[Value] | Mapping[str, Value]
Repeated: TypeAlias = Joined

PATH_TYPES = (str, bytes, os.PathLike)


class Option(NamedTuple):
    type: str  # the name of one of the types above
    argument: str
    help: str


def path_bytes(path: Path) -> bytes:
    encoded = os.fsencode(path)
    if b"\0" in encoded:
        raise Error(f"{path!r} has a NUL in it")
    return encoded


def _text(keyword: str, value: object) -> bytes:
    if isinstance(value, PATH_TYPES):
        return path_bytes(value)
    if isinstance(value, numbers.Real) and not isinstance(value, bool):
        return str(value).encode()
    raise Error(f"{keyword}= cannot be {value!r}")


def _items(keyword: str, value: object) -> list[bytes]:
    if isinstance(value, Mapping):
        return [_text(keyword, key) + b"=" + _text(keyword, item) for key, item in value.items()]
    if isinstance(value, Sequence) and not isinstance(value, PATH_TYPES):
        return [_text(keyword, item) for item in value]
    return [_text(keyword, value)]


def _column(item: bytes) -> bytes:
    """An item of a list is one column, so a comma in it is part of the name."""
    parts = re.fullmatch(rb'([^"].*?)(:[a-zA-Z]+)?', item, re.DOTALL)
    if not parts or b"," not in item:
        return item
    return b'"' + parts[1].replace(b'"', b'""') + b'"' + (parts[2] or b"")


def arguments(keyword: str, option: Option, value: object) -> list[bytes | None]:
    """The option's argument for each time that it is to be set. None stands for no argument."""
    if option.type in ("Flag", "FlagOrText") and isinstance(value, bool):
        return [None] if value else []
    if option.type == "Flag":
        raise Error(f"{keyword}= takes True or False, not {value!r}")
    if option.type == "Size" and isinstance(value, numbers.Real):
        return [_text(keyword, value).removesuffix(b".0") + b"b"]
    if option.type == "Repeated":
        return list(_items(keyword, value))
    if option.type in ("Columns", "Joined") and not isinstance(value, PATH_TYPES):
        items = _items(keyword, value)
        if not items:
            raise Error(f"{keyword}= is empty")
        return [b",".join(map(_column, items) if option.type == "Columns" else items)]
    return [_text(keyword, value)]
