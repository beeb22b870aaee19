"""Checks faro's Parquet output with other readers: write_checks.py 'NAME...' [SETTING...]."""

import contextlib
import datetime
import decimal
import glob
import math
import random
import struct
import subprocess
import sys
from collections.abc import Callable
from pathlib import Path

import pyarrow as pa
import pyarrow.dataset
import pyarrow.parquet as pq
import random_tables
import write_footer

SETTINGS = sys.argv[2:] or [""]


def faro(arguments: str) -> bytes:
    return subprocess.run(
        f"faro {arguments}", shell=True, check=True, stdout=subprocess.PIPE
    ).stdout


def read(path: str) -> pa.Table:
    return pq.ParquetFile(path, page_checksum_verification=True).read()


def assert_same(table: pa.Table, expected: pa.Table) -> None:
    """Through text, since NaN is not equal to itself, and -0.0 is equal to 0.0."""
    assert table.schema.equals(expected.schema, check_metadata=True), table.schema
    assert table.equals(expected) or repr(table.to_pylist()) == repr(expected.to_pylist())


def random_schemas() -> None:
    compared = 0
    for seed in range(24):
        rng = random.Random(seed)
        table = random_tables.random_table(rng, rng.choice([1, 70, 1500]))
        random_tables.write_randomly(rng, table, "in.parquet")
        expected = read("in.parquet")
        size = rng.choice(["", "--row-group-size 20K"])
        faro(f"shuf {SETTINGS[seed % len(SETTINGS)]} {size} -o mixed.parquet in.parquet")
        faro(f"sort {rng.choice(SETTINGS)} --by id -o out.parquet mixed.parquet")
        assert_same(read("out.parquet"), expected)
        files = [pq.ParquetFile(path) for path in ("in.parquet", "out.parquet")]
        assert files[0].schema.equals(files[1].schema), seed
        assert files[0].metadata.metadata == files[1].metadata.metadata, seed
        if files[0].num_row_groups == files[1].num_row_groups == 1:
            compared += compare_statistics(*(file.metadata.row_group(0) for file in files))
    assert compared >= 10, compared


def compare_statistics(theirs: pq.RowGroupMetaData, ours: pq.RowGroupMetaData) -> int:
    """Returns how many columns had bounds to compare."""
    compared = 0
    for column in range(theirs.num_columns):
        expected, found = theirs.column(column).statistics, ours.column(column).statistics
        if expected and expected.has_min_max:
            compared += 1
            assert found.null_count == expected.null_count
            for name in "min_raw", "max_raw":
                bound = getattr(expected, name)
                is_cut = isinstance(bound, bytes) and len(bound) > 64
                assert is_cut or repr(getattr(found, name)) == repr(bound), (found, expected)
    return compared


def columns_of_every_order(rng: random.Random) -> dict:
    """Name: (type, how to make a value, how to read a bound)."""

    def unpack(letter: str) -> Callable:
        return lambda data: struct.unpack("<" + letter, data)[0]

    def unscale(data: bytes) -> decimal.Decimal:
        return decimal.Decimal(f"{int.from_bytes(data, 'big', signed=True)}e-2")

    def money(bits: int) -> Callable:
        return lambda: decimal.Decimal(f"{rng.getrandbits(rng.choice([9, bits])) * sign()}e-2")

    def sign() -> int:
        return rng.choice([-1, 1])

    def text() -> str:
        return "".join(rng.choices("a\x7fé߿퟿\U0010ffff", k=rng.choice([0, 3, 20, 70])))

    def blob() -> bytes:
        return b"\xfe" + b"\xff" * rng.choice([0, 70]) if sign() < 0 else rng.randbytes(1) * 3

    return {
        "i8": (pa.int8(), lambda: rng.randrange(-128, 128), unpack("i")),
        "i64": (pa.int64(), lambda: rng.getrandbits(63) * sign(), unpack("q")),
        "u32": (pa.uint32(), lambda: rng.getrandbits(32), unpack("I")),
        "u64": (pa.uint64(), lambda: rng.getrandbits(64), unpack("Q")),
        "flag": (pa.bool_(), lambda: rng.random() < 0.01, unpack("?")),
        "half": (pa.float16(), lambda: rng.randrange(-99, 99) / 4, unpack("e")),
        "single": (pa.float32(), lambda: rng.randrange(9999) / -8, unpack("f")),
        "double": (pa.float64(), lambda: rng.gauss(0, 1e9), unpack("d")),
        "money": (pa.decimal128(9, 2), money(25), unscale),
        "wealth": (pa.decimal128(38, 2), money(100), unscale),
        "word": (pa.string(), lambda: rng.choice(["", "b", "a\0", "a", "é"]), bytes.decode),
        "text": (pa.string(), text, bytes.decode),
        "blob": (pa.binary(), blob, bytes),
        "fixed": (pa.binary(5), lambda: rng.randbytes(5), bytes),
    }


