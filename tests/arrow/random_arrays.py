"""Seeded random arrays of every layout that faro takes, each with an offset at every depth."""

import decimal
import random

import pyarrow as pa

INDEXES = [pa.int8(), pa.uint8(), pa.int16(), pa.uint16(), pa.int32(), pa.uint32(), pa.int64()]
TEXTS = [pa.string(), pa.large_string(), pa.string_view()]
BINARIES = [pa.binary(), pa.large_binary(), pa.binary_view(), pa.binary(3), pa.binary(40)]
DECIMALS = [pa.decimal32(7, 2), pa.decimal64(5, 0), pa.decimal64(18, 4), pa.decimal128(9, 2)]
DECIMALS += [pa.decimal128(15, 2), pa.decimal128(38, 9), pa.decimal256(12, 3), pa.decimal256(76, 5)]
UNITS = ["s", "ms", "us", "ns"]
TIMES = [pa.date32(), pa.date64(), pa.time32("s"), pa.time32("ms"), pa.time64("us")]
TIMES += [pa.time64("ns"), *map(pa.duration, UNITS), *map(pa.timestamp, UNITS)]
TIMES += [pa.timestamp("s", "Europe/Lisbon"), pa.timestamp("ns", "+05:30")]
NUMBERS = [*INDEXES, pa.uint64(), pa.float16(), pa.float32(), pa.float64(), pa.bool_()]
KEYS = [*NUMBERS, *TEXTS, *BINARIES, *DECIMALS, *TIMES]
SCALARS = [*KEYS, *TEXTS * 3, pa.null(), pa.month_day_nano_interval(), pa.uuid(), pa.json_()]
LISTS = [pa.list_, pa.large_list, pa.list_view, pa.large_list_view]


def random_field(rng: random.Random, name: str, depth: int) -> pa.Field:
    shapes = ["scalar"] * 3 + ["dictionary"] + ["list", "list", "fixed", "struct", "map"] * depth
    shape = rng.choice(shapes)
    if shape == "list":
        kind = rng.choice(LISTS)(random_field(rng, rng.choice(["item", "x"]), depth - 1))
    elif shape == "fixed":
        kind = pa.list_(random_field(rng, "item", depth - 1), rng.choice([1, 2, 3]))
    elif shape == "struct":
        kind = pa.struct([random_field(rng, f"f{i}", depth - 1) for i in range(rng.randint(1, 3))])
    elif shape == "map":
        value = random_field(rng, "value", depth - 1)
        kind = pa.map_(rng.choice([pa.string(), pa.int16()]), value, rng.random() < 0.3)
    elif shape == "dictionary":
        kind = pa.dictionary(rng.choice(INDEXES), rng.choice([*KEYS, *TEXTS * 9]))
    else:
        kind = rng.choice(SCALARS)
    nullable = rng.random() < 0.75 or kind == pa.null()
    return pa.field(name, kind, nullable, rng.choice([None, {"unit": name, "raw": b"\0\xff"}]))


def random_value(rng: random.Random, kind: pa.DataType) -> object:
    types = pa.types
    if types.is_boolean(kind):
        return rng.random() < 0.5
    if types.is_integer(kind):
        least = -(2 ** (kind.bit_width - 1)) * types.is_signed_integer(kind)
        return least + rng.getrandbits(kind.bit_width)
    if types.is_floating(kind):
        return rng.randint(-999, 999) / 4
    if types.is_decimal(kind):
        bound = 10 ** rng.randint(1, kind.precision)
        return decimal.Decimal(f"{rng.randrange(1 - bound, bound)}e-{kind.scale}")
    if types.is_fixed_size_binary(kind):
        return rng.randbytes(kind.byte_width)
    if kind in BINARIES:
        return rng.randbytes(rng.choice([0, 1, 12, 13, 16, 17, 130]))
    if kind in TEXTS:
        return "".join(rng.choices("abé", k=rng.choice([0, 2, 9, 14, 200])))
    if types.is_interval(kind):
        return tuple(rng.randint(-99, 99) for _ in range(3))
    if types.is_date(kind):
        return rng.randint(-30000, 30000) * (86400000 if kind == pa.date64() else 1)
    if kind == pa.null():
        return None
    number = rng.randrange(86400) if types.is_time(kind) else rng.randint(-(10**9), 10**9)
    return number * (1000 if kind.unit == "ns" else 1)  # Python's own types have no nanoseconds


def random_list(rng: random.Random, kind: pa.DataType, count: int, bits: object) -> pa.Array:
    types = pa.types
    if types.is_fixed_size_list(kind):
        child = random_array(rng, kind.value_field, count * kind.list_size)
        return pa.Array.from_buffers(kind, count, [bits], children=[child])
    sizes = rng.choices([0, 1, 1, 2, 4], k=count)
    offsets = [1]
    for size in sizes:
        offsets.append(offsets[-1] + size)
    child = random_array(rng, kind.field(0), offsets[-1], sliced=not types.is_map(kind))
    numbers = [offsets]
    if types.is_list_view(kind) or types.is_large_list_view(kind):
        numbers = [[rng.randint(0, offsets[-1] - size) for size in sizes], sizes]
    large = types.is_large_list(kind) or types.is_large_list_view(kind)
    buffers = [pa.array(n, pa.int64() if large else pa.int32()).buffers()[1] for n in numbers]
    return pa.Array.from_buffers(kind, count, [bits, *buffers], children=[child])


def random_array(rng: random.Random, field: pa.Field, count: int, sliced: bool = True) -> pa.Array:
    kind, skipped = field.type, rng.choice([0, 3, 11]) * sliced
    if isinstance(kind, pa.BaseExtensionType):
        return kind.wrap_array(random_array(rng, field.with_type(kind.storage_type), count))
    count += skipped
    null_share = rng.choice([0, 0.1, 0.5, 1]) * field.nullable
    valid = [rng.random() >= null_share for _ in range(count)]
    bits = pa.array(valid, pa.bool_()).buffers()[1] if null_share else None
    if pa.types.is_struct(kind):
        children = [random_array(rng, member, count) for member in kind]
        array = pa.Array.from_buffers(kind, count, [bits], children=children)
    elif pa.types.is_dictionary(kind):
        values = random_array(rng, field.with_type(kind.value_type), rng.choice([1, 5, 100]))
        indexes = [rng.randrange(len(values)) if v else None for v in valid]
        array = pa.DictionaryArray.from_arrays(pa.array(indexes, kind.index_type), values)
    elif kind.num_fields:
        array = random_list(rng, kind, count, bits)
    else:
        made = pa.float32() if kind == pa.float16() else kind
        array = pa.array([random_value(rng, kind) if v else None for v in valid], made).cast(kind)
    return array.slice(skipped)


def random_batches(rng: random.Random, fields: list[pa.Field], sizes: list[int]) -> pa.Table:
    """Its first column, "id", has each number from 0 once."""
    schema = pa.schema([pa.field("id", pa.int64(), False), *fields], {"made by": "a test"})
    ids = pa.array(rng.sample(range(sum(sizes)), sum(sizes)), pa.int64())
    batches = []
    for number, size in enumerate(sizes):
        arrays = [random_array(rng, field, size) for field in fields]
        first = sum(sizes[:number])
        batches.append(pa.record_batch([ids.slice(first, size), *arrays], schema=schema))
    return pa.Table.from_batches(batches, schema)
