"""Measures sort's spills and partition's outputs on 1, 2, 4 and 8 SIMULATED disks.

The disks (perf/simulated/disks.c) are slow enough to be the limit on any machine. Input and sorted
output stay in the page cache. Every output is checked; the exit status is 1 if one was wrong, but
not for a missed target. Start it with `make bench-scale`.
"""

import argparse
import json
import os
import subprocess
import sys
import tempfile
from dataclasses import asdict, dataclass
from pathlib import Path

# Each disk's speed as a share of the full one, and the least throughput as a multiple of one's.
LAYOUTS: dict[str, tuple[list[float], float | None]] = {
    "1": ([1], None),
    "2": ([1] * 2, None),
    "4": ([1] * 4, 3.6),
    "8": ([1] * 8, None),
    "4, one slow": ([1, 1, 1, 0.25], 0.9 * 3.25),
}


@dataclass(frozen=True)
class Job:
    name: str
    arguments: str
    per_disk: str  # for each disk's directory, {}
    output: str  # prints the result
    order: str  # as perf/digest.c names it


JOBS = [
    Job("sort", "sort -o sorted", "-T {}", "cat sorted", "line"),
    Job("partition", "partition -n 20", "-o {}/out", "$FARO cat d0/out", "line-partition 20"),
]


@dataclass
class Row:
    job: str
    disks: str
    seconds: float
    input_mb_per_second: float
    times_one_disk: float
    share_of_summed_speed: float  # of the bytes that the disks could have moved in that time
    target: float | None
    limited_by: str


def shell(command: str, directory: Path, **variables: str) -> str:
    return subprocess.run(
        ["bash", "-e", "-o", "pipefail", "-c", command],
        cwd=directory,
        env=os.environ | variables,
        stdout=subprocess.PIPE,
        text=True,
        check=True,
    ).stdout


def measure(job: Job, layout: str, alone: Row | None, root: Path, args: argparse.Namespace) -> Row:
    speeds, target = LAYOUTS[layout]
    names = [f"d{disk}" for disk in range(len(speeds))]
    with tempfile.TemporaryDirectory(dir=root) as temporary:
        work = Path(temporary)
        for name in names:
            (work / name).mkdir()
        printed = shell(
            f'"$TOOLS"/faro-simulated {job.arguments} {" ".join(map(job.per_disk.format, names))} '
            f"-S {args.memory}M --parallel {args.workers} --direct on --codec none "
            "--stats stats.json ../records; "
            f'{job.output} | "$TOOLS"/digest {job.order}',
            work,
            FARO_SIMULATED_DISKS=",".join(
                f"{name}={share * args.speed}" for name, share in zip(names, speeds, strict=True)
            ),
        )
        stats = json.loads((work / "stats.json").read_text())
    *contents, _, disorder = printed.split()
    if contents != (root / "digest").read_text().split()[:3] or disorder != "0":
        sys.exit(f"scale: {job.name} on {layout} disks gave the wrong output")
    seconds = stats["seconds"]
    moved = 2 * stats["spill_bytes"] + (stats["bytes_out"] if job.name == "partition" else 0)
    return Row(
        job.name,
        layout,
        seconds,
        stats["bytes_in"] / 1e6 / seconds,
        alone.seconds / seconds if alone else 1,
        moved / 1e6 / seconds / (sum(speeds) * args.speed),
        target,
        " ".join(stats["limited_by"].values()),
    )


def describe(row: Row) -> str:
    verdict = ""
    if row.target:
        verdict = f"{row.target:.2f}x {'met' if row.times_one_disk >= row.target else 'MISSED'}"
    return (
        f"{row.job:<10} {row.disks:<12} {row.input_mb_per_second:>6.1f} {row.times_one_disk:>7.2f}x"
        f" {row.share_of_summed_speed:>9.0%}  {verdict:<13} {row.limited_by}"
    )


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    add = parser.add_argument
    add("jobs", nargs="*", help="sort or partition; default: both")
    add("--build", type=Path, default=Path("build"), metavar="DIR", help="where faro was built")
    add("--size", type=int, default=400, metavar="MB", help="of the input; default: 400")
    add("--speed", type=float, default=30, metavar="MB/S", help="of a disk; default: 30")
    add("--memory", type=int, default=128, metavar="MIB", help="default: 128")
    add("--workers", type=int, default=8, help="default: 8")
    args = parser.parse_args()
    if unknown := set(args.jobs) - {job.name for job in JOBS}:
        parser.error(f"no job is named {unknown.pop()}")
    build: Path = args.build.resolve()
    os.environ.update(TOOLS=str(build / "perf"), FARO=str(build / "faro"))

    setting = {name: getattr(args, name) for name in ("size", "speed", "memory", "workers")}
    print(
        f"SIMULATED disks of {args.speed:g} MB/s (the slow one {args.speed / 4:g}); "
        f"{args.size} MB of records, {args.memory} MiB, {args.workers} workers\n"
        "job        disks          MB/s   vs one  disk use  target        limited by"
    )
    rows: list[Row] = []
    with tempfile.TemporaryDirectory(dir=build) as root:
        generate = f'"$TOOLS"/generate records {args.size * 10_000} 1 1'
        shell(f'{generate} | tee records | "$TOOLS"/digest >digest', Path(root))
        for job in (job for job in JOBS if job.name in (args.jobs or [job.name])):
            alone = None
            for layout in LAYOUTS:
                rows.append(measure(job, layout, alone, Path(root), args))
                alone = alone or rows[-1]
                print(describe(rows[-1]), flush=True)
    path = build / "bench" / "scale.json"
    path.parent.mkdir(exist_ok=True)
    report = {"simulated": True, "setting": setting, "rows": list(map(asdict, rows))}
    path.write_text(json.dumps(report, indent=2) + "\n")
    print(f"Written to {path}")


if __name__ == "__main__":
    main()
