"""Draws benchmark results as SVG: python3 perf/charts.py OUT_DIR RESULTS.json..."""

import json
import sys
from html import escape
from pathlib import Path
from typing import Any, NamedTuple

COLOURS = {"faro": "#0b6e99", "floor": "#222", "peer": "#b4b9c0"}
PANEL_WIDTH, LABEL_WIDTH, BAR_WIDTH, ROW = 450, 130, 200, 20
SWEEP_TITLES = {
    "io": "back end",
    "count": "number of partitions",
    "record": "record size",
    "cache": "page cache",
}


class Bar(NamedTuple):
    label: str
    seconds: float
    kind: str = "faro"
    floor_seconds: float | None = None
    remark: str = ""


Panels = dict[str, list[Bar]]


def text(x: float, y: float, words: str, style: str = "") -> str:
    return f'<text x="{x:.0f}" y="{y:.0f}" {style}>{escape(words)}</text>'


def box(x: float, y: float, width: float, height: float, kind: str) -> str:
    return (
        f'<rect x="{x:.1f}" y="{y}" width="{width:.1f}" height="{height}" fill="{COLOURS[kind]}"/>'
    )


def panel(title: str, bars: list[Bar], left: int, top: int) -> list[str]:
    scale = BAR_WIDTH / max(max(bar.seconds, bar.floor_seconds or 0) for bar in bars)
    shapes, x = [text(left + 10, top + 14, title, 'font-weight="bold"')], left + LABEL_WIDTH
    for number, bar in enumerate(bars, 1):
        y, end = top + ROW * number, x + scale * max(bar.seconds, bar.floor_seconds or 0)
        shapes += [
            text(x - 6, y + 13, bar.label, 'text-anchor="end"'),
            box(x, y + 2, scale * bar.seconds, ROW - 6, bar.kind),
            text(end + 6, y + 13, f"{bar.seconds:.2f} s {bar.remark}"),
        ]
        if bar.floor_seconds:
            shapes.append(box(x + scale * bar.floor_seconds - 1, y, 2, ROW - 2, "floor"))
    return shapes


def picture(panels: Panels) -> str:
    """Two panels abreast, each with a scale of its own."""
    shapes = [text(10, 18, "Median seconds; shorter is better. A black mark is the job's floor.")]
    top, listed = 30, list(panels.items())
    for at in range(0, len(listed), 2):
        for column, (title, bars) in enumerate(listed[at : at + 2]):
            shapes += panel(title, bars, column * PANEL_WIDTH, top)
        top += ROW * (max(len(bars) for _, bars in listed[at : at + 2]) + 1) + 12
    return (
        f'<svg xmlns="http://www.w3.org/2000/svg" width="{2 * PANEL_WIDTH}" height="{top}" '
        'font-family="sans-serif" font-size="12">\n'
        '<rect width="100%" height="100%" fill="#fff"/>\n' + "\n".join(shapes) + "\n</svg>\n"
    )


def peer_panels(cases: list[Any]) -> Panels:
    panels: Panels = {}
    for case in cases:
        peers = [
            Bar(each["rival"], each["seconds"], "peer", remark=f"({each['value']:.1f}x)")
            for each in case["comparisons"]
            if each["kind"] == "faster" and not each.get("cpu")
        ]
        if peers:
            ours = Bar("faro", case["seconds"], floor_seconds=case["floor_seconds"])
            panels[case["case"]] = [ours, *peers]
    return panels


def sweep_panels(cases: list[Any]) -> Panels:
    panels: Panels = {}
    for case in cases:
        if case["case"].startswith("sweep-"):
            _, what, job, value = case["case"].split("-")
            bar = Bar(value, case["seconds"], floor_seconds=case["floor_seconds"])
            panels.setdefault(f"{job} by {SWEEP_TITLES.get(what, what)}", []).append(bar)
    return panels


def draw(results: list[Path], out: Path) -> None:
    """A case that several results hold is taken from the last."""
    every = (case for path in results for case in json.loads(path.read_text())["cases"])
    cases = list({case["case"]: case for case in every if case["seconds"]}.values())
    for name, panels in (("peers", peer_panels(cases)), ("sweeps", sweep_panels(cases))):
        if panels:
            (out / f"{name}.svg").write_text(picture(panels))


if __name__ == "__main__":
    if len(sys.argv) < 3:
        sys.exit(__doc__)
    draw(list(map(Path, sys.argv[2:])), Path(sys.argv[1]))