def assert_bounds(values: list, low: object, high: object, are_exact: bool) -> None:
    present = [value for value in values if value is not None]
    assert low <= min(present) and max(present) <= high, (low, high)
    assert not are_exact or (low, high) == (min(present), max(present)), (low, high)


def check_chunk(data: bytes, chunk: dict, values: list, parse: Callable) -> None:
    statistics, index = chunk[3][12], write_footer.column_index(data, chunk)
    are_exact = statistics[7] and statistics[8]
    assert are_exact or parse in (bytes, bytes.decode)
    assert statistics[3] == values.count(None)
    assert_bounds(values, parse(statistics[6]), parse(statistics[5]), are_exact)
    bounds = []
    for page, (begin, end) in enumerate(write_footer.indexed_pages(data, chunk, len(values))):
        assert index[5][page] == values[begin:end].count(None)
        assert index[1][page] == (index[5][page] == end - begin)
        if not index[1][page]:
            bounds.append((parse(index[2][page]), parse(index[3][page])))
            assert_bounds(values[begin:end], *bounds[-1], parse not in (bytes, bytes.decode))
    for side in zip(*bounds, strict=True):
        assert not index[4] or list(side) == sorted(side, reverse=index[4] == 2)


def statistics() -> None:
    rng = random.Random(1)
    columns = columns_of_every_order(rng)
    picks = pa.array(rng.choices(range(3000), k=45000))
    arrays = {
        name: pa.array([make() if i % 9 else None for i in range(3000)], kind).take(picks)
        for name, (kind, make, _) in columns.items()
    }
    arrays["rising"] = pa.array([None] * 21000 + list(range(24000)), pa.int64())
    columns["rising"] = columns["i64"]
    table = pa.table(arrays)
    pq.write_table(table, "in.parquet")
    faro("sort --by rising -o out.parquet in.parquet")
    assert_same(read("out.parquet"), read("in.parquet"))
    data = Path("out.parquet").read_bytes()
    (group,) = write_footer.footer(data)[4]
    for chunk, name in zip(group[1], table.column_names, strict=True):
        check_chunk(data, chunk, table[name].to_pylist(), columns[name][2])
    index = write_footer.column_index(data, group[1][-1])
    assert (index[1], index[4]) == ([True, False, False], 1)


def values_without_order() -> None:
    table = pa.table(
        {
            "nan": [1.0, math.nan, None],
            "zero": [0.0, 0.0, None],
            "minus": [-0.0, -0.0, None],
            "int96": [datetime.datetime(2020, 1, 1)] * 3,
            "highest": [b"\xff" * 65, b"", b""],
            "wide": pa.array([b"x" * 65] * 3, pa.binary(65)),
            "absent": pa.array([None] * 3, pa.int32()),
        }
    )
    pq.write_table(table, "in.parquet", use_deprecated_int96_timestamps=True)
    data = faro("sort --by absent -o out.parquet in.parquet && cat out.parquet")
    chunks = dict(zip(table.column_names, write_footer.footer(data)[4][0][1], strict=True))
    for name, chunk in chunks.items():
        bounds = chunk[3][12].get(6), chunk[3][12].get(5)
        if name in ("zero", "minus"):
            assert bounds == (struct.pack("<d", -0.0), struct.pack("<d", 0.0))
        else:
            assert bounds == (None, None), name
            assert (name == "absent") == bool(write_footer.column_index(data, chunk))
        assert chunk[3][12][3] == table[name].null_count


def sorting_columns() -> None:
    table = pa.table(
        {
            "a": [2, None, 1],
            "s": ["b", "A", None],
            "n": [math.nan, 1.0, 2.0],
            "f": [3.0, 2.0, 1.0],
            "box": [{"x": 1}, None, {"x": None}],
        }
    )
    pq.write_table(table, "in.parquet")
    Path("listed").write_text("b\nA\n")
    up, down = (False, True), (True, False)
    for arguments, expected in {
        "sort --by s,f:r,a:n": [(1, *up), (3, *down), (0, *up)],
        "sort --by a,s:f,f": [(0, *up)],
        "sort --by a,n,f": [(0, *up)],
        "sort --by box.x,a": [(4, *up)],
        "sort -m --by f:r,a": [(3, *down), (0, *up)],
        "sort --by s,a --order s=listed": [],
        "sort --by a,f --select s,f": [],
        "sort --by f,a --select s,f": [(1, *up)],
        "shuf": [],
    }.items():
        faro(f"{arguments} -o out.parquet in.parquet")
        found = pq.read_metadata("out.parquet").row_group(0).sorting_columns
        assert [(c.column_index, c.descending, c.nulls_first) for c in found] == expected, arguments
    faro("partition --partitioner value --by a --sort-by a,f:r -o hive in.parquet")
    (found,) = pq.read_metadata("hive/a=1/part-00000.parquet").row_group(0).sorting_columns
    assert (found.column_index, found.descending) == (2, True)


