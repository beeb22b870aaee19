"""Times faro against DuckDB, Polars, GNU coreutils, a plain copy and itself. Checks every output.

Runs take turns, round after round, and ratios are medians over the rounds. Beside a target of
">=", the ratio says how many times faster faro is; beside "<=" or a floor, how many times as long
it takes. The exit status is 1 if one of faro's runs failed or was wrong, but not for a missed
target. Start it with `make bench BENCH_FLAGS='...'`, which builds what it needs.
"""

import argparse
import json
import os
import shutil
import sys
import tempfile
from contextlib import ExitStack
from dataclasses import asdict, replace
from fnmatch import fnmatchcase
from pathlib import Path

from cases import Catalogue
from charts import draw
from model import Case, Group, Run, Setting, Target
from queries import Queries
from report import HEADING, Verdict, describe, judge
from runner import RunError, Runner, Samples
from sweeps import Sweeps

# Of the workload `records` at scale 1. The others keep their proportions to it.
STANDARD_BYTES = 2e9


def size(text: str) -> float:
    unit = {"M": 1e6, "G": 1e9, "T": 1e12}.get(text.upper().removesuffix("B")[-1:])
    if not unit:
        raise argparse.ArgumentTypeError(f"'{text}' is not a size such as 500M, 20G or 1T")
    return float(text.upper().removesuffix("B")[:-1]) * unit


def parse_arguments() -> argparse.Namespace:
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    add = parser.add_argument
    add("cases", nargs="*", help="names, patterns, or first words such as 'sort'; default: all")
    add("--list", action="store_true", help="print the cases' names and commands, and stop")
    add("--size", type=size, default="2G", help="of records; all scale with it; default: 2G")
    add("--rounds", type=int, default=3, help="default: 3")
    add(
        "--headline", action="store_true", help="only the main cases, with their ample-memory peers"
    )
    add("--faro-only", action="store_true", help="leave out DuckDB, Polars and GNU sort and shuf")
    add("--baseline", type=Path, metavar="FARO", help="compare with this build, and nothing else")
    add("--keep-data", type=Path, metavar="DIR", help="keep the inputs here, for the next time")
    add("--cores", type=int, default=2, help="default: 2")
    add("--memory", type=int, default=512, metavar="MIB", help="default: 512")
    add("--seed", type=int, default=1, help="default: 1")
    add("--build", type=Path, default=Path("build"), metavar="DIR", help="where faro was built")
    add("--cold", action="store_true", help="start each run with its input out of the page cache")
    add("--disks", metavar="DIR,...", help="the first needs 30 times --size; default: the build's")
    add(
        "--out", type=Path, metavar="DIR", help="for JSON and charts; default: bench in the build's"
    )
    add("--duckdb", default=os.environ.get("DUCKDB", "duckdb"), metavar="PROGRAM")
    add("--polars", default="python3", metavar="PROGRAM", help="a Python that has Polars")
    arguments = parser.parse_intermixed_args()
    if min(arguments.size, arguments.rounds, arguments.cores, arguments.memory) <= 0:
        parser.error("--size, --rounds, --cores and --memory must be above 0")
    return arguments


def select(groups: list[Group], patterns: list[str]) -> list[Group]:
    def matches(name: str, pattern: str) -> bool:
        return fnmatchcase(name, pattern) or name.startswith(f"{pattern}-")

    for pattern in patterns:
        if not any(matches(case.name, pattern) for group in groups for case in group):
            sys.exit(f"bench: no case matches '{pattern}'; --list names them")
    chosen = (
        [case for case in group if any(matches(case.name, each) for each in patterns or ["*"])]
        for group in groups
    )
    return [group for group in chosen if group]


def narrow(groups: list[Group], arguments: argparse.Namespace) -> list[Group]:
    """Leaves the cases and targets that --headline, --faro-only and --baseline ask for."""

    def narrowed(case: Case) -> Case:
        if arguments.baseline:
            other = replace(case.run, name="baseline", budget_mib=None, baseline=True)
            both = tuple(Target("faster", None, (other,), cpu=cpu) for cpu in (False, True))
            return Case(case.name, case.run, both)
        targets = [each for each in case.targets if each.headline or not arguments.headline]
        # Only the slow peers are left out: those that faro must be faster than.
        targets = [each for each in targets if each.kind != "faster" or not arguments.faro_only]
        return replace(case, targets=tuple(targets))

    def wanted(case: Case) -> bool:
        return not arguments.headline or any(each.headline for each in case.targets)

    chosen = ([narrowed(case) for case in group if wanted(case)] for group in groups)
    return [group for group in chosen if group]


