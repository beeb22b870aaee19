"""Times jobs on `items` as an Arrow table in memory, beside Polars, DuckDB and pyarrow.

    frames.py SCRATCH_DIR [ROWS [ROUNDS]]

Each peer starts from its own form of the table. A sort's result is pulled as Arrow batches, and a
partition's is written to files. Start it with `make bench-arrow`.
"""

import os
import shutil
import sys
import time
from collections.abc import Callable
from pathlib import Path
from statistics import median
from typing import Any

os.environ["POLARS_MAX_THREADS"] = "2"

import duckdb
import faro
import numpy as np
import polars as pl
import pyarrow as pa
import pyarrow.dataset
import pyarrow.parquet as pq
from parquet import write_items

CORES = 2
MEMORY_MIB = 512
PARTITIONS = 200
KEY = ["shipdate", "orderkey"]

Jobs = dict[str, Callable[[], int]]


def drain_sorted(result: Any) -> int:  # noqa: ANN401 (any Arrow stream)
    """Counts the rows, and checks their order."""
    rows, last = 0, -1
    for batch in pa.RecordBatchReader.from_stream(result):
        days = batch["shipdate"].view(pa.int32()).to_numpy().astype(np.int64)
        keys = days << 40 | batch["orderkey"].to_numpy()
        if len(keys) and (keys[0] < last or (keys[1:] < keys[:-1]).any()):
            sys.exit("frames: a result is out of order")
        rows, last = rows + len(keys), keys[-1] if len(keys) else last
    return rows


def sorts(table: pa.Table, scratch: Path) -> Jobs:
    frame = pl.DataFrame(table)

    def with_duckdb(limit: str) -> int:
        with duckdb.connect(config={"threads": CORES, "temp_directory": str(scratch)}) as base:
            base.execute(f"SET memory_limit='{limit}'")
            return drain_sorted(base.from_arrow(table).order(", ".join(KEY)))

    limits = {"memory": f"{MEMORY_MIB}M", "parallel": CORES, "temporary_directory": scratch}
    return {
        "faro": lambda: drain_sorted(faro.sort(table, by=KEY, **limits)),
        "Polars": lambda: drain_sorted(frame.sort(KEY)),
        "pyarrow": lambda: drain_sorted(table.sort_by([(name, "ascending") for name in KEY])),
        "DuckDB": lambda: with_duckdb("16GiB"),
        f"DuckDB, {MEMORY_MIB} MiB": lambda: with_duckdb(f"{MEMORY_MIB}MiB"),
    }


def partitions(table: pa.Table, scratch: Path) -> Jobs:
    frame, out = pl.DataFrame(table), scratch / "out"

    def rows_in_files() -> int:
        return int(pyarrow.dataset.dataset(out, format="ipc").count_rows())

    def with_faro() -> int:
        limits = {"memory": f"{MEMORY_MIB}M", "parallel": CORES}
        dataset = faro.partition(table, by="orderkey", partitions=PARTITIONS, output=out, **limits)
        return int(dataset.records)

    def with_polars() -> int:
        parts = frame.lazy().with_columns(part=pl.col("orderkey").hash() % PARTITIONS)
        parts.sink_ipc(pl.PartitionBy(out, key="part", include_key=False), maintain_order=False)
        return rows_in_files()

    def with_pyarrow() -> int:
        part = (table["orderkey"].to_numpy() * 2654435761 >> 16) % PARTITIONS
        parts = table.append_column("part", pa.array(part))
        pyarrow.dataset.write_dataset(parts, out, format="ipc", partitioning=["part"])
        return rows_in_files()

    return {"faro": with_faro, "Polars": with_polars, "pyarrow": with_pyarrow}


def compare(title: str, jobs: Jobs, rows: int, rounds: int, scratch: Path) -> None:
    seconds: dict[str, list[float]] = {name: [] for name in jobs}
    for number in range(rounds):
        for name in reversed(jobs) if number % 2 else jobs:
            shutil.rmtree(scratch / "out", ignore_errors=True)
            began = time.monotonic()
            if jobs[name]() != rows:
                sys.exit(f"frames: {name} lost rows")
            seconds[name].append(time.monotonic() - began)
    for name, times in seconds.items():
        ratio = median(theirs / ours for theirs, ours in zip(times, seconds["faro"], strict=True))
        print(f"{title:<12}{name:<20}{median(times):8.2f} s{ratio:8.2f}x", flush=True)


def main() -> None:
    scratch = Path(sys.argv[1])
    rows = int(sys.argv[2]) if sys.argv[2:] else 12_000_000
    rounds = int(sys.argv[3]) if sys.argv[3:] else 3
    os.sched_setaffinity(0, sorted(os.sched_getaffinity(0))[:CORES])
    pa.set_cpu_count(CORES)
    scratch.mkdir()
    try:
        write_items(rows, 1, str(scratch / "items.parquet"))
        table = pq.read_table(scratch / "items.parquet")
        compare("sort", sorts(table, scratch), rows, rounds, scratch)
        compare("partition", partitions(table, scratch), rows, rounds, scratch)
    finally:
        shutil.rmtree(scratch)


if __name__ == "__main__":
    main()
