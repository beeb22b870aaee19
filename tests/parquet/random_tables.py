"""Seeded random tables and writer settings for pyarrow, and a comparison of tables.

rng = random.Random(seed)
table = random_table(rng, rows=1000)  # its first column, "id", counts from 0
write_randomly(rng, table, "in.parquet")
assert_same(pq.read_table("out.parquet"), pq.read_table("in.parquet"))
"""

import decimal
import random
import struct
from collections.abc import Callable

import pyarrow as pa
import pyarrow.parquet as pq

INTEGERS = [pa.int8(), pa.int16(), pa.int32(), pa.int64()]
INTEGERS += [pa.uint8(), pa.uint16(), pa.uint32(), pa.uint64()]
SCALARS = [
    *INTEGERS,
    *[pa.string()] * 4,
    pa.bool_(),
    pa.float32(),
    pa.float64(),
    pa.binary(),
    pa.binary(3),
    pa.binary(20),
    pa.decimal128(7, 2),
    pa.decimal128(18, 0),
    pa.decimal128(30, 10),
    pa.decimal256(60, 5),
    pa.date32(),
    pa.time32("ms"),
    pa.time64("us"),
    pa.timestamp("ms"),
    pa.timestamp("us", "UTC"),
    pa.timestamp("ns"),
]
CODECS = ["none", "snappy", "gzip", "brotli", "zstd", "lz4"]
ENCODINGS = {
    "BOOLEAN": ["PLAIN", "RLE"],
    "INT32": ["PLAIN", "DELTA_BINARY_PACKED", "BYTE_STREAM_SPLIT"],
    "INT64": ["PLAIN", "DELTA_BINARY_PACKED", "BYTE_STREAM_SPLIT"],
    "INT96": ["PLAIN"],
    "FLOAT": ["PLAIN", "BYTE_STREAM_SPLIT"],
    "DOUBLE": ["PLAIN", "BYTE_STREAM_SPLIT"],
    "BYTE_ARRAY": ["PLAIN", "DELTA_LENGTH_BYTE_ARRAY", "DELTA_BYTE_ARRAY"],
    "FIXED_LEN_BYTE_ARRAY": ["PLAIN", "DELTA_BYTE_ARRAY", "BYTE_STREAM_SPLIT"],
}


def random_field(rng: random.Random, name: str, depth: int) -> pa.Field:
    """A field whose type is nested `depth` deep at most."""
    shape = rng.choice(["scalar", "scalar", "list", "struct", "map"]) if depth else "scalar"
    if shape == "list":
        kind = pa.list_(random_field(rng, "element", depth - 1))
    elif shape == "struct":
        kind = pa.struct([random_field(rng, f"f{i}", depth - 1) for i in range(rng.randint(1, 3))])
    elif shape == "map":
        kind = pa.map_(rng.choice([pa.string(), pa.int32()]), random_field(rng, "value", depth - 1))
    else:
        kind = rng.choice(SCALARS)
    return pa.field(name, kind, nullable=rng.random() < 0.75)


def random_integer(rng: random.Random, bits: int, signed: bool) -> int:
    if rng.random() < 0.1:
        value = rng.choice([0, 2**bits - 1, 2 ** (bits - 1)])
        return value - signed * 2 ** (bits - 1)
    value = rng.getrandbits(rng.randint(1, bits - signed))
    return -value if signed and rng.random() < 0.5 else value


def random_scalar(rng: random.Random, kind: pa.DataType) -> object:
    types = pa.types
    if types.is_boolean(kind):
        return rng.random() < 0.5
    if types.is_integer(kind):
        return random_integer(rng, kind.bit_width, types.is_signed_integer(kind))
    if types.is_floating(kind):
        value = rng.choice([0.0, -0.0, float("inf"), *[rng.gauss(0, 1000)] * 9])
        return struct.unpack("f", struct.pack("f", value))[0] if kind.bit_width == 32 else value
    if types.is_decimal(kind):
        bound = 10 ** rng.randint(1, kind.precision)
        return decimal.Decimal(f"{rng.randrange(1 - bound, bound)}e-{kind.scale}")
    if types.is_fixed_size_binary(kind):
        return rng.randbytes(rng.randint(0, kind.byte_width)).rjust(kind.byte_width, b"x")
    if types.is_binary(kind):
        return rng.randbytes(rng.choice([0, 1, 5, 17, 130]))
    if types.is_string(kind):
        start = rng.choice(["", "", "https://example.org/", 'é,"\n', "long " * 40])
        return start + "".join(rng.choices("abc", k=rng.randint(0, 12)))
    if types.is_date(kind):
        return rng.randint(-30000, 30000)
    if types.is_time(kind):
        return rng.randrange(86400 * (1000 if kind.unit == "ms" else 10**6))
    return rng.randint(-(10**12), 10**12)


