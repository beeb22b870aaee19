"""read_huge.py FARO [tall|wide SIZE MEMORY]: runs jobs on files far larger than the budget.

"tall" has one row group of SIZE MB, and "wide" has SIZE columns. MEMORY is in MiB.
"""

import json
import os
import subprocess
import sys
import tempfile
from pathlib import Path

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.parquet as pq

TEXT_BYTES = 1000
WIDE_ROWS = 30_000
# Each gives one row for each of the tall file's. The second reads what the first wrote.
OTHER_JOBS = [
    "partition --partitioner value --by kind -o folders in.parquet",
    "shuf --split a=9,b=1 --shards 20 -o splits folders",
    "uniq -o out.parquet in.parquet",
    "reduce --by text --median key -o out.parquet in.parquet",
    "join --by key --output-format csv -o /dev/null in.parquet in.parquet",
]


def tall_rows(keys: pa.Array, _: int) -> pa.Table:
    texts = pc.utf8_rpad(keys.cast(pa.string()), TEXT_BYTES, "x")
    return pa.table({"key": keys, "kind": pc.bit_wise_and(keys, 63), "text": texts})


def wide_rows(keys: pa.Array, count: int) -> pa.Table:
    return pa.table({"key": keys} | {f"c{i}": pc.multiply(keys, i) for i in range(1, count)})


def run_within(faro: str, job: str, work: str, memory_mib: int, rows: int) -> None:
    options = f"{job} --memory {memory_mib}M --codec lz4 --stats stats"
    subprocess.run([faro, *options.split()], cwd=work, check=True)
    stats = json.loads(Path(work, "stats").read_text())
    print(f"{job}: a peak of {stats['peak_rss_bytes'] >> 20} MiB")
    assert stats["records_out"] == rows
    assert stats["peak_rss_bytes"] <= memory_mib << 20 or "SANITIZED" in os.environ


def check(faro: str, shape: str, size: int, memory_mib: int) -> None:
    """Every value follows from its row's key, so the output is known without sorting."""
    make, rows = (tall_rows, size * 1000) if shape == "tall" else (wide_rows, WIDE_ROWS)
    with tempfile.TemporaryDirectory() as work:
        keys = pa.chunked_array(np.array_split(np.random.default_rng(1).permutation(rows), 10))
        pq.write_table(make(keys, size), f"{work}/in.parquet", row_group_size=rows)
        assert pq.ParquetFile(f"{work}/in.parquet").num_row_groups == 1
        run_within(faro, "sort --by key -o out.parquet in.parquet", work, memory_mib, rows)

        output, done = pq.ParquetFile(f"{work}/out.parquet"), 0
        for group in map(output.read_row_group, range(output.num_row_groups)):
            assert group.equals(make(pa.array(np.arange(done, done + len(group))), size)), done
            done += len(group)
        assert done == rows
        for job in OTHER_JOBS if shape == "tall" and "SANITIZED" not in os.environ else []:
            run_within(faro, job, work, memory_mib, rows)


if __name__ == "__main__":
    program, *case = sys.argv[1:]
    for shape, size, memory in [case] if case else [("tall", 3100, 256), ("wide", 2000, 256)]:
        check(program, shape, int(size), int(memory))
