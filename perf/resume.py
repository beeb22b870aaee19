"""Kills each resumable job at 80% of its input, and compares the CPU time of the rest with a fresh
job's. Fails if a result differs, or if the rest takes 70% or more."""

import argparse
import json
import os
import shutil
import signal
import statistics
import subprocess
import sys
import tempfile
import time
from dataclasses import dataclass
from pathlib import Path
from typing import NamedTuple

KILL_AT = 0.8
MARK = 0.7
JOBS = {
    "sort": ["sort", "-k1,1", "-k2,2n"],
    "shuf": ["shuf", "--seed", "1"],
    "partition": ["partition", "-n", "200", "--by", "4"],
}


class Cpu(NamedTuple):
    user_seconds: float
    seconds: float


class Round(NamedTuple):
    plain: Cpu  # without --resume
    fresh: Cpu
    resumed: Cpu
    kept: float  # the share of the records that the resumed job did not read


@dataclass(frozen=True)
class Job:
    build: Path
    work: Path
    arguments: list[str]

    def start(self, *, resumable: bool) -> subprocess.Popen[bytes]:
        out = self.work / "out"
        if out.is_dir():
            shutil.rmtree(out)
        out.unlink(missing_ok=True)
        # Without preallocation or a codec, the spills' size says how far the job has come.
        flags = ["--direct", "off", "--codec", "none", "--stats", "stats", "-o", "out", "in"]
        place = ["--resume", "kept"] if resumable else ["-T", "."]
        return subprocess.Popen(
            [self.build / "faro", *self.arguments, *flags, *place], cwd=self.work
        )

    def run(self, *, resumable: bool) -> Cpu:
        before = os.times()
        if self.start(resumable=resumable).wait():
            sys.exit("faro failed")
        after = os.times()
        user = after.children_user - before.children_user
        return Cpu(user, user + after.children_system - before.children_system)

    def kill_at(self, spilled_bytes: float) -> None:
        process = self.start(resumable=True)
        kept = self.work / "kept"
        while process.poll() is None:
            if sum(file.stat().st_size for file in kept.glob("*.[0-9]")) >= spilled_bytes:
                process.kill()
            time.sleep(0.001)
        if process.returncode != -signal.SIGKILL:
            sys.exit("the job ended before it could be killed; raise --rows")

    def stat(self, name: str) -> int:
        return int(json.loads((self.work / "stats").read_text())[name])

    def digest(self) -> bytes:
        out = self.work / "out"
        reader = [str(self.build / "faro"), "cat"] if out.is_dir() else ["cat"]
        with subprocess.Popen([*reader, str(out)], stdout=subprocess.PIPE) as source:
            return subprocess.check_output(["cksum"], stdin=source.stdout)


def measure(job: Job) -> Round:
    plain = job.run(resumable=False)
    expected = job.digest()
    fresh = job.run(resumable=True)
    records = job.stat("records_in")
    job.kill_at(KILL_AT * job.stat("spill_bytes"))
    resumed = job.run(resumable=True)
    if job.digest() != expected:
        sys.exit("the resumed job gave other bytes")
    return Round(plain, fresh, resumed, job.stat("resumed_records") / records)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--build", type=Path, default=Path("build"))
    parser.add_argument("--rows", type=int, default=25_000_000)
    parser.add_argument("--memory", default="256M")
    parser.add_argument("--rounds", type=int, default=5)
    options = parser.parse_args()
    build = options.build.resolve()

    missed = False
    with tempfile.TemporaryDirectory() as work:
        with Path(work, "in").open("wb") as data:
            generate = [build / "perf" / "generate", "intervals", str(options.rows), "1000000", "1"]
            subprocess.run(generate, stdout=data, check=True)
        print("| Job | Input kept | Resumed / fresh | In user time | Fresh / without `--resume` |")
        print("|---|---|---|---|---|")
        for name, arguments in JOBS.items():
            job = Job(build, Path(work), [*arguments, "-S", options.memory])
            rounds = [measure(job) for _ in range(options.rounds)]
            kept = statistics.median(each.kept for each in rounds)
            left = statistics.median(each.resumed.seconds / each.fresh.seconds for each in rounds)
            user = statistics.median(
                each.resumed.user_seconds / each.fresh.user_seconds for each in rounds
            )
            price = statistics.median(each.fresh.seconds / each.plain.seconds for each in rounds)
            print(f"| {name} | {kept:.0%} | {left:.2f} | {user:.2f} | {price:.2f} |", flush=True)
            missed |= left >= MARK
    sys.exit(missed)


if __name__ == "__main__":
    main()
