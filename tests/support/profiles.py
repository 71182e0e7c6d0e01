"""Readers for the files of --memory-profile and --trace, which check their form as they go."""

import csv
import json
from typing import NamedTuple

HEADER = '"Attribute Name","Requested Size","Device","Actual Size","Reuse?"\n'
MIB = 1 << 20


class Row(NamedTuple):
    name: str
    requested: int | None  # None for "unknown".
    device: str
    actual: int | None
    reused: bool


def read_profile(path):
    def size(text):
        return None if text == "unknown" else int(text)

    with path.open(newline="", encoding="utf-8") as lines:
        assert lines.readline() == HEADER
        return [
            Row(name, size(requested), device, size(actual), {"0": False, "1": True}[reused])
            for name, requested, device, actual, reused in csv.reader(lines)
        ]


def own_total(rows, device):
    return sum(row.actual for row in rows if row.device == device and row.name != "nvml_amend")


def amendment(rows, device):
    (row,) = (row for row in rows if row.device == device and row.name == "nvml_amend")
    return row.actual


def read_trace(path):
    return json.loads(path.read_text(encoding="utf-8"))["traceEvents"]


def ranges(events, category):
    """In order of their start, an outer range before those inside it."""
    chosen = [event for event in events if event["ph"] == "X" and event["cat"] == category]
    return sorted(chosen, key=lambda event: (event["ts"], -event["dur"]))


def nanoseconds(event):
    start = round(event["ts"] * 1000)
    return start, start + round(event["dur"] * 1000)


def range_paths(events):
    """Each host range as "outer/inner", after checking that a thread's ranges nest."""
    paths, stacks = [], {}
    for event in ranges(events, "host"):
        stack = stacks.setdefault(event["tid"], [])
        start, end = nanoseconds(event)
        while stack and nanoseconds(stack[-1])[1] <= start:
            stack.pop()
        assert not stack or end <= nanoseconds(stack[-1])[1], f"{event} outlasts {stack[-1]}"
        stack.append(event)
        paths.append("/".join(outer["name"] for outer in stack))
    return paths


def memory_over_time(events, name):
    return [sum(event["args"].values()) for event in events if event["name"] == f"memory {name}"]
