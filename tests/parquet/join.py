"""Joins of Parquet files, and of Parquet with CSV, against a plain model.

join.py CASE SETTING...    each setting is a string of faro's flags
"""

import datetime
import itertools
import random
import subprocess
import sys
from decimal import Decimal

import pyarrow as pa
import pyarrow.csv
import pyarrow.parquet as pq

HOWS = ["inner", "left", "right", "full", "semi", "anti"]
STRATEGIES = ["auto", "broadcast", "hash", "merge"]
ROWS = 1500


def make_table(rng, key_type, key_of, nullable_key):
    def maybe(value):
        return None if rng.random() < 0.1 else value

    def key():
        value = key_of(rng.randrange(ROWS))
        return maybe(value) if nullable_key else value

    point = pa.struct([pa.field("x", pa.int16(), False), ("label", pa.string())])
    columns = [
        (pa.field("note", pa.string(), False), lambda: "n" * rng.randrange(1400)),
        (pa.field("id", key_type, nullable_key), key),
        (pa.field("score", pa.float64(), False), rng.random),
        (pa.field("flag", pa.bool_()), lambda: maybe(rng.random() < 0.5)),
        (
            pa.field("tags", pa.list_(pa.string()), False),
            lambda: [maybe("t" * n) for n in range(rng.randrange(3))],
        ),
        (pa.field("point", point, False), lambda: {"x": rng.randrange(99), "label": maybe("p")}),
    ]
    schema = pa.schema(field for field, _ in columns)
    return pa.table([[make() for _ in range(ROWS)] for _, make in columns], schema)


def model(left, right, how, keeps_right_key=False):
    """The rows as tuples, in no order."""
    names = [name for name in right.column_names if name != "id" or keeps_right_key]
    lefts, rights, by_key, rows = left.to_pylist(), right.to_pylist(), {}, []
    for row in rights:
        by_key.setdefault(row["id"], []).append(row)
    by_key.pop(None, None)
    for row in lefts:
        matches = by_key.get(row["id"], [])
        if how in ("semi", "anti"):
            rows += [tuple(row.values())] * (bool(matches) == (how == "semi"))
            continue
        if not matches and how in ("left", "full"):
            matches = [dict.fromkeys(names)]
        rows += [(*row.values(), *(match[name] for name in names)) for match in matches]
    left_keys = {row["id"] for row in lefts} - {None}
    for row in rights if how in ("right", "full") else []:
        if row["id"] not in left_keys:
            absent = dict.fromkeys(left.column_names) | (
                {} if keeps_right_key else {"id": row["id"]}
            )
            rows.append((*absent.values(), *(row[name] for name in names)))
    return rows


def join(files, how, flags):
    command = f"faro join --by id --how {how} {flags} -o out.parquet {files}"
    subprocess.run(command.split(), check=True)
    return pq.read_table("out.parquet")


def check(table, expected, what):
    got = [tuple(row.values()) for row in table.to_pylist()]
    assert expected, what
    assert sorted(map(repr, got)) == sorted(map(repr, expected)), what


def key_types(rng, settings):
    day = datetime.date(2020, 1, 1)
    pairs = [
        (pa.int32(), pa.int64(), int, lambda n: n if n % 5 else n << 40),
        (pa.int8(), pa.uint32(), lambda n: n % 256 - 128, lambda n: n if n % 5 else n << 21),
        (pa.int8(), pa.int32(), lambda n: n % 128, int),
        (pa.uint64(), pa.uint64(), lambda n: 2**63 + n, lambda n: 2**63 + n),
        (pa.string(), pa.string(), str, str),
        (pa.date32(), pa.date32(), *[lambda n: day + datetime.timedelta(n)] * 2),
    ]
    ways = itertools.cycle(itertools.product(STRATEGIES, ["", "--sorted"]))
    for number, (left_type, right_type, left_key, right_key) in enumerate(pairs):
        left = make_table(rng, left_type, left_key, number % 2 == 1)
        right = make_table(rng, right_type, right_key, number % 3 > 0)
        pq.write_table(left, "left.parquet", row_group_size=400)
        pq.write_table(right, "right.parquet")
        for how in HOWS if number < 2 else ["full"]:
            strategy, order = next(ways)
            setting = "" if strategy == "broadcast" else rng.choice(settings)
            flags = f"--strategy {strategy} {order} {setting}"
            table = join("left.parquet right.parquet", how, flags)
            check(table, model(left, right, how), (left_type, how, flags))
    assert table.column_names[5:8] == ["point", "note_right", "score_right"]

    # No column of integers holds 0.50, so the right's key stays.
    left = make_table(rng, pa.int64(), int, True)
    right = make_table(rng, pa.decimal128(9, 2), lambda n: Decimal(n * 50).scaleb(-2), True)
    pq.write_table(left, "left.parquet")
    pq.write_table(right, "right.parquet")
    check(
        join("left.parquet right.parquet", "full", ""), model(left, right, "full", True), "halves"
    )


def with_csv(rng, settings):
    typed = make_table(rng, pa.int32(), int, True)
    pq.write_table(typed, "typed.parquet")
    ids = [rng.randrange(2 * ROWS) for _ in range(ROWS)]
    cities = [rng.choice(['say "hi"', "a,b", "", None, "Zürich"]) for _ in ids]
    text = pa.table({"city": cities, "id": ids})
    pyarrow.csv.write_csv(text.set_column(1, "id", [[f"0{n}.0" for n in ids]]), "text.csv")
    for how, setting in zip(HOWS, itertools.cycle(settings)):
        check(join("typed.parquet text.csv", how, setting), model(typed, text, how), how)

    pyarrow.csv.write_csv(text, "text.csv")
    table = join("text.csv typed.parquet", "full", settings[-1])
    table = table.set_column(1, "id", table["id"].cast(pa.int64()))
    check(table, model(text, typed, "full"), "CSV on the left")


def small_files(_rng, _settings):
    days = [datetime.date(2024, 2, 29), datetime.date(2024, 3, 1)]
    pq.write_table(pa.table({"id": [1, 2], "day": days, "ok": [True, False]}), "a.parquet")
    pq.write_table(pa.table({"id": pa.array([], pa.int8())}), "none.parquet")


globals()[sys.argv[1]](random.Random(1), sys.argv[2:])
