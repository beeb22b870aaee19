"""Usage: checks.py LIBRARY CHECK... Each check is a function below, run in an empty directory."""

import os
import random
import shlex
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
        parts = [pull("cat", path, partitions=range_) for range_ in ["0", "1-3", "4"]]
        assert by_id(pa.concat_tables(parts)) == by_id(table), seed
        assert_sorted_copy(pull("sort", path, by="id"), table, seed)
    assert len(pull("shuf", path, path)) == 2 * len(table)
    assert "differ" in refusal(pull, "shuf", path, "dataset-0")
    assert "partition" in refusal(pull, "cat", path, partitions=5)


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
        assert got == [None] * (len(table) - len(values)) + values, kind
        if number % 3:
            continue
        pq.write_table(table, "keys.parquet")
        run("partition", table, by="k", partitions=3, output="a", force=True)
        run("partition", "keys.parquet", by="k", partitions=3, output="b", force=True)
        assert pull("cat", "a", partitions=1)["id"] == pull("cat", "b", partitions=1)["id"], kind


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


def changed_types() -> None:
    """The manual's table, in both directions."""
    small = pa.int8()
    changes = [
        ("a", pa.dictionary(small, pa.string()), pa.string()),
        ("a", pa.string_view(), pa.string()),
        (b"a", pa.large_binary(), pa.binary()),
        ([1], pa.list_(small, 1), pa.list_(small)),
        (61, pa.time32("s"), pa.time32("ms")),
        (61, pa.timestamp("s", "Asia/Tokyo"), pa.timestamp("ms", "UTC")),
        (86400000, pa.date64(), pa.date32()),
        (61, pa.duration("us"), pa.int64()),
        ("{}", pa.json_(), pa.string()),
        (b"0123456789abcdef", pa.uuid(), pa.uuid()),
    ]
    for value, kind, changed in changes:
        table = pa.table({"k": pa.array([value], kind)})
        expected = table["k"].cast(changed)
        run("cat", table, output="ours.parquet")
        pq.write_table(table, "theirs.parquet")
        assert pq.read_table("ours.parquet")["k"] == expected, kind
        assert pull("cat", "theirs.parquet")["k"] == expected, kind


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


