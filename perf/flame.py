"""Draws a flame graph: perf script -F comm,ip,sym | python3 flame.py TITLE >flame.svg"""

import re
import sys
import zlib
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field
from html import escape

WIDTH, MARGIN, ROW, HEADING = 1400, 10, 17, 50
CHARACTER_WIDTH = 6.7  # of an 11-pixel monospace font
NARROWEST = 0.5
KERNEL_BASE = 1 << 63


@dataclass
class Frame:
    name: str
    in_kernel: bool = False
    samples: int = 0
    callees: dict[str, "Frame"] = field(default_factory=dict)


def stacks(lines: Iterable[str]) -> Iterator[list[tuple[str, bool]]]:
    """Each from its thread's name to its innermost function. All workers count as one thread."""
    stack: list[tuple[str, bool]] = []
    for line in lines:
        if line.startswith("\t"):
            address, _, name = line.strip().partition(" ")
            stack.insert(1, (name.removesuffix(" (inlined)"), int(address, 16) >= KERNEL_BASE))
        elif line.strip():
            stack = [(re.sub(r"-\d+$", "-*", line.strip()), False)]
        elif stack:
            yield stack
            stack = []


def fold(lines: Iterable[str]) -> Frame:
    root = Frame("all")
    for stack in stacks(lines):
        frame = root
        root.samples += 1
        for name, in_kernel in stack:
            frame = frame.callees.setdefault(name, Frame(name, in_kernel))
            frame.samples += 1
    return root


def place(frame: Frame, left: float, row: int, scale: float) -> Iterator[tuple[Frame, float, int]]:
    if frame.samples * scale < NARROWEST:
        return
    yield frame, left, row
    for _, callee in sorted(frame.callees.items()):
        yield from place(callee, left, row + 1, scale)
        left += callee.samples * scale


def box(frame: Frame, left: float, top: int, width: float, share: float) -> str:
    shade = zlib.crc32(frame.name.encode()) % 30
    hue = shade + (195 if frame.in_kernel else 15)
    room = int((width - 4) / CHARACTER_WIDTH)
    label = frame.name if len(frame.name) <= room else frame.name[: room - 1] + "…"
    return (
        f"<g><title>{escape(frame.name)}: {share:.1%}</title>"
        f'<rect x="{left:.1f}" y="{top}" width="{width:.1f}" height="{ROW - 1}" '
        f'fill="hsl({hue},80%,72%)" stroke="white" stroke-width="0.3"/>'
        + (f'<text x="{left + 2:.1f}" y="{top + 12}">{escape(label)}</text>' if room > 2 else "")
        + "</g>\n"
    )


def draw(root: Frame, title: str) -> str:
    scale = (WIDTH - 2 * MARGIN) / root.samples
    placed = list(place(root, MARGIN, 0, scale))
    rows = max(row for _, _, row in placed) + 1
    boxes = "".join(
        box(
            each,
            x,
            HEADING + (rows - 1 - row) * ROW,
            each.samples * scale,
            each.samples / root.samples,
        )
        for each, x, row in placed
    )
    return (
        f'<svg xmlns="http://www.w3.org/2000/svg" width="{WIDTH}" '
        f'height="{HEADING + rows * ROW + MARGIN}" font-family="monospace" font-size="11">\n'
        '<rect width="100%" height="100%" fill="white"/>\n'
        f'<text x="{MARGIN}" y="22" font-size="15">{escape(title)}</text>\n'
        f'<text x="{MARGIN}" y="40">{root.samples} samples. Callers are below; '
        f"orange is user space, and blue the kernel.</text>\n{boxes}</svg>\n"
    )


if __name__ == "__main__":
    profile = fold(sys.stdin)
    if not profile.samples:
        sys.exit("flame: there are no stacks; record with -g")
    sys.stdout.write(draw(profile, " ".join(sys.argv[1:])))
