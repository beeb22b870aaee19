"""faro reduce on Parquet, against exact arithmetic and DuckDB. Usage: CHECK FLAGS..."""

import decimal
import math
import random
import statistics
import subprocess
import sys
from collections.abc import Callable, Iterator
from fractions import Fraction

import duckdb
import pyarrow as pa
import pyarrow.parquet as pq
from random_tables import SCALARS, assert_same, random_field, value_maker, write_randomly

decimal.getcontext().prec = 100


def reduce(flags: str, *arguments: str) -> pa.Table:
    command = ["faro", "reduce", *flags.split(), *arguments, "-o", "out.parquet", "in.parquet"]
    subprocess.run(command, check=True)
    return pq.read_table("out.parquet")


def table_of(rng: random.Random, fields: list[pa.Field], rows: int) -> pa.Table:
    makers = [value_maker(rng, field) for field in fields]
    columns = [[make() for _ in range(rows)] for make in makers]
    return pa.table(columns, schema=pa.schema(fields))


def values_of(column: pa.ChunkedArray) -> list:
    """Python's own times would lose nanoseconds."""
    if pa.types.is_temporal(column.type):
        column = column.cast(pa.int32() if column.type.bit_width == 32 else pa.int64())
    return column.to_pylist()


def quantile(values: list[Fraction], fraction: Fraction) -> Fraction:
    values = sorted(values)
    rank, weight = divmod((len(values) - 1) * fraction, 1)
    return values[rank] * (1 - weight) + (values[rank + 1] * weight if weight else 0)


def exactly(function: Callable) -> Callable:
    """For finite values. With an infinity, only that there is a result is checked."""

    def result(values: list) -> object:
        if not all(math.isfinite(value) for value in values):
            return ...
        return float(function([Fraction(value) for value in values]))

    return result


def aggregates_of(field: pa.Field) -> Iterator[tuple]:
    """Each is an option and its argument, the result's type, the model, and its fewest values."""
    kind, name, double = field.type, field.name, pa.float64()
    yield "--count-distinct", name, pa.int64(), lambda v: len(set(v)), 0
    yield "--min", name, kind, min, 1
    yield "--max", name, kind, max, 1
    yield "--first", name, kind, lambda v: v[0], 1
    yield "--last", name, kind, lambda v: v[-1], 1
    is_decimal = pa.types.is_decimal(kind) and kind.precision < 38
    if pa.types.is_floating(kind):
        yield "--sum", name, double, exactly(sum), 1
    elif is_decimal or pa.types.is_integer(kind):
        yield "--sum", name, pa.decimal128(38, kind.scale if is_decimal else 0), sum, 1
    else:
        return
    yield "--mean", name, double, exactly(statistics.mean), 1
    yield "--median", name, double, exactly(statistics.median), 1
    yield "--quantile", f"{name}=0.9", double, exactly(lambda v: quantile(v, Fraction(9, 10))), 1
    yield "--stddev", name, double, exactly(statistics.stdev), 2


def agrees(got: object, expected: object) -> bool:
    if expected is ...:
        return got is not None
    if isinstance(expected, float) and got is not None:
        return got == expected or abs(got - expected) <= math.ulp(expected)
    return got == expected


def check_table(table: pa.Table, flags: str, is_sorted: bool) -> None:
    aggregates = [(f.name, *a) for f in table.schema if f.name != "k" for a in aggregates_of(f)]
    options = [word for aggregate in aggregates for word in aggregate[1:3]]
    got = reduce(flags, "--by", "k", *options, *["--sorted"] * is_sorted)
    assert got.schema.field("k").equals(table.schema.field("k")), got.schema

    groups = {}
    for row, key in enumerate(values_of(table["k"])):
        groups.setdefault(key, []).append(row)
    keys = values_of(got["k"])
    in_order = sorted(groups, key=lambda key: (key is not None, key))
    assert len(keys) == len(groups) and (keys == in_order or not is_sorted), (keys, in_order)
    for result, (name, option, _, kind, model, fewest) in zip(
        got.columns[1:], aggregates, strict=True
    ):
        assert result.type == kind, (option, result.type, kind)
        column = values_of(table[name])
        for key, value in zip(keys, values_of(result), strict=True):
            values = [column[row] for row in groups[key] if column[row] is not None]
            expected = model(values) if len(values) >= fewest else None
            assert agrees(value, expected), (flags, option, table[name].type, key, value, expected)


