"""Turns samples into verdicts, and verdicts into lines of a table."""

from dataclasses import dataclass
from statistics import median

from model import Case, Run, Target
from runner import Samples

MIB = 1 << 20
# A job this close to a plain copy of its bytes meets any target against a peer.
FLOOR_MARGIN = 1.25
HEADING = (
    f"{'case':<28}{'seconds':>9}{'peak MiB':>10}{'measured':>11}{'target':>11}  verdict\n"
    + "-" * 80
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


@dataclass(frozen=True)
class Verdict:
    case: str
    seconds: float | None
    peak_rss_bytes: int
    budget_bytes: int
    floor_seconds: float | None
    times_floor: float | None
    comparisons: list[Comparison]
    runs: dict[str, Samples]
    commands: dict[str, str]

    @property
    def within_budget(self) -> bool:
        return self.peak_rss_bytes <= self.budget_bytes

    @property
    def missed(self) -> bool:
        failed = self.seconds is None
        return failed or not self.within_budget or any(c.met is False for c in self.comparisons)


def median_ratio(above: list[float], below: list[float]) -> float:
    """Round by round, so that a machine whose speed drifts affects both sides alike."""
    return median(a / b for a, b in zip(above, below, strict=True))


def compare(
    ours: list[float], at_floor: bool, target: Target, samples: dict[Run, Samples]
) -> Comparison | None:
    timed = {run: each.seconds for run, each in samples.items() if each.seconds}
    rivals = [run for run in target.rivals if run in timed]
    if not ours or not rivals or (target.allowance and target.allowance not in timed):
        return None
    rival = min(rivals, key=lambda run: median(timed[run]))
    theirs, bound = timed[rival], target.bound
    if target.allowance:
        ours = [a - b for a, b in zip(ours, timed[target.allowance], strict=True)]

    if target.kind == "faster":
        value = median_ratio(theirs, ours)
    elif target.kind == "within":
        value = median_ratio(ours, theirs)
    else:
        value = 1000 * (median(ours) - median(theirs))
    met = None
    if bound is not None:
        met = (value >= bound or at_floor) if target.kind == "faster" else value <= bound
    peak = samples[rival].peak_rss_bytes
    return Comparison(rival.name, median(theirs), peak, target.kind, value, bound, met)


def judge(case: Case, samples: dict[Run, Samples]) -> Verdict:
    ours = samples[case.run]
    times_floor = median_ratio(ours.seconds, ours.floor_seconds) if ours.floor_seconds else None
    at_floor = times_floor is not None and times_floor <= FLOOR_MARGIN
    comparisons = [compare(ours.seconds, at_floor, target, samples) for target in case.targets]
    runs = [case.run, *(run for target in case.targets for run in target.runs if run in samples)]
    return Verdict(
        case=case.name,
        seconds=median(ours.seconds) if ours.seconds else None,
        peak_rss_bytes=ours.peak_rss_bytes,
        budget_bytes=(case.run.budget_mib or 0) * MIB,
        floor_seconds=median(ours.floor_seconds) if ours.floor_seconds else None,
        times_floor=times_floor,
        comparisons=[each for each in comparisons if each],
        runs={run.name: samples[run] for run in runs},
        commands={run.name: run.command for run in runs},
    )


def row(
    name: str, seconds: float, peak: int, measured: str = "", target: str = "", word: str = ""
) -> str:
    memory = f"{peak / MIB:.0f}" if peak else ""
    return f"{name:<28}{seconds:>9.3f}{memory:>10}{measured:>11}{target:>11}  {word}".rstrip()


def comparison_row(each: Comparison) -> str:
    unit = " ms" if each.kind == "extra_ms" else "x"
    target, word = "", ""
    if each.bound is not None:
        target = f"{'>=' if each.kind == 'faster' else '<='} {each.bound:g}{unit}"
        word = "met" if each.met else "MISSED"
        if each.met and each.kind == "faster" and each.value < each.bound:
            word = "met by the floor"
    measured = f"{each.value:.2f}{unit}"
    return row(f"  {each.rival}", each.seconds, each.peak_rss_bytes, measured, target, word)


def describe(verdict: Verdict) -> str:
    lines = [verdict.case]
    if verdict.seconds is not None:
        budget = f"<= {verdict.budget_bytes // MIB} MiB"
        word = "met" if verdict.within_budget else "MISSED"
        lines = [row(verdict.case, verdict.seconds, verdict.peak_rss_bytes, "", budget, word)]
    if verdict.floor_seconds is not None:
        lines.append(row("  floor", verdict.floor_seconds, 0, f"{verdict.times_floor:.2f}x"))
    lines += map(comparison_row, verdict.comparisons)
    lines += (
        f"  {name} {'refused' if samples.refused else 'FAILED'}: {samples.error}"
        for name, samples in verdict.runs.items()
        if samples.error
    )
    return "\n".join(lines)