def runs_of(group: Group) -> list[Run]:
    """Each once."""
    runs: list[Run] = []
    for case in group:
        runs += [case.run, *(run for target in case.targets for run in target.runs)]
    return list(dict.fromkeys(runs))


def measure(runner: Runner, group: Group, runs: list[Run], rounds: int) -> dict[Run, Samples]:
    runner.provide({workload for run in runs for workload in run.inputs})
    with_floor = {case.run for case in group if case.has_floor}
    samples = {run: Samples() for run in runs}
    for number in range(rounds):
        for run in reversed(runs) if number % 2 else runs:
            runner.sample(run, samples[run], run in with_floor)
    return samples


def confine_to(cores: int) -> None:
    allowed = sorted(os.sched_getaffinity(0))
    if len(allowed) < cores:
        sys.exit(f"bench: only {len(allowed)} cores are allowed; lower --cores")
    os.sched_setaffinity(0, allowed[:cores])


def describe_host(runner: Runner, runs: list[Run]) -> dict[str, object]:
    scratch = ",".join(runner.setting.scratch_dirs)
    print(runner.shell(f"faro doctor --no-speed --local-dir {scratch}"))
    doctor = json.loads(runner.shell(f"faro doctor --json --local-dir {scratch}"))
    commands = {"faro": "faro --version", "coreutils": "sort --version"}
    if any("$DUCKDB" in run.command for run in runs):
        commands["duckdb"] = '"$DUCKDB" --version'
    if any("$POLARS" in run.command for run in runs):
        commands["polars"] = (
            "\"$POLARS\" -c 'import polars; print(polars.__name__, polars.__version__)'"
        )
    facts = {name: runner.shell(command).partition("\n")[0] for name, command in commands.items()}
    print(", ".join(facts.values()))
    return {"doctor": doctor, **facts}


def benchmark(runner: Runner, groups: list[Group], arguments: argparse.Namespace) -> bool:
    """Whether all of faro's runs gave the right output."""
    plan = [(group, runs_of(group)) for group in groups]
    host = describe_host(runner, [run for _, runs in plan for run in runs])
    setting = asdict(runner.setting) | {"rounds": arguments.rounds, "seed": arguments.seed}
    print(", ".join(f"{name}: {value}" for name, value in setting.items() if value))
    print(f"\n{HEADING}", flush=True)

    out: Path = arguments.out or arguments.build / "bench"
    out.mkdir(parents=True, exist_ok=True)
    verdicts: list[Verdict] = []
    correct = True
    for group, runs in plan:
        samples = measure(runner, group, runs, arguments.rounds)
        correct &= all(s.refused or not s.error for run, s in samples.items() if run.is_faro)
        for case in group:
            verdicts.append(judge(case, samples))
            print(describe(verdicts[-1]), flush=True)
            report = {"host": host, "setting": setting, "cases": list(map(asdict, verdicts))}
            (out / "results.json").write_text(json.dumps(report, indent=2) + "\n")

    print(f"\nMissed: {', '.join(each.case for each in verdicts if each.missed) or 'none'}")
    draw([out / "results.json"], out)
    print(f"Every sample, and the charts, are in {out}")
    return correct


def main() -> None:
    arguments = parse_arguments()
    disks = arguments.disks.split(",") if arguments.disks else [arguments.build]
    scale = arguments.size / STANDARD_BYTES
    setting = Setting(scale, arguments.cores, arguments.memory, len(disks), arguments.cold)
    groups = [group for kind in (Catalogue, Queries, Sweeps) for group in kind(setting).groups()]
    groups = select(groups, arguments.cases)
    groups = narrow(groups, arguments)
    if not groups:
        sys.exit("bench: none of these is a headline case; --headline --list names them")
    if arguments.list:
        for case in (case for group in groups for case in group):
            print(f"{case.name:<34}{case.run.command}")
        return

    confine_to(setting.cores)
    build = arguments.build.resolve()
    # Runs have a working directory of their own, so a relative path would not do.
    for name, program in (("DUCKDB", arguments.duckdb), ("POLARS", arguments.polars)):
        os.environ[name] = os.path.abspath(shutil.which(program) or program)
    try:
        with ExitStack() as stack:
            made = (tempfile.TemporaryDirectory(prefix="bench-", dir=disk) for disk in disks)
            roots = [Path(stack.enter_context(each)).resolve() for each in made]
            runner = Runner(roots, build, setting, arguments.seed)
            if arguments.keep_data:
                runner.keep_data_in(arguments.keep_data)
            if arguments.baseline:
                runner.use_baseline(arguments.baseline)
            correct = benchmark(runner, groups, arguments)
    except (RunError, OSError) as error:
        sys.exit(f"bench: {error}")
    if not correct:
        sys.exit("bench: faro failed, or gave a wrong output")


if __name__ == "__main__":
    main()