def every_type(*settings: str) -> None:
    rng = random.Random(1)
    kinds = list(dict.fromkeys(SCALARS))
    for turn in range(0, len(kinds), 2):
        fields = [pa.field("k", kinds[turn - 1 - turn % 4 // 2], turn % 3 > 0)]
        fields += [pa.field(f"c{i}", kind, i > 0) for i, kind in enumerate(kinds[turn : turn + 2])]
        table = table_of(rng, fields, 600)
        write_randomly(rng, table, "in.parquet", use_deprecated_int96_timestamps=False)
        check_table(table, settings[turn // 2 % len(settings)], turn % 3 == 1)


def floats(*settings: str) -> None:
    """Terms of all sizes, many of which cancel, give the same bits on every setting."""
    rng = random.Random(2)
    terms = [rng.gauss(0, 1) * 10.0 ** rng.randint(-300, 300) for _ in range(10000)]
    terms += [-term for term in terms[:9000]]
    rng.shuffle(terms)
    table = pa.table(
        {
            "k": [hash(abs(term)) % 3000 for term in terms],
            "wild": terms,
            "close": [1e9 + rng.random() for _ in terms],
        }
    )
    pq.write_table(table, "in.parquet", row_group_size=1000)
    options = "--by k --sorted --sum wild --mean wild --stddev wild --median wild"
    first = reduce(settings[0], *options.split())
    for flags in settings[1:]:
        assert_same(reduce(flags, *options.split()), first, flags)
    check_table(table.select(["k", "close"]), settings[-1], False)


def nested(*settings: str) -> None:
    """Structs, lists and maps as keys, as first values, and in whole rows."""
    rng = random.Random(3)
    for turn, flags in enumerate(settings):
        inner = pa.struct([pa.field("id", pa.int8(), turn % 2), ("tags", pa.list_(pa.bool_()))])
        fields = [pa.field("user", inner), random_field(rng, "any", 2).with_nullable(True)]
        table = table_of(rng, fields, 500)
        pq.write_table(table, "in.parquet")
        rows, order = table.to_pylist(), ["--sorted"] * (turn // 2 % 2)

        def distinct(values: list) -> list[str]:
            return sorted({repr(value).replace("-0.0", "0.0") for value in values})

        got = reduce(flags, *order)
        assert got.schema.equals(table.schema)
        assert len(got) == len(distinct(rows)) and distinct(got.to_pylist()) == distinct(rows)
        for by, key_of in ("user", lambda u: u), ("user.id", lambda u: u and u["id"]):
            expected = {}
            for row in rows:
                count, last = expected.get(repr(key_of(row["user"])), (0, None))
                last = last if row["any"] is None else row["any"]
                expected[repr(key_of(row["user"]))] = count + 1, last
            got = reduce(flags, "--by", by, "--count", "--last", "any", *order).to_pylist()
            assert len(got) == len(expected)
            assert {repr(row[by]): (row["count"], row["last_any"]) for row in got} == expected


def against_duckdb(*settings: str) -> None:
    duckdb.sql(
        "COPY (SELECT CASE WHEN i % 11 > 0 THEN 'c' || i * 7919 % 2003 END AS k,"
        " (i * 31 % 9973 / 100)::DECIMAL(12, 2) AS price, DATE '2020-01-01' + (i % 977)::INT AS day"
        " FROM range(50000) t(i)) TO 'in.parquet' (ROW_GROUP_SIZE 4096)"
    )
    expected = duckdb.sql(
        "SELECT k, count(*), sum(price), max(day), count(DISTINCT day),"
        " quantile_cont(price::DOUBLE, 0.3), stddev_samp(price)"
        " FROM 'in.parquet' GROUP BY k ORDER BY k NULLS FIRST"
    ).fetchall()
    options = "--by k --count --sum price --max day --count-distinct day --quantile price=.3"
    for flags in settings:
        reduce(flags, *options.split(), "--stddev", "price")
        got = duckdb.sql("FROM 'out.parquet' ORDER BY k NULLS FIRST").fetchall()
        for ours, theirs in zip(got, expected, strict=True):
            assert ours[:5] == theirs[:5], (flags, ours, theirs)
            assert all(map(math.isclose, ours[5:], theirs[5:])), (flags, ours, theirs)


def samples() -> None:
    big = decimal.Decimal(10**38 - 1)
    columns = {
        "k": ["a", "a", None],
        "big": pa.array([big, big, -big], pa.decimal128(38, 0)),
        "half": pa.array([1.5, -0.25, 2**-24], pa.float16()),
        "flag": [True, True, False],
        "note": ["", None, "10"],
        "odd": [math.nan, 1.0, -math.inf],
        "pair": [{"x": {"y": 1}}] * 3,
    }
    pq.write_table(pa.table(columns), "in.parquet")
    pq.write_table(pa.table(columns).slice(0, 0), "empty.parquet")


globals()[sys.argv[1]](*sys.argv[2:])