def events(count: int) -> pa.Table:
    rng = random.Random(2)
    ids = rng.sample(range(count), count)
    table = pa.table(
        {
            "id": ids,
            "city": [rng.choice(["Oslo", "a/b", "Köln", None]) for _ in ids],
            "score": [math.nan if i == 77 else rng.random() for i in ids],
            "note": [f"{'note ' * 14}{i:06}" for i in ids],
            "tags": [None if i % 7 == 0 else [str(i)] * (i % 3) for i in ids],
        }
    )
    pq.write_table(table, "in.parquet")
    return read("in.parquet")


def write_events() -> None:
    pq.write_table(events(12000), "../in.parquet")


def filtered_queries() -> None:
    import duckdb
    import polars

    events(30000)
    faro("sort --by id --row-group-size 200K -o out.parquet in.parquet")
    assert pq.read_metadata("out.parquet").num_row_groups > 10
    for condition in [
        "id = 12345",
        "id >= 29999",
        "city IS NULL AND id < 50",
        "city > 'a'",
        "score > 0.9999",
        f"note > '{'note ' * 14}029990'",
        f"note <= '{'note ' * 14}000003'",
    ]:
        query = "SELECT id, tags FROM {} WHERE " + condition + " ORDER BY id"
        duckdb.sql("CREATE OR REPLACE TABLE whole AS FROM 'in.parquet'")
        expected = duckdb.sql(query.format("whole")).fetchall()
        assert expected and duckdb.sql(query.format("'out.parquet'")).fetchall() == expected
        assert (
            polars.scan_parquet("out.parquet").sql(query.format("self")).collect().rows()
            == expected
        )


def files_in(folder: str) -> list[str]:
    return sorted(glob.glob(f"{folder}/**/*.parquet", recursive=True))


def partitions() -> None:
    table = events(12000)
    by_id = table.sort_by("id")
    for setting in SETTINGS:
        faro(f"partition {setting} --force -n 7 --partitioner round-robin -o out in.parquet")
        for number, path in enumerate(files_in("out")):
            assert_same(read(path), table.take(list(range(number, len(table), 7))))
        assert number == 6
    faro("partition --force -n 5 --partitioner range --by id --sort-by id -o out in.parquet")
    assert_same(pa.concat_tables(map(read, files_in("out"))), by_id)
    faro("partition --force -n 600 --by city -S 64M -o out in.parquet")
    parts = [read(path) for path in files_in("out")]
    assert len(parts) == 600 and sum(len(part["city"].unique()) for part in parts) == 4
    assert_same(pa.concat_tables(parts).sort_by("id"), by_id)
    faro("partition --force -n 2 --by id --shard-records 4000 -o out in.parquet")
    assert [len(read(path)) for path in files_in("out")][::2] == [4000, 4000]
    faro("shuf --shards 5 -o shards in.parquet")
    assert [len(read(path)) for path in files_in("shards")] == [2400] * 5


def files_filled_side_by_side() -> None:
    table = events(12000)
    split = "shuf --force --seed 1 --by id --split a=6,b=3,c=1 --shard-records 2000 in.parquet -o"
    for number, setting in enumerate(SETTINGS):
        faro(f"{split} out{number} {setting}")
        parts = [read(path) for path in files_in(f"out{number}")]
        assert len(parts) == 7
        assert_same(pa.concat_tables(parts), pa.concat_tables(map(read, files_in("out0"))))
    assert_same(pa.concat_tables(parts).sort_by("id"), table.sort_by("id"))
    faro(f"{split} few --parallel 2 -S 256M")
    assert all(pq.read_metadata(path).num_row_groups == 1 for path in files_in("few"))


