"""faro beside its floor as one thing varies. A case is named sweep-WHAT-JOB-VALUE."""

from collections.abc import Iterable
from dataclasses import replace

from commands import Commands
from model import NEAR_FLOOR, SAME, Case, Group, Run, Target, Workload

JOBS = ("sort", "partition")
SWEEP_ROWS = 10_000_000


def doubling_to(most: int) -> list[int]:
    return [1 << power for power in range((most - 1).bit_length())] + [most]


class Sweeps(Commands):
    def groups(self) -> list[Group]:
        return [
            *map(self.cores, JOBS),
            *map(self.back_ends, JOBS),
            *map(self.disks, JOBS),
            *map(self.budgets, JOBS),
            *map(self.codecs, JOBS),
            *map(self.caches, JOBS),
            self.partitions(),
            self.record_sizes(),
            [self.large(job) for job in JOBS],
            self.growth(),
        ]

    def job(self, name: str, label: str, data: Workload | None = None) -> Run:
        data = data or self.records(SWEEP_ROWS)
        run = self.faro_sort(data) if name == "sort" else self.faro_partition(200, data=data)
        return replace(run, name=label)

    def sweep(self, what: str, job: str, points: Iterable[tuple[object, "Sweeps"]]) -> Group:
        return [
            Case(f"sweep-{what}-{job}-{value}", each.job(job, f"faro, {value}"), has_floor=True)
            for value, each in points
        ]

    def cores(self, job: str) -> Group:
        counts = doubling_to(self.setting.cores)
        cases = self.sweep("cores", job, ((count, self.but(cores=count)) for count in counts))
        for at, count in enumerate(counts[1:], 1):
            target = Target("scales", 1.85 if count == 2 else None, (cases[0].run,))
            cases[at] = replace(cases[at], targets=(target,))
        return cases

    def back_ends(self, job: str) -> Group:
        cases: Group = []
        for suffix, direct in (("", False), ("+direct", True)):
            points = (
                (io + suffix, self.but(flags=f"--io {io}", direct=direct))
                for io in ("sync", "uring")
            )
            sync, uring = self.sweep("io", job, points)
            cases += [sync, replace(uring, targets=(Target("within", SAME, (sync.run,)),))]
        return cases

    def disks(self, job: str) -> Group:
        """With direct I/O, since the page cache would hide the disks."""
        counts = doubling_to(self.setting.disks)
        points = ((count, self.but(disks=count, direct=True)) for count in counts)
        return self.sweep("disks", job, points) if len(counts) > 1 else []

    def budgets(self, job: str) -> Group:
        points = ((f"{mib}M", self.but(memory_mib=mib)) for mib in (64, 512, 4096))
        return self.sweep("budget", job, points)

    def codecs(self, job: str) -> Group:
        points = ((name, self.but(flags=f"--codec {name}")) for name in ("none", "lz4", "zstd"))
        return self.sweep("codec", job, points)

    def caches(self, job: str) -> Group:
        points = (("warm", self.but(cold=False)), ("cold", self.but(cold=True)))
        return self.sweep("cache", job, points)

    def partitions(self) -> Group:
        data = self.records(SWEEP_ROWS)
        return [
            Case(f"sweep-count-partition-{n}", self.faro_partition(n, data=data), has_floor=True)
            for n in (2, 200, 20_000, 2_000_000)
        ]

    def record_sizes(self) -> Group:
        def case(size: int) -> Case:
            data = Workload("sized", self.scaled(SWEEP_ROWS * 100 // size), size)
            return Case(f"sweep-record-sort-{size}B", self.faro_sort(data), has_floor=True)

        return [case(size) for size in (16, 100, 2000)]

    def growth(self) -> Group:
        """Ten times the input, and so ten times the runs to merge."""
        small = self.but(memory_mib=128)
        tenth = small.faro_sort_intervals("a tenth of it, user time", self.intervals(10_000_000))
        run = small.faro_sort_intervals("faro", self.intervals(100_000_000))
        return [Case("growth-intervals", run, (Target("user_time", 12, (tenth,)),))]

    def large(self, job: str) -> Case:
        """Ten times the standard input, and far more than the budget."""
        direct = self.but(direct=True)
        tenth = direct.job(job, "a tenth of it, user time", self.records())
        run = direct.job(job, "faro", self.records(200_000_000))
        return Case(f"large-{job}", run, (Target("user_time", 13, (tenth,)),), True, NEAR_FLOOR)
