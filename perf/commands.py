"""The workloads, and the command lines of faro and its peers in one setting."""

from __future__ import annotations

import shlex
from dataclasses import dataclass, replace
from typing import TYPE_CHECKING, Any

from model import Check, Run, Setting, Workload

if TYPE_CHECKING:
    from typing import Self

IN_LINE_ORDER = Check("line")
INTERVAL_KEYS = "-k1,1 -k2,2n"


@dataclass(frozen=True)
class Commands:
    setting: Setting

    def but(self, **changes: Any) -> Self:  # noqa: ANN401 (as replace() takes them)
        return replace(self, setting=replace(self.setting, **changes))

    # Workloads.

    def scaled(self, count: int) -> int:
        return max(2, round(count * self.setting.scale))

    def records(self, rows: int = 20_000_000) -> Workload:
        return Workload("records", self.scaled(rows))

    def intervals(self, rows: int = 25_000_000) -> Workload:
        return Workload("intervals", self.scaled(rows))

    def urls(self) -> Workload:
        return Workload("urls", self.scaled(20_000_000), self.scaled(100_000))

    def words(self) -> Workload:
        return Workload("words", self.scaled(100_000_000), self.scaled(5_000_000))

    def documents(self) -> Workload:
        return Workload("documents", self.scaled(500_000), 100_000, "jsonl.zst", files=16)

    def orders_and_customers(
        self, name: str = "orders", customers: int = 7_500_000
    ) -> tuple[Workload, Workload]:
        keys = self.scaled(customers)
        return (
            Workload(name, self.scaled(30_000_000), keys, "csv"),
            Workload("customers", keys, extension="csv"),
        )

    # Programs, all with the same cores, memory and scratch directory.

    def resources(self) -> str:
        scratch = " ".join(f"-T {name}" for name in self.setting.scratch_dirs)
        return f"-S {self.setting.memory_mib}M --parallel={self.setting.cores} {scratch}"

    def faro(
        self, name: str, arguments: str, check: Check, *inputs: Workload, piped: bool = False
    ) -> Run:
        paths = " ".join(workload.path for workload in inputs)
        flags = self.setting.flags + (" --direct on" if self.setting.direct else "")
        command = f"faro {arguments} {self.resources()} {flags}".rstrip()
        command += " --stats stats.json"
        command = f"cat {paths} | {command}" if piped else f"{command} {paths}"
        return Run(name, command, inputs, check, self.setting, self.setting.memory_mib)

    def faro_sort(self, data: Workload) -> Run:
        return self.faro("faro, file to file", "sort -o out", IN_LINE_ORDER, data)

    def faro_sort_intervals(self, name: str, data: Workload) -> Run:
        return self.faro(name, f"sort {INTERVAL_KEYS} -o out", Check("interval-line"), data)

    def faro_partition(self, count: int, piped: bool = False, data: Workload | None = None) -> Run:
        """Of intervals by name, or of whole lines."""
        outputs = "".join(f" -o {name}/out" for name in self.setting.scratch_dirs[1:])
        key, order = ("", "line-partition") if data else ("--by 4", "partition")
        return self.faro(
            f"faro, {count} partitions",
            f"partition -n {count} {key} -o out{outputs}",
            Check(f"{order} {count}", output="faro cat out"),
            data or self.intervals(),
            piped=piped,
        )

    def duckdb(
        self, query: str, options: str, check: Check, *inputs: Workload, ample: bool = False
    ) -> Run:
        """Its own limit, which `ample` leaves in place, is 80% of the machine's memory."""
        limit = "" if ample else f"SET memory_limit='{self.setting.memory_mib}MiB'; "
        options = options if options.startswith("format") else f"format csv, {options}"
        script = (
            f"SET threads={self.setting.cores}; {limit}"
            "SET temp_directory='tmp'; SET partitioned_write_max_open_files=256; "
            f"SET preserve_insertion_order={check.order != 'any'}; "
            f"COPY ({query}) TO 'out' ({options})"
        )
        name = "DuckDB, ample" if ample else f"DuckDB, {self.setting.memory_mib} MiB"
        return Run(
            name, f'"$DUCKDB" -init /dev/null -c {shlex.quote(script)}', inputs, check, self.setting
        )

    def polars(
        self, frame: str, sink: str, check: Check, *inputs: Workload, writes: str = "csv"
    ) -> Run:
        """It has no memory limit. Its clock starts once Python has loaded it."""
        ordered = check.order != "any" or check.shuffled
        sink += ", quote_style='never'" if writes == "csv" else ""
        script = (
            "import pathlib, time, polars as pl; "
            "pathlib.Path('began').write_text(str(time.monotonic())); "
            f"{frame}.sink_{writes}({sink}, maintain_order={ordered}, engine='streaming')"
        )
        command = f'POLARS_MAX_THREADS={self.setting.cores} "$POLARS" -c {shlex.quote(script)}'
        return Run("Polars, ample", command, inputs, check, self.setting)

    def gnu_sort(self, keys: str, check: Check, workload: Workload) -> Run:
        command = f"sort {keys} {self.resources()} -o out {workload.path}"
        return Run("GNU sort", command, (workload,), check, self.setting)
