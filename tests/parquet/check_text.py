"""Checks what faro prints and selects of random Parquet files, against pyarrow's values.

Usage: check_text.py FIRST_SEED COUNT [FLAG]...
"""

import csv
import datetime
import decimal
import functools
import io
import json
import math
import random
import struct
import subprocess
import sys
from collections.abc import Iterable, Iterator

import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.parquet as pq
from random_tables import random_table, write_randomly

TICK_DIGITS = {"ms": 3, "us": 6, "ns": 9}
EPOCH = datetime.datetime(1970, 1, 1)


def faro(*arguments: str) -> str:
    command = ["faro", *arguments, *sys.argv[3:]]
    return subprocess.run(command, check=True, stdout=subprocess.PIPE).stdout.decode()


def spell_binary(value: bytes) -> str:
    has_controls = any(byte < 32 and byte not in b"\t\n\r" for byte in value)
    is_utf8 = value.decode(errors="replace").encode() == value
    is_text = is_utf8 and not has_controls and not value.startswith(b"\\x")
    return value.decode() if is_text else "\\x" + value.hex()


def spell_ticks(scalar: pa.Scalar) -> str:
    digits = TICK_DIGITS[scalar.type.unit]
    seconds, fraction = divmod(scalar.value, 10**digits)
    text = (EPOCH + datetime.timedelta(seconds=seconds)).isoformat()
    return text + f".{fraction:0{digits}}".rstrip("0").rstrip(".")


class Float:
    """Equal to any number that reads back as the same float of its width."""

    def __init__(self, scalar: pa.Scalar) -> None:
        self.value, self.code = scalar.as_py(), "f" if scalar.type.bit_width == 32 else "d"

    def __eq__(self, number: object) -> bool:
        return struct.unpack(self.code, struct.pack(self.code, float(number)))[0] == self.value

    def __repr__(self) -> str:
        return repr(self.value)


def model(scalar: pa.Scalar) -> object:
    """The value as docs/commands.md says that JSON has it."""
    kind, types = scalar.type, pa.types
    if not scalar.is_valid:
        return None
    if types.is_map(kind):
        return {str(entry[0].as_py()): model(entry[1]) for entry in scalar.values}
    if types.is_list(kind):
        return [model(element) for element in scalar.values]
    if types.is_struct(kind):
        return {name: model(member) for name, member in scalar.items()}
    if types.is_timestamp(kind):
        return spell_ticks(scalar) + ("Z" if kind.tz else "")
    if types.is_time(kind):
        return spell_ticks(scalar).partition("T")[2]
    value = scalar.as_py()
    if types.is_floating(kind):
        return Float(scalar) if math.isfinite(value) else json.dumps(value)
    if types.is_date(kind):
        return value.isoformat()
    return spell_binary(value) if isinstance(value, bytes) else value


def refuse_constant(name: str) -> None:
    raise ValueError(f"{name} is not JSON")


def parse_json(text: str) -> object:
    return json.loads(text, parse_float=decimal.Decimal, parse_constant=refuse_constant)


def check_jsonl(text: str, rows: list[dict]) -> None:
    for line, row in zip(text.split("\n")[:-1], rows, strict=True):
        got = parse_json(line)
        assert list(got) == list(row) and row == got, f"{line}\nis not\n{row}"


def check_csv(text: str, rows: list[dict], separator: str) -> None:
    header, *lines = csv.reader(io.StringIO(text, newline=""), delimiter=separator)
    assert header == list(rows[0]), header
    for cells, row in zip(lines, rows, strict=True):
        for cell, value in zip(cells, row.values(), strict=True):
            is_string = value is None or isinstance(value, str)
            agrees = cell == (value or "") if is_string else value == parse_json(cell)
            assert agrees, f"{cell!r} is not {value!r}"


def paths_of(fields: Iterable[pa.Field]) -> Iterator[list[str]]:
    for field in fields:
        yield [field.name]
        if pa.types.is_struct(field.type):
            yield from ([field.name, *path] for path in paths_of(field.type))


def follow(value: object, path: list[str]) -> object:
    for name in path:
        value = value and value[name]
    return value


def check(seed: int) -> None:
    rng = random.Random(seed)
    table = random_table(rng, rows=rng.choice([1, 200, 1200]))
    # INT96 has no time zone, so its text would differ.
    write_randomly(rng, table, "in.parquet", use_deprecated_int96_timestamps=False)
    columns = [[model(scalar) for scalar in column] for column in table.columns]
    rows = [dict(zip(table.column_names, row, strict=True)) for row in zip(*columns, strict=True)]
    check_jsonl(faro("cat", "--output-format", "jsonl", "in.parquet"), rows)
    check_csv(faro("sort", "--by", "id:r", "in.parquet"), rows[::-1], ",")

    paths = rng.sample(list(paths_of(table.schema)), rng.randint(1, 5))
    select = ["--select", ",".join(".".join(path) for path in paths)]
    rows = [{".".join(path): follow(row, path) for path in paths} for row in rows]
    check_csv(faro("cat", *select, "--output-format", "tsv", "in.parquet"), rows, "\t")
    faro("sort", "--by", "id:r", "--limit", "150", *select, "-o", "out.jsonl", "in.parquet")
    with open("out.jsonl", encoding="utf-8", newline="") as written:
        check_jsonl(written.read(), rows[::-1][:150])

    faro("sort", "--by", "id", *select, "-o", "out.parquet", "in.parquet")
    kept = pq.read_table("out.parquet")
    for path, column in zip(paths, kept.columns, strict=True):
        original = functools.reduce(pc.struct_field, path[1:], table[path[0]])
        assert column.equals(original), f"{path}: {column}\nis not\n{original}"


first, count = int(sys.argv[1]), int(sys.argv[2])
for number in range(first, first + count):
    print("seed", number, flush=True)
    check(number)
