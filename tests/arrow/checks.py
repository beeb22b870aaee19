"""Usage: checks.py LIBRARY CHECK... Each check is a function below, run in an empty directory."""

import os
import random
import sys

import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.parquet as pq
from libfaro import Job, pull, refusal, run
from random_arrays import KEYS, random_batches, random_field

sys.path.append(os.path.join(os.path.dirname(__file__), "..", "parquet"))
import random_tables

SEEDS = range(int(os.environ.get("ARROW_SEEDS", "25")))


def by_id(table: pa.Table) -> list[dict]:
    return sorted(table.to_pylist(), key=lambda row: row["id"])


def assert_sorted_copy(got: pa.Table, given: pa.Table, what: object) -> None:
    assert got.schema.equals(given.schema, check_metadata=True), (what, got.schema, given.schema)
    for ours, theirs in zip(got.to_pylist(), by_id(given), strict=True):
        assert ours == theirs, (what, ours, theirs)


def random_input(seed: int) -> pa.Table:
    rng = random.Random(seed)
    fields = [random_field(rng, f"c{i}", rng.randint(0, 3)) for i in range(5)]
    return random_batches(rng, fields, rng.choices([0, 1, 9, 40, 300], k=3))


def layouts() -> None:
    for seed in SEEDS:
        table = random_input(seed)
        assert_sorted_copy(pull("sort", table, by="id"), table, seed)


def datasets() -> None:
    for seed in SEEDS[::3]:
        table, path = random_input(seed), f"dataset-{seed}"
        settings = [{}, {"codec": "zstd", "sort_by": "id"}][seed % 2]
        run("partition", table, by="id", partitions=5, output=path, **settings)
        parts = [pull("cat", path, partition=range_) for range_ in ["0", "1-3", "4"]]
        assert by_id(pa.concat_tables(parts)) == by_id(table), seed
        assert_sorted_copy(pull("sort", path, by="id"), table, seed)
    assert len(pull("shuf", path, path)) == 2 * len(table)
    assert "differ" in refusal(pull, "shuf", path, "dataset-0")
    assert "partition" in refusal(pull, "cat", path, partition=5)


def golden() -> None:
    """The sample's rows are also kept in Arrow's own file format, as pyarrow wrote them."""
    sample = os.path.join(os.path.dirname(__file__), "..", "data", "golden-arrow")
    with pa.ipc.open_stream(os.path.join(sample, "rows.arrows")) as reader:
        assert_sorted_copy(pull("sort", f"{sample}/dataset", by="id"), reader.read_all(), "golden")


def keys() -> None:
    """A key sorts as in pyarrow, and has the partition that it has in Parquet."""
    for number, kind in enumerate([*KEYS, pa.dictionary(pa.int8(), pa.string())]):
        table = random_batches(random.Random(number), [pa.field("k", kind)], [30, 30])
        got = pull("sort", table, by="k")["k"].to_pylist()
        values = sorted(value for value in table["k"].to_pylist() if value is not None)
        assert [value for value in got if value is not None] == values, kind
        if number % 3:
            continue
        pq.write_table(table, "keys.parquet")
        run("partition", table, by="k", partitions=3, output="a", force=True)
        run("partition", "keys.parquet", by="k", partitions=3, output="b", force=True)
        assert pull("cat", "a", partition=1)["id"] == pull("cat", "b", partition=1)["id"], kind


def parquet() -> None:
    for seed in SEEDS[::2]:
        rng = random.Random(seed)
        table = random_tables.random_table(rng, rows=100)
        run("sort", table, by="id", output="out.parquet")
        random_tables.assert_same(pq.read_table("out.parquet"), table, f"{seed}, written")
        random_tables.write_randomly(rng, table, "in.parquet", store_schema=False)
        expected = pq.read_table("in.parquet")
        random_tables.assert_same(pull("cat", "in.parquet"), expected, f"{seed}, read")
    odd = {
        "id": [1],
        "s": pa.array([61], pa.timestamp("s")),
        "d": pa.array([86400000], pa.date64()),
        "n": pa.nulls(1),
    }
    run("cat", pa.table(odd), output="odd.parquet")
    assert pq.read_table("odd.parquet").to_pylist() == pa.table(odd).to_pylist()
    run("cat", pa.table(odd), output="odd.csv")
    with open("odd.csv") as file:
        assert file.read() == "id,s,d,n\n1,1970-01-01T00:01:01,1970-01-02,\n"


def spills() -> None:
    """One huge batch, many small ones, and a few rows that are larger than any buffer."""
    ids = pa.array(random.Random(1).sample(range(60000), 60000))
    texts = [str(i) * (600000 if i % 20000 == 19999 else 60) for i in ids.to_pylist()]
    table = pa.table({"id": ids, "text": texts, "list": [[i, None] for i in ids.to_pylist()]})
    for rows in [None, 37]:
        with Job("sort", table.to_reader(rows), by="id", memory="16M") as job:
            got = job.reader().read_all()
            assert job.statistics()["spill_bytes"] > 0
        assert got.equals(table.sort_by("id"))
    assert pull("cat", table.slice(0, 999), table.slice(999), memory="16M").equals(table)