def value_maker(rng: random.Random, field: pa.Field) -> Callable[[], object]:
    """A function that gives one value after another. Each field has habits of its own."""
    kind = field.type
    sizes = rng.choice([[0, 1], [0, 1, 2, 3], [0, 1, 1, 1, 1, 1, 1, 9]])
    if pa.types.is_map(kind):
        item = value_maker(rng, kind.item_field)
        key = str if pa.types.is_string(kind.key_type) else int

        def make() -> object:
            return [(key(i), item()) for i in range(rng.choice(sizes))]
    elif pa.types.is_list(kind):
        element = value_maker(rng, kind.value_field)

        def make() -> object:
            return [element() for _ in range(rng.choice(sizes))]
    elif pa.types.is_struct(kind):
        members = {member.name: value_maker(rng, member) for member in kind}

        def make() -> object:
            return {name: member() for name, member in members.items()}
    else:
        pool = [random_scalar(rng, kind) for _ in range(rng.choice([1, 3, 40, 400]))]

        def make() -> object:
            return rng.choice(pool)

    null_share = rng.choice([0, 0, 0.02, 0.3, 0.3, 0.95, 1]) if field.nullable else 0
    return lambda: None if rng.random() < null_share else make()


def random_table(rng: random.Random, rows: int, columns: int = 6, depth: int = 3) -> pa.Table:
    """Column "id" counts from 0. The others, from "c0" on, are nested `depth` deep at most."""
    fields = [random_field(rng, f"c{i}", rng.randint(0, depth)) for i in range(columns)]
    arrays = [pa.array(range(rows), pa.int64())]
    for field in fields:
        make = value_maker(rng, field)
        arrays.append(pa.array([make() for _ in range(rows)], field.type))
    return pa.Table.from_arrays(arrays, schema=pa.schema([pa.field("id", pa.int64()), *fields]))


def write_randomly(rng: random.Random, table: pa.Table, path: str, **fixed: object) -> dict:
    """Writes with random settings, but for those that are given. Returns them all."""
    settings = {
        "store_decimal_as_integer": rng.random() < 0.5,
        "use_deprecated_int96_timestamps": rng.random() < 0.2,
        **fixed,
    }
    empty = pa.BufferOutputStream()
    pq.write_table(table.slice(0, 0), empty, **settings)
    leaves = list(pq.ParquetFile(empty.getvalue()).schema)
    coded = [leaf.path for leaf in leaves if rng.random() < 0.4]
    settings = {
        "compression": rng.choice(CODECS),
        "data_page_version": rng.choice(["1.0", "2.0"]),
        "data_page_size": rng.choice([100, 2000, 1 << 20]),
        "write_batch_size": rng.choice([7, 100, 1024]),
        "row_group_size": max(len(table) // rng.choice([1, 1, 3, 11]), 1),
        "dictionary_pagesize_limit": rng.choice([200, 1 << 20]),
        "write_page_checksum": rng.random() < 0.5,
        "write_page_index": rng.random() < 0.3,
        "use_dictionary": coded,
        "column_encoding": {
            leaf.path: rng.choice(ENCODINGS[leaf.physical_type])
            for leaf in leaves
            if leaf.path not in coded
        },
        **settings,
    }
    pq.write_table(table, path, **settings)
    return settings


def assert_same(got: pa.Table, expected: pa.Table, what: str = "") -> None:
    """Fails, naming the first difference, unless schemas and rows, in order, are equal."""
    assert got.schema.equals(expected.schema), f"{what}: {got.schema}\nis not\n{expected.schema}"
    assert len(got) == len(expected), f"{what}: {len(got)} rows, not {len(expected)}"
    for name, ours, theirs in zip(got.column_names, got.columns, expected.columns, strict=True):
        if ours.equals(theirs):
            continue
        for row, (a, b) in enumerate(zip(ours, theirs, strict=True)):
            assert a.equals(b) or repr(a) == repr(b), f"{what}: {name}[{row}] is {a!r}, not {b!r}"
