"""Checks that a trace is whole and agrees with its statistics, and prints its tracks' names."""

import json
import sys
from collections import defaultdict
from itertools import pairwise
from pathlib import Path

events = json.loads(Path(sys.argv[1]).read_text())["traceEvents"]
stats = json.loads(Path(sys.argv[2]).read_text())
names = {(e["pid"], e["tid"]): e["args"]["name"] for e in events if e["name"] == "thread_name"}
tracks = defaultdict(list)
for event in events:
    if event["ph"] == "X":
        tracks[names[event["pid"], event["tid"]]].append(event)

for name, spans in tracks.items():
    for before, after in pairwise(spans):
        assert before["ts"] + before["dur"] <= after["ts"] + 0.002, (name, before, after)
    assert spans[-1]["ts"] + spans[-1]["dur"] <= stats["seconds"] * 1.0001e6, name
assert {span["name"] for span in tracks["phases"]} == {phase["name"] for phase in stats["phases"]}
for number, disk in enumerate(stats["disks"]):
    spans = tracks[f"disk {number}: {disk['name']}"]
    busy = sum(span["dur"] for span in spans if span["name"] == "busy") / 1e6
    assert abs(busy - disk["busy_seconds"]) < 1e-3, (busy, disk)
print(*sorted(tracks), sep=",")
