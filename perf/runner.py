"""Generates inputs, times one run at a time, and checks what it made."""

import json
import os
import resource
import shlex
import shutil
import subprocess
import time
from dataclasses import dataclass, field
from pathlib import Path
from typing import NamedTuple

from model import Run, Setting, Workload

PARQUET_TOOL = f'"$POLARS" {shlex.quote(str(Path(__file__).with_name("parquet.py").resolve()))}'


class RunError(Exception):
    pass


class Digest(NamedTuple):
    """What perf/digest.c prints."""

    lines: int
    size: int
    unordered: int
    ordered: int
    disorder: int


@dataclass
class Samples:
    """A run's measurements, one for each round."""

    seconds: list[float] = field(default_factory=list)
    user_seconds: list[float] = field(default_factory=list)
    cpu_seconds: list[float] = field(default_factory=list)  # user plus system
    floor_seconds: list[float] = field(default_factory=list)
    peak_rss_bytes: int = 0
    stats: dict[str, object] = field(default_factory=dict)  # faro's own, from the last round
    error: str = ""
    refused: bool = False


class Timing(NamedTuple):
    seconds: float
    user_seconds: float
    system_seconds: float
    peak_rss_bytes: int  # of the largest process


class Runner:
    """`roots` are empty directories, one on each disk. The first holds inputs and outputs."""

    def __init__(self, roots: list[Path], build: Path, setting: Setting, seed: int) -> None:
        self.data, self.work, self.tools = roots[0] / "data", roots[0] / "work", build / "perf"
        self.baseline = roots[0] / "baseline"
        self.scratch = [root / "scratch" for root in roots]
        self.setting, self.seed = setting, seed
        self.environment = os.environ | {
            "PATH": f"{build}:{os.environ['PATH']}",
            "TOOLS": str(self.tools),
            "LC_ALL": "C",
        }
        self.expected: dict[str, Digest] = {}
        for directory in (self.data, self.work, self.baseline, *self.scratch):
            directory.mkdir()
        self.clear()

    def keep_data_in(self, directory: Path) -> None:
        kept = directory.resolve() / f"seed-{self.seed}"
        kept.mkdir(parents=True, exist_ok=True)
        self.data.rmdir()
        self.data.symlink_to(kept)

    def use_baseline(self, program: Path) -> None:
        (self.baseline / "faro").symlink_to(program.resolve(strict=True))

    def shell(self, command: str, wrapper: tuple[str, ...] = ()) -> str:
        result = subprocess.run(
            [*wrapper, "bash", "-e", "-o", "pipefail", "-c", command],
            cwd=self.work,
            env=self.environment,
            stdin=subprocess.DEVNULL,
            capture_output=True,
            text=True,
            errors="replace",
        )
        if result.returncode != 0:
            said = " ".join(result.stderr.split())[-400:]
            raise RunError(f"exit status {result.returncode}: {said}")
        return result.stdout

    def generator(self, workload: Workload) -> str:
        return f'"$TOOLS"/generate {workload.name} {workload.rows} {workload.keys} {self.seed}'

    def generate(self, workload: Workload) -> None:
        """Under another name first, so that an interrupted one is never taken for whole."""
        partial = "../data/partial"
        store = "zstd -q" if workload.compressed else "cat"
        if workload.name == "items":
            command = f"{PARQUET_TOOL} items {workload.rows} {self.seed} {partial}"
        elif workload.is_parquet:
            command = f"{self.generator(workload)} | {PARQUET_TOOL} documents {partial}"
        elif workload.files == 1:
            command = f"{self.generator(workload)} | {store} >{partial}"
        else:
            lines = -(-workload.rows // workload.files)
            flags = f"-d -a5 -l{lines} --additional-suffix=.{workload.extension}"
            flags += f" --filter='{store} >$FILE'" if workload.compressed else ""
            command = f"mkdir {partial}; {self.generator(workload)} | split {flags} - {partial}/"
        self.shell(f"rm -rf {partial}; {command}; mv {partial} ../data/{workload.entry}")

    def provide(self, workloads: set[Workload]) -> None:
        """Leaves these workloads on the disk, and no others unless the data is kept."""
        wanted = {workload.entry: workload for workload in workloads}
        for name in os.listdir(self.data):
            if wanted.pop(name, None) is None and not self.data.is_symlink():
                self.shell(f"rm -r ../data/{name}")
        for workload in wanted.values():
            self.generate(workload)

    def digest(self, command: str) -> Digest:
        return Digest(*map(int, self.shell(command).split()))

    def expectation(self, run: Run) -> Digest:
        workload = run.inputs[0]
        lines = f"{'zstdcat' if workload.compressed else 'cat'} {workload.path}"
        if run.check.answer:
            lines = f"{self.generator(workload)} answer"
        command = f'{run.check.oracle or lines} | "$TOOLS"/digest'
        if workload.is_parquet:
            command = f"{PARQUET_TOOL} digest {workload.path}"
        if command not in self.expected:
            self.expected[command] = self.digest(command)
        return self.expected[command]

    def verify(self, run: Run) -> None:
        order = "" if run.check.order in {"any", "input"} else run.check.order
        expected = self.expectation(run)
        got = self.digest(
            f"{PARQUET_TOOL} digest out {order}"
            if run.inputs[0].is_parquet
            else f'{{ {run.check.output}; }} | "$TOOLS"/digest {order}'
        )
        if (got.lines, got.size) != (expected.lines, expected.size):
            raise RunError(
                f"wrong output: {got.lines} lines of {got.size} bytes, "
                f"not {expected.lines} of {expected.size}"
            )
        if got.unordered != expected.unordered:
            raise RunError("wrong output: the lines differ")
        if got.disorder:
            raise RunError(f"wrong output: {got.disorder} lines are out of order")
        if run.check.order == "input" and got.ordered != expected.ordered:
            raise RunError("wrong output: the lines are not in input order")
        if run.check.shuffled and got.ordered == expected.ordered:
            raise RunError("wrong output: the lines are in their old order")

    def clear(self) -> None:
        for directory in (self.work, *self.scratch):
            shutil.rmtree(directory)
            directory.mkdir()
        for name, directory in zip(self.setting.scratch_dirs, self.scratch, strict=True):
            (self.work / name).symlink_to(directory)

    def timed(self, command: str, run: Run) -> Timing:
        """Starts with no earlier write on its way to a disk, and the cache as the run wants it."""
        self.shell(f"sync --file-system {' '.join(self.setting.scratch_dirs)}")
        cold = run.setting.cold or run.setting.direct
        paths = " ".join(workload.path for workload in run.inputs)
        evict = f"for path in {paths}; do dd if=$path iflag=nocache count=0; done"
        self.shell(evict if cold else f"cat {paths} >/dev/null")
        cores = ",".join(map(str, sorted(os.sched_getaffinity(0))[: run.setting.cores]))
        # A child of ours would start with the interpreter's resident size as its peak.
        wrapper = ("taskset", "--cpu-list", cores, "time", "--format=%M", "--output=peak")
        before, began = resource.getrusage(resource.RUSAGE_CHILDREN), time.monotonic()
        self.shell(command, wrapper)
        ended, after = time.monotonic(), resource.getrusage(resource.RUSAGE_CHILDREN)
        # A peer may leave its start-up out of the elapsed time.
        if (later := self.work / "began").exists():
            began = float(later.read_text())
        return Timing(
            ended - began,
            after.ru_utime - before.ru_utime,
            after.ru_stime - before.ru_stime,
            int((self.work / "peak").read_text()) * 1024,
        )

    def time_run(self, run: Run, samples: Samples) -> None:
        self.clear()
        search = "PATH=../baseline:$PATH; " if run.baseline else ""
        if run.prepare:
            self.shell(f"{search}{run.prepare}; rm -f stats.json")
        command = run.command
        if run.repeats > 1:
            command = f"for _ in {{1..{run.repeats}}}; do {command}; done"
        timing = self.timed(search + command, run)
        self.verify(run)
        samples.seconds.append(timing.seconds / run.repeats)
        samples.user_seconds.append(timing.user_seconds / run.repeats)
        samples.cpu_seconds.append((timing.user_seconds + timing.system_seconds) / run.repeats)
        samples.peak_rss_bytes = max(samples.peak_rss_bytes, timing.peak_rss_bytes)
        if (stats := self.work / "stats.json").exists():
            samples.stats = json.loads(stats.read_text())

    def time_floor(self, run: Run, samples: Samples) -> None:
        self.clear()
        paths = " ".join(workload.path for workload in run.inputs)
        sizes = f"{samples.stats['spill_bytes']} {self.expectation(run).size}"
        means = f"{'direct' if run.setting.direct else 'cached'} {run.setting.cores}"
        command = f'"$TOOLS"/floor {means} {",".join(run.setting.scratch_dirs)} {sizes} {paths}'
        samples.floor_seconds.append(self.timed(command, run).seconds)

    def sample(self, run: Run, samples: Samples, with_floor: bool) -> None:
        """Adds one round. A run that fails loses its times, and is not tried again."""
        if samples.error:
            return
        try:
            self.time_run(run, samples)
            if with_floor:
                self.time_floor(run, samples)
        except RunError as error:
            samples.error = str(error)
            samples.refused = (
                bool(run.refusal)
                and samples.error.startswith("exit status 2:")
                and run.refusal in samples.error
            )
            samples.seconds.clear()
            samples.user_seconds.clear()
            samples.cpu_seconds.clear()
            samples.floor_seconds.clear()
