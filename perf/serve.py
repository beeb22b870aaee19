"""Loads `faro serve` and Spark's own shuffle service with one client, on loopback.

The servers take turns, round after round, on the same cached map outputs, and share the cores
with the client, which checks every byte. Figures and ratios are medians over the rounds. The exit
status is 1 if a fetch from faro failed, but not for a missed target. Start it with
`make bench-serve BENCH_FLAGS='...'`, which builds what it needs.
"""

import argparse
import itertools
import json
import os
import re
import resource
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager
from dataclasses import asdict, dataclass, field, replace
from pathlib import Path
from statistics import median

KIB, MIB = 1 << 10, 1 << 20
# A Spark reducer keeps five fetches of this size under way.
FETCH_BYTES, FETCHES = 48 * MIB // 5, 5
RESIDENT_LIMIT_MIB = 128
OPENED_PACKAGES = ("sun.nio.ch", "java.nio", "java.lang", "java.lang.invoke", "java.util")


class LoadError(Exception):
    pass


@dataclass(frozen=True)
class Shuffle:
    number: int
    maps: int
    partitions: int
    block_bytes: int

    def arguments(self, scale: float) -> tuple[int, ...]:
        return self.number, self.maps, max(1, round(self.partitions * scale)), self.block_bytes


@dataclass(frozen=True)
class Case:
    name: str
    shuffle: Shuffle
    connections: int = 4
    stalled: int = 0
    depth: int = FETCHES
    fetch_bytes: int = FETCH_BYTES
    secret: bool = False
    encrypt: str = ""
    push: bool = False

    @property
    def blocks(self) -> int:
        return min(self.fetch_bytes // self.shuffle.block_bytes, self.shuffle.maps)

    def server_options(self, root: Path) -> list[str]:
        secret = ["--secret-file", str(root / "secret")] * self.secret
        return secret + ["--encrypt", self.encrypt] * bool(self.encrypt) + ["--push"] * self.push

    def client_environment(self, root: Path) -> dict[str, str]:
        secret = {"LOAD_SECRET_FILE": str(root / "secret")} if self.secret else {}
        return secret | ({"LOAD_ENCRYPT": self.encrypt} if self.encrypt else {})


SMALL = Shuffle(0, 1000, 32, 4 * KIB)
MEDIUM = Shuffle(1, 200, 32, 64 * KIB)
CASES = (
    Case("small", SMALL),
    Case("sasl", SMALL, secret=True),
    Case("aes", SMALL, secret=True, encrypt="aes-v2"),
    Case("push", Shuffle(3, 500, 200, 4 * KIB), push=True),
    Case("medium", MEDIUM),
    Case("large", Shuffle(2, 8, 8, 8 * MIB)),
    Case("crowd", MEDIUM, connections=1000, stalled=100, depth=1, fetch_bytes=256 * KIB),
)


@dataclass(frozen=True)
class Sample:
    blocks_per_second: float
    gb_per_second: float
    server_cpu_seconds_per_gb: float
    client_cpu_seconds_per_gb: float
    peak_resident_mib: float  # since the server started
    p50_ms: float = 0
    p99_ms: float = 0


@dataclass
class Outcome:
    samples: list[Sample] = field(default_factory=list)
    failures: list[str] = field(default_factory=list)


@dataclass(frozen=True)
class Row:
    case: str
    label: str
    measure: str
    target: str = ""
    met: Callable[[float, float], bool] | None = None  # given faro's figure, and it over Spark's


ROWS = (
    Row("small", "4 KiB blocks a second", "blocks_per_second", ">= 4x", lambda _, x: x >= 4),
    Row("sasl", "4 KiB blocks a second, SASL", "blocks_per_second", ">= 4x", lambda _, x: x >= 4),
    Row("aes", "4 KiB blocks a second, AES", "blocks_per_second", ">= 3x", lambda _, x: x >= 3),
    Row("push", "4 KiB blocks merged a second", "blocks_per_second", ">= 3x", lambda _, x: x >= 3),
    Row(
        "medium",
        "64 KiB blocks, server CPU s/GB",
        "server_cpu_seconds_per_gb",
        "<= 0.33x",
        lambda _, x: x <= 1 / 3,
    ),
    Row("large", "8 MiB blocks, GB/s", "gb_per_second", ">= 1x", lambda _, x: x >= 1),
    # Receiving costs more than sending, so these say how much of the above is the client's doing.
    Row("large", "8 MiB blocks, server CPU s/GB", "server_cpu_seconds_per_gb"),
    Row("large", "8 MiB blocks, client CPU s/GB", "client_cpu_seconds_per_gb"),
    Row("crowd", "1,000 connections, p99 ms", "p99_ms"),
    Row(
        "crowd",
        "1,000 connections, resident MiB",
        "peak_resident_mib",
        f"< {RESIDENT_LIMIT_MIB}",
        lambda mib, _: mib < RESIDENT_LIMIT_MIB,
    ),
)


@dataclass(frozen=True)
class Server:
    pid: int
    port: int

    def cpu_seconds(self) -> float:
        """Of all its threads, the kernel's io_uring workers among them."""
        fields = Path(f"/proc/{self.pid}/stat").read_text().rpartition(")")[2].split()
        return (int(fields[11]) + int(fields[12])) / os.sysconf("SC_CLK_TCK")

    def peak_resident_mib(self) -> float:
        status = Path(f"/proc/{self.pid}/status").read_text()
        return int(status.partition("VmHWM:")[2].split()[0]) / 1024


@contextmanager
def running(command: list[str], log: Path) -> Iterator[Server]:
    with (
        log.open("w") as output,
        subprocess.Popen(command, stdin=subprocess.PIPE, stdout=output, stderr=output) as process,
    ):
        try:
            while not (found := re.search(r"listening on 127\.0\.0\.1:(\d+)\s", log.read_text())):
                if process.poll() is not None:
                    raise LoadError(f"{command[0]} did not start: {log.read_text()[-1000:]}")
                time.sleep(0.05)
            yield Server(process.pid, int(found[1]))
        finally:
            process.kill()


def children_cpu_seconds() -> float:
    usage = resource.getrusage(resource.RUSAGE_CHILDREN)
    return usage.ru_utime + usage.ru_stime


@dataclass(frozen=True)
class Client:
    program: Path
    scale: float
    root: Path
    environment: dict[str, str] = field(default_factory=dict)
    shuffles: Iterator[int] = field(default_factory=itertools.count)

    def run(self, *arguments: object) -> str:
        command = [str(each) for each in (self.program, *arguments)]
        environment = os.environ | self.environment
        result = subprocess.run(command, capture_output=True, text=True, env=environment)
        if result.returncode != 0:
            raise LoadError(result.stderr.strip())
        return result.stdout

    def fetch(self, server: Server, case: Case, seconds: float) -> tuple[float, int, float, float]:
        """Blocks a second, blocks in all, and the median and 99th percentile of a fetch in ms."""
        threads = min(len(os.sched_getaffinity(0)), case.connections)
        load = (threads, case.connections, case.stalled, case.depth, case.blocks)
        shape = case.shuffle.arguments(self.scale)
        result = json.loads(self.run("fetch", server.port, *shape, *load, round(seconds * 1000)))
        # Rates stop at the deadline; the CPU time also covers the fetches that ended after it.
        rate, blocks = result["timely_blocks"] / seconds, result["fetches"] * case.blocks
        return rate, blocks, result["p50_seconds"] * 1000, result["p99_seconds"] * 1000

    def push(self, server: Server, case: Case) -> tuple[float, int, float, float]:
        """A new shuffle, whole, with its finalising."""
        shape = replace(case.shuffle, number=next(self.shuffles)).arguments(self.scale)
        result = json.loads(self.run("push", server.port, *shape, case.connections))
        for merged in self.root.glob("merge_manager/*/*"):
            merged.unlink()
        return result["merged_blocks"] / result["seconds"], result["merged_blocks"], 0, 0

    def sample(self, server: Server, case: Case, seconds: float) -> Sample:
        server_before, client_before = server.cpu_seconds(), children_cpu_seconds()
        rate, blocks, p50_ms, p99_ms = (
            self.push(server, case) if case.push else self.fetch(server, case, seconds)
        )
        gigabytes = blocks * case.shuffle.block_bytes / 1e9
        return Sample(
            rate,
            rate * case.shuffle.block_bytes / 1e9,
            (server.cpu_seconds() - server_before) / gigabytes,
            (children_cpu_seconds() - client_before) / gigabytes,
            server.peak_resident_mib(),
            p50_ms,
            p99_ms,
        )


def measure(
    client: Client, servers: dict[str, Server], case: Case, rounds: int, seconds: float
) -> dict[str, Outcome]:
    outcomes = {name: Outcome() for name in servers}
    # The JVM needs its first seconds for compiling.
    turns = [(name, seconds * (4 if name == "spark" else 0.5), False) for name in servers]
    turns *= 3 if case.push else 1
    for number in range(rounds):
        turns += [(name, seconds, True) for name in sorted(servers, reverse=bool(number % 2))]
    for name, length, counts in turns:
        try:
            sample = client.sample(servers[name], case, length)
        except LoadError as error:
            outcomes[name].failures.append(str(error))
        else:
            outcomes[name].samples += [sample] * counts
    return outcomes


def line(label: str, faro: str, spark: str, ratio: str, target: str, verdict: str) -> str:
    return f"{label:<36}{faro:>10}{spark:>10}{ratio:>8}  {target:<10}{verdict}".rstrip()


def figure(values: list[float]) -> str:
    if not values:
        return "-"
    return f"{median(values):,.0f}" if median(values) >= 100 else f"{median(values):.3g}"


def judge(row: Row, outcomes: dict[str, Outcome]) -> str:
    ours, theirs = (
        [getattr(sample, row.measure) for sample in outcomes.get(name, Outcome()).samples]
        for name in ("faro", "spark")
    )
    ratios = [a / b for a, b in zip(ours, theirs, strict=False) if b]
    ratio, verdict = f"{median(ratios):.2f}x" if ratios else "-", ""
    if row.met and ratios:
        met = row.met(median(ours), median(ratios)) and not outcomes["faro"].failures
        verdict = "met" if met else "MISSED"
    return line(row.label, figure(ours), figure(theirs), ratio, row.target, verdict)


def describe(case: Case, outcomes: dict[str, Outcome]) -> Iterator[str]:
    yield from (judge(row, outcomes) for row in ROWS if row.case == case.name)
    if case.stalled:
        ours, theirs = (
            str(len(outcomes[name].failures)) if name in outcomes else "-"
            for name in ("faro", "spark")
        )
        verdict = {"0": "met", "-": ""}.get(ours, "MISSED")
        yield line("1,000 connections, failed runs", ours, theirs, "", "0", verdict)
    for name, outcome in outcomes.items():
        yield from (f"  {name}: {failure}" for failure in dict.fromkeys(outcome.failures))


def parse_arguments() -> argparse.Namespace:
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    add = parser.add_argument
    names = [case.name for case in CASES]
    add("cases", nargs="*", default=names, help=f"of {', '.join(names)}; default: all")
    add("--rounds", type=int, default=5, help="default: 5")
    add("--seconds", type=float, default=2.25, help="of each turn; default: 2.25")
    add("--scale", type=float, default=1, help="of the map outputs, which take 1.1 GB at 1")
    add("--only", choices=("faro", "spark"), help="load just this server")
    add("--faro-flags", default="", metavar="FLAGS", help="such as --faro-flags='--io sync'")
    add("--build", type=Path, default=Path("build"), metavar="DIR", help="where faro was built")
    add("--spark", type=Path, default=os.environ.get("SPARK_HOME", ""), metavar="DIR")
    add("--out", type=Path, metavar="FILE", help="default: bench/serve.json in the build's")
    arguments = parser.parse_intermixed_args()
    if min(arguments.rounds, arguments.seconds, arguments.scale) <= 0:
        parser.error("--rounds, --seconds and --scale must be above 0")
    if not set(arguments.cases) <= set(names):
        parser.error(f"the cases are {', '.join(names)}")
    return arguments


def commands(arguments: argparse.Namespace, root: Path) -> dict[str, list[str]]:
    opens = [f"--add-opens=java.base/{package}=ALL-UNNAMED" for package in OPENED_PACKAGES]
    classes = f"{arguments.build}/perf:{arguments.spark}/jars/*"
    faro = [f"{arguments.build}/faro", "serve", "--listen", "127.0.0.1:0", "--root", str(root)]
    both = {
        "faro": faro + arguments.faro_flags.split(),
        # The heap is that of Spark's own daemons.
        "spark": ["java", "-Xmx1g", *opens, "-cp", classes, "SparkService"],
    }
    return {name: command for name, command in both.items() if arguments.only in (None, name)}


def run_case(arguments: argparse.Namespace, client: Client, case: Case) -> dict[str, Outcome]:
    root = client.root
    client = replace(client, environment=case.client_environment(root))
    with ExitStack() as stack:
        servers = {
            name: stack.enter_context(
                running(command + case.server_options(root), root / f"{name}.log")
            )
            for name, command in commands(arguments, root).items()
        }
        for server in servers.values():
            client.run("register", server.port, root / "blockmgr-load")
        return measure(client, servers, case, arguments.rounds, arguments.seconds)


def benchmark(arguments: argparse.Namespace, root: Path) -> dict[str, dict[str, Outcome]]:
    client = Client(arguments.build / "perf" / "load", arguments.scale, root)
    cases = [case for case in CASES if case.name in arguments.cases]
    # The directories that an executor makes.
    (root / "blockmgr-load").mkdir()
    for number in range(64):
        (root / "merge_manager" / f"{number:02x}").mkdir(parents=True)
    (root / "secret").write_text(os.urandom(32).hex())
    for shuffle in {case.shuffle for case in cases if not case.push}:
        client.run("write", root / "blockmgr-load", *shuffle.arguments(arguments.scale))
    subprocess.run(["sync", "--file-system", root], check=True)

    results: dict[str, dict[str, Outcome]] = {}
    print(line("", "faro", "Spark", "ratio", "target", ""), flush=True)
    for case in cases:
        results[case.name] = run_case(arguments, client, case)
        print(*describe(case, results[case.name]), sep="\n", flush=True)
    return results


def main() -> None:
    arguments = parse_arguments()
    _, descriptors = resource.getrlimit(resource.RLIMIT_NOFILE)
    resource.setrlimit(resource.RLIMIT_NOFILE, (descriptors, descriptors))
    try:
        with tempfile.TemporaryDirectory(prefix="bench-", dir=arguments.build) as root:
            results = benchmark(arguments, Path(root).resolve())
    except (LoadError, OSError) as error:
        sys.exit(f"bench-serve: {error}")

    out: Path = arguments.out or arguments.build / "bench" / "serve.json"
    out.parent.mkdir(parents=True, exist_ok=True)
    report = {
        "cores": len(os.sched_getaffinity(0)),
        "spark": [jar.name for jar in arguments.spark.glob("jars/spark-network-shuffle*")],
        "setting": {name: getattr(arguments, name) for name in ("rounds", "seconds", "scale")},
        "cases": [asdict(case) | results[case.name] for case in CASES if case.name in results],
    }
    out.write_text(json.dumps(report, indent=2, default=asdict) + "\n")
    print(f"\nEvery sample is in {out}")
    if any(outcomes.get("faro", Outcome()).failures for outcomes in results.values()):
        sys.exit("bench-serve: a fetch from faro failed")


if __name__ == "__main__":
    main()
