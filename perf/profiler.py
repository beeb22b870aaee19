"""Profiles cases of the benchmark with perf: the top symbols, and a flame graph of each.

Start it with `make profile WORKLOAD=sort-records`; `make bench BENCH_FLAGS=--list` names the cases.
With --serial it runs no profiler, and shows how much of each only one worker could do.
"""

import argparse
import json
import os
import shlex
import shutil
import subprocess
import sys
import tempfile
from dataclasses import replace
from pathlib import Path

import flame
from bench import STANDARD_BYTES, select, size
from cases import Catalogue
from model import Case, Setting
from report import describe_serial_work, serial_share
from runner import RunError, Runner, Samples
from sweeps import Sweeps

TOP_SYMBOLS = 25
SERIAL_TARGET = 0.005
# A prime, so that sampling does not fall into step with the kernel's timers.
FREQUENCY = 997
# Unlike frame pointers, this unwinds through the distribution's libraries too.
UNWINDING = "--call-graph=dwarf,32768"


def perf(*arguments: str) -> str:
    command = ["perf", *arguments]
    return subprocess.run(command, stdout=subprocess.PIPE, text=True, check=True).stdout


def profile(runner: Runner, case: Case, out: Path, event: str | None) -> None:
    data, picture = out / f"{case.name}.data", out / f"{case.name}.svg"
    # Left to itself, perf counts cycles where the hardware can, and uses a timer elsewhere.
    record = ["perf", "record", "--quiet", UNWINDING, f"--freq={FREQUENCY}", f"--output={data}"]
    record += ["--mmap-pages=16M"] if os.geteuid() == 0 else []
    record += [f"--event={event}"] if event else []
    command = shlex.join([*record, "bash", "-e", "-o", "pipefail", "-c", case.run.command])
    runner.time_run(replace(case.run, command=command, repeats=1), Samples())

    source = f"--input={data}"
    event = perf("evlist", source).split()[0]
    report = perf(
        "report",
        source,
        "--stdio",
        "--quiet",
        "--no-children",
        "--no-inline",
        "-gnone",
        "-sdso,sym",
    )
    print(f"{case.name}, by {event}: {case.run.command}")
    print(*[line.rstrip() for line in report.splitlines() if line][:TOP_SYMBOLS], sep="\n")
    stacks = flame.fold(perf("script", source, "--no-inline", "-Fcomm,ip,sym").splitlines())
    if not stacks.samples:
        raise RunError(f"{case.name} gave no samples; raise SIZE")
    picture.write_text(flame.draw(stacks, f"{case.name}, by {event}"), encoding="utf-8")
    print(f"The flame graph is {picture}; `perf report -i {data}` shows the rest.\n")


def show_serial_work(runner: Runner, case: Case) -> None:
    runner.time_run(case.run, Samples())
    stats = json.loads((runner.work / "stats.json").read_text())
    word = "met" if serial_share(stats) < SERIAL_TARGET else "MISSED"
    print(f"{case.name:<18}{word:<8}{describe_serial_work(stats)}", flush=True)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    add = parser.add_argument
    add("cases", nargs="+", help="names or patterns, as for the benchmark")
    add("--build", type=Path, default=Path("build"), metavar="DIR", help="where faro was built")
    add("--size", type=size, default="2G", help="of records; all scale with it; default: 2G")
    add("--cores", type=int, default=2, help="default: 2")
    add("--memory", type=int, default=512, metavar="MIB", help="default: 512")
    add("--event", help="as `perf list` names it; default: cycles, or else cpu-clock")
    add("--keep-data", type=Path, metavar="DIR", help="keep the inputs here, for the next time")
    add("--serial", action="store_true")
    arguments = parser.parse_args()
    if not arguments.serial and not shutil.which("perf"):
        sys.exit("profile: perf is missing; `make deps-profile` installs it on Debian")
    setting = Setting(arguments.size / STANDARD_BYTES, arguments.cores, arguments.memory)
    groups = select(Catalogue(setting).groups() + Sweeps(setting).groups(), arguments.cases)
    build: Path = arguments.build.resolve()
    (build / "profile").mkdir(exist_ok=True)
    with tempfile.TemporaryDirectory(prefix="bench-", dir=build) as root:
        runner = Runner([Path(root)], build, setting, seed=1)
        if arguments.keep_data:
            runner.keep_data_in(arguments.keep_data)
        for case in (case for group in groups for case in group):
            runner.provide(set(case.run.inputs))
            if arguments.serial:
                show_serial_work(runner, case)
            else:
                profile(runner, case, build / "profile", arguments.event)


if __name__ == "__main__":
    try:
        main()
    except (RunError, OSError, subprocess.CalledProcessError) as error:
        sys.exit(f"profile: {error}")
