"""Turns samples into verdicts, and verdicts into lines of a table."""

from dataclasses import dataclass
from math import inf
from statistics import median
from typing import Any

from model import NEAR_FLOOR, SAME, Case, Run, Target
from runner import Samples

MIB = 1 << 20
HEADING = (
    f"{'case':<34}{'seconds':>9}{'peak MiB':>10}{'measured':>11}{'target':>11}  verdict\n"
    + "-" * 86
)


@dataclass(frozen=True)
class Comparison:
    rival: str
    seconds: float
    peak_rss_bytes: int
    kind: str
    value: float
    bound: float | None
    met: bool | None
    cpu: bool
    floor_value: float | None  # the same ratio for the two floors


@dataclass(frozen=True)
class Verdict:
    case: str
    seconds: float | None
    cpu_seconds: float | None
    peak_rss_bytes: int
    budget_bytes: int
    floor_seconds: float | None
    times_floor: float | None
    floor_bound: float | None
    comparisons: list[Comparison]
    runs: dict[str, Samples]
    commands: dict[str, str]

    @property
    def within_budget(self) -> bool:
        return self.peak_rss_bytes <= self.budget_bytes

    @property
    def near_floor(self) -> bool:
        return not (self.times_floor and self.floor_bound) or self.times_floor <= self.floor_bound

    @property
    def missed(self) -> bool:
        passed = self.seconds is not None and self.within_budget and self.near_floor
        return not passed or any(each.met is False for each in self.comparisons)


def median_ratio(above: list[float], below: list[float]) -> float:
    """Round by round, so that a machine whose speed drifts affects both sides alike."""
    return median(a / b for a, b in zip(above, below, strict=True))


def times_floor(samples: Samples) -> float | None:
    return median_ratio(samples.seconds, samples.floor_seconds) if samples.floor_seconds else None


def compare(ours: Samples, target: Target, samples: dict[Run, Samples]) -> list[Comparison]:
    """With each rival that has times. The quickest comes first, and only it has the bound."""
    timed = {run: each for run, each in samples.items() if each.seconds}
    if not ours.seconds or (target.allowance and target.allowance not in timed):
        return []

    def times(each: Samples) -> list[float]:
        return each.cpu_seconds if target.cpu else each.seconds

    seconds = times(ours)
    if target.allowance:
        seconds = [a - b for a, b in zip(seconds, times(timed[target.allowance]), strict=True)]

    def against(rival: Run, bound: float | None) -> Comparison:
        theirs, floor_value = timed[rival], None
        match target.kind:
            case "faster":
                value = median_ratio(times(theirs), seconds)
                met = value >= (bound or 0) or (times_floor(ours) or inf) <= NEAR_FLOOR
            case "scales":
                value = median_ratio(times(theirs), seconds)
                floor_value = median_ratio(theirs.floor_seconds, ours.floor_seconds)
                met = value >= min(bound or 0, floor_value)
            case "within":
                value = median_ratio(seconds, times(theirs))
                met = value <= (bound or inf)
            case "user_time":
                value = median_ratio(ours.user_seconds, theirs.user_seconds)
                met = (
                    value <= (bound or inf) and ours.peak_rss_bytes <= SAME * theirs.peak_rss_bytes
                )
            case "extra_ms":
                value = 1000 * (median(seconds) - median(times(theirs)))
                met = value <= (bound or inf)
        return Comparison(
            rival=rival.name,
            seconds=median(times(theirs)),
            peak_rss_bytes=theirs.peak_rss_bytes,
            kind=target.kind,
            value=value,
            bound=bound,
            met=None if bound is None else met,
            cpu=target.cpu,
            floor_value=floor_value,
        )

    rivals = [run for run in target.rivals if run in timed]
    rivals.sort(key=lambda run: median(times(timed[run])))
    return [against(run, None if at else target.bound) for at, run in enumerate(rivals)]


def judge(case: Case, samples: dict[Run, Samples]) -> Verdict:
    ours = samples[case.run]
    comparisons = [each for target in case.targets for each in compare(ours, target, samples)]
    runs = [case.run, *(run for target in case.targets for run in target.runs if run in samples)]
    return Verdict(
        case=case.name,
        seconds=median(ours.seconds) if ours.seconds else None,
        cpu_seconds=median(ours.cpu_seconds) if ours.seconds else None,
        peak_rss_bytes=ours.peak_rss_bytes,
        budget_bytes=(case.run.budget_mib or 0) * MIB,
        floor_seconds=median(ours.floor_seconds) if ours.floor_seconds else None,
        times_floor=times_floor(ours),
        floor_bound=case.floor_bound,
        comparisons=comparisons,
        runs={run.name: samples[run] for run in runs},
        commands={run.name: run.command for run in runs},
    )


def row(
    name: str, seconds: float, peak: int, measured: str = "", target: str = "", word: str = ""
) -> str:
    memory = f"{peak / MIB:.0f}" if peak else ""
    return f"{name:<34}{seconds:>9.3f}{memory:>10}{measured:>11}{target:>11}  {word}".rstrip()


def comparison_row(each: Comparison) -> str:
    at_least = each.kind in ("faster", "scales")
    unit = " ms" if each.kind == "extra_ms" else "x"
    target, word = "", ""
    if each.bound is not None:
        target = f"{'>=' if at_least else '<='} {each.bound:.3g}{unit}"
        word = "met" if each.met else "MISSED"
        if each.met and at_least and each.value < each.bound:
            word = "met by the floor"
    if each.floor_value:
        word = f"{word} (the floor: {each.floor_value:.2f}x)".lstrip()
    name = f"  {each.rival}{', CPU time' if each.cpu else ''}"
    return row(name, each.seconds, each.peak_rss_bytes, f"{each.value:.2f}{unit}", target, word)


def describe(verdict: Verdict) -> str:
    lines = [verdict.case]
    if verdict.seconds is not None:
        budget = f"<= {verdict.budget_bytes // MIB} MiB"
        word = "met" if verdict.within_budget else "MISSED"
        lines = [row(verdict.case, verdict.seconds, verdict.peak_rss_bytes, "", budget, word)]
    if verdict.cpu_seconds and any(each.cpu for each in verdict.comparisons):
        lines.append(row("  its CPU time", verdict.cpu_seconds, 0))
    if verdict.floor_seconds is not None:
        cells = [f"{verdict.times_floor:.2f}x"]
        if verdict.floor_bound:
            cells += [f"<= {verdict.floor_bound:g}x", "met" if verdict.near_floor else "MISSED"]
        lines.append(row("  floor", verdict.floor_seconds, 0, *cells))
    lines += map(comparison_row, verdict.comparisons)
    lines += (
        f"  {name} {'refused' if samples.refused else 'FAILED'}: {samples.error}"
        for name, samples in verdict.runs.items()
        if samples.error
    )
    return "\n".join(lines)


def serial_parts(stats: dict[str, Any]) -> dict[str, float]:
    """Every time in the `serial_work` of faro's --stats, whichever this build reports."""
    work = stats["serial_work"]
    return {name.removesuffix("_seconds"): work[name] for name in work if name.endswith("_seconds")}


def serial_share(stats: dict[str, Any]) -> float:
    serial = sum(serial_parts(stats).values())
    return serial / float(max(stats["user_seconds"], serial, 1e-9))


def describe_serial_work(stats: dict[str, Any]) -> str:
    parts = ", ".join(f"{name} {1000 * time:.1f}" for name, time in serial_parts(stats).items())
    return (
        f"{serial_share(stats):.2%} of {1000 * stats['user_seconds']:.0f} ms in user space, "
        f"with {stats['workers_started']} workers: {parts}"
    )
