"""Sorts many times faro's budget from one pipe to another, and checks the result.

The records (perf/stream.c) compress well, so the spills take a small part of their size in TMPDIR.
The exit status is 1 if the result is wrong or faro exceeds its budget. Start it with
`make test-terabyte`.
"""

import argparse
import json
import os
import re
import shlex
import subprocess
import sys
import tempfile
from pathlib import Path

from report import MIB, describe_serial_work

RECORD_BYTES = 1024
# A child of ours would start with the interpreter's resident size as its peak.
TIMED = "command time --format='%U %S %M' --output"


def mebibytes(text: str) -> int:
    if not re.fullmatch(r"[1-9]\d*[MG]", text):
        raise argparse.ArgumentTypeError(f"'{text}' is not a budget such as 64M or 2G")
    return int(text[:-1]) * (1024 if text.endswith("G") else 1)


def usage(path: Path) -> tuple[float, int]:
    """CPU seconds, and peak resident bytes."""
    user, system, peak_kib = path.read_text().split()
    return float(user) + float(system), int(peak_kib) * 1024


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    add = parser.add_argument
    add("--build", type=Path, default=Path("build"), metavar="DIR", help="where faro was built")
    add("--memory", type=mebibytes, required=True, help="faro's budget, such as 512M")
    add("--times", type=int, required=True, help="the input's size, in budgets")
    add("flags", nargs="*", help="more options for faro sort, after --")
    args = parser.parse_args()
    records = args.times * args.memory * MIB // RECORD_BYTES
    gigabytes = records * RECORD_BYTES / 1e9
    build: Path = args.build.resolve()
    kept = build / "bench" / "terabyte.json"
    kept.parent.mkdir(exist_ok=True)

    print(f"Sorting {gigabytes:.1f} GB, which is {args.times} times {args.memory} MiB", flush=True)
    sort = ["sort", f"-S{args.memory}M", "--codec=lz4", f"--stats={kept}", *args.flags]
    with tempfile.TemporaryDirectory() as work:
        pipeline = (
            f'{TIMED} "$WORK"/write "$BUILD"/perf/stream write {records} | '
            f'{TIMED} "$WORK"/sort "$BUILD"/faro {shlex.join(sort)} | '
            f'{TIMED} "$WORK"/check "$BUILD"/perf/stream check {records}'
        )
        environment = os.environ | {"BUILD": str(build), "WORK": work}
        if subprocess.run(["bash", "-o", "pipefail", "-c", pipeline], env=environment).returncode:
            sys.exit("terabyte: faro failed, or gave a wrong output")
        (write_cpu, _), (cpu, peak), (check_cpu, _) = (
            usage(Path(work, name)) for name in ("write", "sort", "check")
        )

    stats = json.loads(kept.read_text())
    spilled = stats["spill_bytes"]
    print(
        f"seconds       {stats['seconds']:.1f}, at {gigabytes / stats['seconds']:.2f} GB/s\n"
        f"CPU seconds   {cpu:.1f}; the generator {write_cpu:.1f}, the checker {check_cpu:.1f}\n"
        f"merge passes  {stats['merge_passes']}\n"
        f"spilled       {spilled:,} bytes in {stats['spills']} runs\n"
        f"peak memory   {peak / MIB:.1f} of {args.memory} MiB\n"
        f"serial work   {describe_serial_work(stats)}\n"
        f"All of faro's statistics are in {kept}"
    )
    if peak > args.memory * MIB:
        sys.exit("terabyte: the output is right, but faro exceeded its budget")
    print(f"passed: {records} records, in order and with the right checksum")


if __name__ == "__main__":
    main()