def dictionaries() -> None:
    def batch(values: list[str], ordered: bool) -> pa.RecordBatch:
        indexes = pa.array(range(len(values))[::-1], pa.int8())
        array = pa.DictionaryArray.from_arrays(indexes, pa.array(values), ordered=ordered)
        return pa.record_batch({"d": array})

    many = pa.Table.from_batches(batch([f"{i}-{j}" for j in range(128)], False) for i in range(9))
    got = pull("sort", many, by="d")
    assert got.schema == many.schema
    assert got["d"].to_pylist() == sorted(many["d"].to_pylist())

    sizes = ["small", "medium", "large"]
    ordered = pa.Table.from_batches([batch(sizes, True)])
    run("partition", ordered, by="d", partitions=2, output="ordered")
    for given in [ordered, "ordered"]:
        got = pull("sort", given, by="d")
        assert got.schema == ordered.schema
        assert got["d"].chunk(0).dictionary.to_pylist() == sizes
    with Job("cat", pa.Table.from_batches([batch(sizes, True), batch(["huge"], True)])) as job:
        assert job.reader().read_all()["d"].to_pylist() == [*sizes[::-1], "huge"]
        assert "ordered dictionary" in job.warnings[0]


def jobs() -> None:
    left = pa.table({"k": pa.array([1, 2, 2, 3], pa.int8()), "v": pa.array("abcd", "large_string")})
    right = pa.table({"k": [2, 3, 4], "t": pa.array([5, 6, 7], pa.timestamp("s", "Asia/Tokyo"))})
    expected = left.join(right.cast(right.schema.set(0, left.field(0))), "k", join_type="inner")
    pq.write_table(left, "left.parquet")
    assert pull("join", left, right, by="k").sort_by("v").equals(expected.sort_by("v"))
    assert (
        pull("join", "left.parquet", right, by="k").sort_by("v")["t"] == expected.sort_by("v")["t"]
    )
    assert pull("sort", left, by="k:r", select="v").equals(left.take([3, 1, 2, 0]).select(["v"]))
    assert pull("shuf", left).sort_by("v").equals(left)
    run("partition", left, by="k", partitions=2, output="files", files=True)
    assert pc.sum(pq.read_table("files")["k"]).as_py() == 8


def refusals() -> None:
    def sort(**columns: object) -> str:
        return refusal(pull, "sort", pa.table({"id": [1], **columns}), by="id")

    one = pa.array([1])
    union = pa.UnionArray.from_sparse(pa.array([0], pa.int8()), [one])
    assert "stream 0: column 'u': unions are not" in sort(u=union)
    assert "column 'r': run-end" in sort(r=pc.run_end_encode(one))
    assert "column 's': a struct without" in sort(s=pa.array([{}], pa.struct([])))
    assert "column 'd': a date64" in sort(d=one.view(pa.date64()))
    assert "column 't': a count of seconds" in sort(t=pa.array([2**62], pa.timestamp("s")))
    wide = pa.array([10**20], pa.decimal128(30, 0)).view(pa.decimal128(10, 0))
    assert "column 'w': a decimal has more" in sort(w=wide)
    beyond = pa.DictionaryArray.from_arrays(one, pa.array(["a"]), safe=False)
    assert "column 'b': an index is beyond" in sort(b=beyond)
    required = pa.schema([pa.field("id", pa.int64(), False)])
    nulls = pa.Table.from_arrays([pa.array([None], pa.int64())], schema=required)
    assert "holds a null" in refusal(pull, "cat", nulls)
    assert "differ" in refusal(pull, "cat", pa.table({"a": [1]}), pa.table({"a": ["x"]}))
    assert "nope" in refusal(pull, "sort", pa.table({"a": [1]}), by="nope")
    hundreds = pa.table({"h": pa.nulls(1, pa.decimal128(5, -2))})
    assert "column 'h': Parquet's decimals" in refusal(run, "cat", hundreds, output="h.parquet")
    with open("in.csv", "w") as file:
        file.write("a\n1\n")
    assert "text has no types" in refusal(pull, "sort", "in.csv", by="a")
    assert "only one of" in refusal(pull, "cat", pa.table({"a": [1]}), "in.csv")

    def batches() -> object:
        yield pa.record_batch({"id": one})
        raise ValueError("the well is dry")

    reader = pa.RecordBatchReader.from_batches(pa.schema({"id": pa.int64()}), batches())
    assert "the well is dry" in refusal(pull, "sort", reader, by="id")


for name in sys.argv[2:]:
    globals()[name]()
