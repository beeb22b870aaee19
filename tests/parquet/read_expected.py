"""The typed rows (src/format/row.h) that faro must make of a file, from pyarrow's values."""

import struct
from collections.abc import Callable

import pyarrow as pa
import pyarrow.parquet as pq

WIDTHS = {"BOOLEAN": 1, "INT32": 4, "INT64": 8, "INT96": 12, "FLOAT": 4, "DOUBLE": 8}
UNIX_EPOCH_JULIAN_DAY = 2440588

# Of one leaf in one row: (repetition level, definition level, value).
Entries = list[tuple[int, int, object]]


def varint(number: int) -> bytes:
    out = bytearray()
    while number >= 0x80:
        out.append(number & 0x7F | 0x80)
        number >>= 7
    return bytes([*out, number])


def children(kind: pa.DataType) -> list[pa.Field]:
    """A list or map has one child: its element, or its struct of key and value."""
    return [kind.field(i) for i in range(kind.num_fields)]


def without_times(field: pa.Field) -> pa.Field:
    """The same field with integers for times, which Python's own types would round."""
    kind = field.type
    if pa.types.is_temporal(kind):
        kind = pa.int32() if kind.bit_width == 32 else pa.int64()
    elif pa.types.is_map(kind):
        kind = pa.map_(without_times(kind.key_field), without_times(kind.item_field))
    elif pa.types.is_struct(kind):
        kind = pa.struct(map(without_times, kind))
    elif kind.num_fields:
        kind = pa.large_list(without_times(kind.value_field))
    return field.with_type(kind)


def stored_bytes(leaf: pq.ColumnSchema, width: int, value: object) -> bytes:
    if isinstance(value, str | bytes):
        return value.encode() if isinstance(value, str) else value
    if isinstance(value, float):
        return struct.pack({2: "<e", 4: "<f", 8: "<d"}[width], value)
    if leaf.physical_type == "INT96":
        day, nanoseconds = divmod(value, 86400 * 10**9)
        return struct.pack("<qi", nanoseconds, day + UNIX_EPOCH_JULIAN_DAY)
    if not isinstance(value, int):
        sign, digits, _ = value.as_tuple()
        value = int("".join(map(str, digits))) * (-1) ** sign
    order = "big" if "BYTE_ARRAY" in leaf.physical_type else "little"
    return (value % 256**width).to_bytes(width, order)


def leaf_count(kind: pa.DataType) -> int:
    return sum(leaf_count(child.type) for child in children(kind)) or 1


def shredder(field: pa.Field, first_leaf: int, depth: int = 0) -> Callable[..., None]:
    """A function that adds a value's entries to those of each leaf."""
    kind, nullable = field.type, field.nullable
    is_list = kind.num_fields and not pa.types.is_struct(kind)
    parts, end = [], first_leaf
    for child in children(kind):
        parts.append(shredder(child, end, depth + is_list))
        end += leaf_count(child.type)

    def shred(value: object, repetition: int, definition: int, leaves: list[Entries]) -> None:
        definition += nullable and value is not None
        if not parts:
            leaves[first_leaf].append((repetition, definition, value))
        elif value is None or (is_list and not value):
            for entries in leaves[first_leaf:end]:
                entries.append((repetition, definition, None))
        elif is_list:
            for i, element in enumerate(value):
                parts[0](element, depth + 1 if i else repetition, definition + 1, leaves)
        else:
            members = value.values() if isinstance(value, dict) else value
            for part, member in zip(parts, members, strict=True):
                part(member, repetition, definition, leaves)

    return shred


def cell_maker(leaf: pq.ColumnSchema) -> Callable[[Entries], bytes]:
    width, most = WIDTHS.get(leaf.physical_type, max(leaf.length, 0)), leaf.max_definition_level

    def flat(entries: Entries) -> bytes:
        [(_, definition, value)] = entries
        data = bytes(width) if value is None else stored_bytes(leaf, width, value)
        return (
            bytes([definition] if most else []) if width else varint(definition + len(data))
        ) + data

    def repeated(entries: Entries) -> bytes:
        out = bytearray()
        for repetition, definition, value in entries:
            out += bytes([repetition, definition])
            if value is not None:
                data = stored_bytes(leaf, width, value)
                out += data if width else varint(len(data)) + data
        return varint(len(out)) + out

    return repeated if leaf.max_repetition_level else flat


def rows_of(path: str, table: pa.Table | None = None) -> bytearray:
    """The file's rows, end to end. `table` has their values, if pyarrow is not to read them."""
    file = pq.ParquetFile(path, arrow_extensions_enabled=False)
    table = file.read() if table is None else table
    schema = pa.schema(map(without_times, table.schema))
    shred = shredder(pa.field("row", pa.struct(schema), nullable=False), 0)
    makers = [cell_maker(leaf) for leaf in file.schema]
    out = bytearray()
    for row in zip(*(column.to_pylist() for column in table.cast(schema).columns), strict=True):
        leaves = [[] for _ in makers]
        shred(row, 0, 0, leaves)
        cells = b"".join(make(entries) for make, entries in zip(makers, leaves, strict=True))
        out += len(cells).to_bytes(4, "big") + cells
    return out