def back_ends() -> None:
    """ARROW_SETTINGS has the command's flags for each back end, with and without spills."""
    rng = random.Random(3)
    fields = [random_field(rng, f"c{i}", i % 3) for i in range(5)]
    batch = random_batches(rng, fields, [40]).to_batches()[0]
    ids = pa.array(rng.sample(range(12000), 12000))
    table = pa.Table.from_batches([batch] * (len(ids) // len(batch)))
    table = table.set_column(0, table.field(0), ids)
    table = table.append_column("padding", pa.repeat("." * 100, len(ids)))
    expected = by_id(table.slice(0, len(batch)))
    for flags in shlex.split(os.environ["ARROW_SETTINGS"]):
        words = flags.replace("-S", "memory").replace("--", "").split()
        settings = dict(zip(words[::2], words[1::2], strict=True))
        run("partition", table, by="id", partitions=3, output="each", force=True, **settings)
        for given in table, "each":
            with Job("sort", given, by="id", **settings) as job:
                got, statistics = job.reader().read_all(), job.statistics()
            got.validate(full=True)
            assert statistics["io_backend"] == settings["io"]
            assert (statistics["spill_bytes"] > 0) == settings["memory"].endswith("K"), flags
            assert got["id"].to_pylist() == list(range(len(ids))), flags
            assert [got.slice(row["id"], 1).to_pylist()[0] for row in expected] == expected, flags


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


def keys_of(values: list, kind: object, **metadata: str) -> pa.Table:
    return pa.table([values], pa.schema([pa.field("k", kind, metadata=metadata or None)]))


def outer_joins() -> None:
    """A key of the right's that the left's type cannot hold comes out unchanged."""
    narrow = [pa.null(), pa.int8(), pa.uint8(), pa.int16(), pa.uint16()]
    pairs = [(kind, pa.int32(), -70000) for kind in narrow]
    pairs += [
        (pa.dictionary(pa.int8(), pa.int8()), pa.int16(), 300),
        (pa.uint8(), pa.uint32(), 300),
    ]
    pairs += [
        (pa.timestamp("s"), pa.timestamp("ms"), 1500),
        (pa.time32("s"), pa.time32("ms"), 1500),
    ]
    for left, right, value in pairs:
        given = keys_of([value], right)
        for how in "right", "full":
            got = pull("join", keys_of([], left), given, by="k", how=how)
            assert got.columns[-1].to_pylist() == given["k"].to_pylist(), (left, got)
    for left, right in (pa.int16(), pa.int8()), (pa.timestamp("ms"), pa.timestamp("s")):
        got = pull("join", keys_of([], left), keys_of([1], right), by="k", how="right")
        assert got == keys_of([1], right).cast(pa.schema({"k": left})), got
    pq.write_table(keys_of([None], pa.null()), "nulls.parquet")
    got = pull("join", "nulls.parquet", keys_of([7], pa.int32()), by="k", how="right")
    assert got["k"].to_pylist() == [7]


def units() -> None:
    seconds, milliseconds = (keys_of([1], pa.duration(unit)) for unit in ["s", "ms"])
    days, months = (
        keys_of([1], pa.int64(), **{"ARROW:extension:name": "p", "ARROW:extension:metadata": unit})
        for unit in "DM"
    )
    for one, other in (seconds, milliseconds), (days, months):
        assert "one unit" in refusal(pull, "join", one, other, by="k")
        assert "two types" in refusal(pull, "cat", one, other)
        assert pull("join", one, one, by="k", how="full").equals(one, check_metadata=True)
    assert len(pull("cat", keys_of([1], pa.int8(), note="a"), keys_of([1], pa.int8()))) == 2
    with Job("cat", seconds, output="seconds.parquet") as job:
        job.run()
        assert "column 'k' is written as integers" in job.warnings[0]
    assert pq.read_table("seconds.parquet")["k"].to_pylist() == [1]


def intervals() -> None:
    rng, day = random.Random(1), 86400 * 10**9
    values = [(1, 0, 0), (0, 30, 0), (0, 29, day), (-(2**31), -(2**31), -(2**63))]
    values += [tuple(rng.randint(-n, n) for n in [3, 300, 99 * day]) for _ in range(200)]
    table = keys_of(values * 2, pa.month_day_nano_interval())
    values.sort(key=lambda v: ((30 * v[0] + v[1]) * day + v[2], v))
    assert pull("sort", table, by="k", unique=True)["k"].to_pylist() == values
    assert pull("reduce", table, max="k")[0].to_pylist() == values[-1:]
    assert len(pull("join", table, table, by="k")) == 4 * len(values)
    run("partition", table, by="k", partitions=2, output="intervals")
    first, second = (set(pull("cat", "intervals", partitions=n)["k"].to_pylist()) for n in [0, 1])
    assert first and second and not first & second
    assert "column 'k': Parquet cannot" in refusal(run, "cat", table, output="k.parquet")
    run("cat", keys_of([(1, -2, 35 * 10**8), (0, 0, -(10**10))], table["k"].type), output="k.csv")
    with open("k.csv") as file:
        assert file.read() == "k\nP1M-2DT3.5S\nP0M0DT-10S\n"


def numbers_as_names() -> None:
    table = pa.table({"0": [1, 2], "1": [2, 1], "2": [3, 3]})
    assert "another's name" in refusal(pull, "sort", table, by=1)
    assert pull("sort", table, by='"1"') == table.sort_by("1")
    assert pull("sort", table, by="3,3") == table
    assert pull("reduce", table, by='"2"', min='"1"')[1].to_pylist() == [1]
    settings = {"by": '"2"', "sort_by": '"1"', "select": '"2","1"', "partitions": 1}
    run("partition", table, output="numbered", **settings)
    assert pull("cat", "numbered")["1"].to_pylist() == [1, 2]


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
    assert "drop" in refusal(pull, "sort", pa.table({"a": [1]}), format="csv")
    commands = {"mapper": "cat", "reducer": "cat", "output": "reduced"}
    assert "is arrow" in refusal(run, "mapreduce", pa.table({"a": [1]}), **commands)
    assert "only one of" in refusal(pull, "cat", pa.table({"a": [1]}), "in.csv")

    def batches() -> object:
        yield pa.record_batch({"id": one})
        raise ValueError("the well is dry")

    reader = pa.RecordBatchReader.from_batches(pa.schema({"id": pa.int64()}), batches())
    assert "the well is dry" in refusal(pull, "sort", reader, by="id")


for name in sys.argv[2:]:
    globals()[name]()