def hive_folders() -> None:
    table = events(3000)
    faro("partition --partitioner value --by city -o out in.parquet")
    assert len(files_in("out")) == 4
    assert pq.read_schema(files_in("out")[0]).names == ["id", "score", "note", "tags"]
    hive = pyarrow.dataset.partitioning(pa.schema([("city", pa.string())]), flavor="hive")
    found = pq.read_table("out", partitioning=hive).select(table.column_names)
    assert_same(found.sort_by("id"), table.sort_by("id"))


def same_bytes_in_every_setting() -> None:
    expected = events(12000).sort_by("id")
    sort = "sort --by id --row-group-size 100K in.parquet -o"
    results = {faro(f"{sort} out.parquet {setting} && cat out.parquet") for setting in SETTINGS}
    assert len(results) == 1
    assert_same(read("out.parquet"), expected)


def codecs() -> None:
    expected = events(3000).sort_by("id")
    for name in ["zstd --level 7", "gzip", "lz4", "brotli", "none", "snappy"]:
        faro(f"sort --by id --parquet-codec {name} -o out.parquet in.parquet")
        faro("sort --by id -o again.parquet out.parquet")
        assert_same(read("again.parquet"), expected)
        for path in ("out.parquet", "again.parquet"):
            codec = pq.read_metadata(path).row_group(0).column(0).compression
            assert codec.startswith(name.split()[0].replace("none", "uncompressed").upper())


def small_as_pyarrow() -> None:
    rng = random.Random(3)
    count = 150000
    for name, values in {
        "few": rng.choices(range(50), k=count),
        "many": [rng.getrandbits(15) * 1000003 for _ in range(count)],
        "cycle": [i % 40000 * 1000003 for i in range(count)],
        "runs": [i // 300 for i in range(count)],
        "unique": [rng.getrandbits(40) for _ in range(count)],
        "names": [f"customer {rng.getrandbits(13)}" for _ in range(count)],
    }.items():
        pq.write_table(pa.table({"same": pa.nulls(count, pa.int8()), name: values}), "in.parquet")
        size = len(faro("sort --by same -o out.parquet in.parquet && cat out.parquet"))
        assert size <= 1.05 * Path("in.parquet").stat().st_size + 1000, name
        assert_same(read("out.parquet"), read("in.parquet"))


def stale_metadata() -> None:
    import pandas

    geo = '{"columns": {"shape": {"encoding": "WKB", "bbox": [0, 0, 1, 1]}}}'
    table = pa.Table.from_pandas(pandas.DataFrame({"a": [3, 1, 2]}, index=range(10, 13)))
    table = table.replace_schema_metadata({**table.schema.metadata, "geo": geo, "own": "kept"})
    pq.write_table(table, "in.parquet")
    faro("sort --by a -o out.parquet in.parquet")
    assert list(read("out.parquet").to_pandas().index) == [0, 1, 2]
    for found in pq.read_metadata("out.parquet").metadata, pq.read_schema("out.parquet").metadata:
        assert found[b"own"] == b"kept" and b'"range"' not in found[b"pandas"]
        assert b"WKB" in found[b"geo"] and b"bbox" not in found[b"geo"]


def metadata_of_other_columns() -> None:
    spark = b"org.apache.spark.sql.parquet.row.metadata"
    table = pa.table({"a": [2, 1], "b": [3, 4]}, metadata={spark: "a and b", "own": "kept"})
    Path("lake/c=1").mkdir(parents=True)
    pq.write_table(table, "lake/c=1/in.parquet")
    for arguments, expected in {
        "lake/c=1": {spark, b"ARROW:schema", b"own"},
        "lake": {b"own"},
        "--select a lake/c=1": set(),
        "--select a,c lake": set(),
    }.items():
        faro(f"sort --by a -o out.parquet {arguments}")
        assert set(pq.read_metadata("out.parquet").metadata or []) == expected, arguments


def long_and_wide_rows() -> None:
    rng = random.Random(4)
    sizes = [10, 7_000_000, 5, 300_000, 3_000_000, 0, 6_000_000]
    long = pa.table({"id": rng.sample(range(7), 7), "blob": [rng.randbytes(n) for n in sizes]})
    wide = pa.table(
        {"id": rng.sample(range(300), 300), **{f"c{i}": range(i, i + 300) for i in range(2000)}}
    )
    for table in long, wide, long.slice(0, 0):
        pq.write_table(table, "in.parquet", write_batch_size=1, use_dictionary=False)
        faro("sort --by id -S 64M -o out.parquet in.parquet")
        assert_same(read("out.parquet"), read("in.parquet").sort_by("id"))


if __name__ == "__main__":
    for check in sys.argv[1].split():
        Path(check).mkdir()
        with contextlib.chdir(check):
            globals()[check]()
