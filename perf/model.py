"""The benchmark's vocabulary: workloads, the runs that read them, and the cases that judge runs."""

from dataclasses import dataclass
from typing import Literal

# What "as fast as", "never slower" and "no more" allow for noise.
SAME = 1.05
# A job this close to a plain copy of its bytes meets any target against a peer.
NEAR_FLOOR = 1.15


@dataclass(frozen=True)
class Setting:
    scale: float
    cores: int
    memory_mib: int
    disks: int = 1
    cold: bool = False  # inputs are not in the page cache
    direct: bool = False  # faro and its floor bypass the page cache
    flags: str = ""  # for faro

    @property
    def scratch_dirs(self) -> list[str]:
        """As a run sees them."""
        return ["tmp", *(f"tmp{disk}" for disk in range(1, self.disks))]


@dataclass(frozen=True)
class Workload:
    """What perf/generate.c prints, as one file or cut into a directory of several."""

    name: str
    rows: int
    keys: int = 1
    extension: str = "txt"
    files: int = 1

    @property
    def entry(self) -> str:
        """Its name in the directory of inputs."""
        ending = f".{self.extension}" if self.files == 1 else f"-in-{self.files}"
        return f"{self.name}-{self.rows}-{self.keys}{ending}"

    @property
    def path(self) -> str:
        """As a run sees it. For several files it is a pattern."""
        return f"../data/{self.entry}" + ("" if self.files == 1 else f"/*.{self.extension}")

    @property
    def is_parquet(self) -> bool:
        return self.extension == "parquet"

    @property
    def compressed(self) -> bool:
        return self.extension.endswith(".zst")


@dataclass(frozen=True)
class Check:
    """What a run must produce: the lines of its first input, or the generator's answer to it."""

    # As perf/digest.c names it; or "input" for the oracle's; or for Parquet, the key's columns.
    order: str = "any"
    answer: bool = False
    oracle: str = ""  # a command that prints the answer, where the generator does not know it
    shuffled: bool = False
    output: str = "cat out"  # a command that prints it


@dataclass(frozen=True)
class Run:
    """A shell command, timed in an empty directory that has tmp/ for scratch."""

    name: str
    command: str
    inputs: tuple[Workload, ...]
    check: Check
    setting: Setting
    budget_mib: int | None = None  # faro's runs have one, and the peers' do not
    prepare: str = ""  # not timed
    repeats: int = 1  # for commands too quick to time singly
    refusal: str = ""  # words in an error that is an outcome, not a failure
    baseline: bool = False  # `faro` is the other build

    @property
    def is_faro(self) -> bool:
        return self.budget_mib is not None


@dataclass(frozen=True)
class Target:
    """How a case's run must compare with the quickest of `rivals`.

    faster:    rival / run is at least `bound`, or the run is close to its floor
    within:    (run - allowance) / rival is at most `bound`
    extra_ms:  run - rival is at most `bound` milliseconds
    scales:    rival / run is at least `bound`, or as much as for their floors
    user_time: run / rival is at most `bound` in user time, and the run takes no more memory
    """

    kind: Literal["faster", "within", "extra_ms", "scales", "user_time"]
    bound: float | None  # None only reports
    rivals: tuple[Run, ...]
    allowance: Run | None = None
    cpu: bool = False  # compares user plus system time, not elapsed time
    headline: bool = False

    @property
    def runs(self) -> tuple[Run, ...]:
        return (*self.rivals, self.allowance) if self.allowance else self.rivals


@dataclass(frozen=True)
class Case:
    """One of faro's runs with its targets. Staying within its budget is always one more."""

    name: str
    run: Run
    targets: tuple[Target, ...] = ()
    has_floor: bool = False
    floor_bound: float | None = None  # run / floor is at most this


# Cases that are measured together, so that a run which several of them name is made once a round.
Group = list[Case]
