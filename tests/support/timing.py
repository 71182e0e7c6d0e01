"""Parsers, comparisons and made-up lattices for the tests of timing and scoring commands."""

import gzip
import math
import re
from dataclasses import dataclass
from pathlib import Path

import pytest


@dataclass
class System:
    """Lattices, and the files that go with them."""

    lattices: str
    model: Path
    boundaries: Path | None = None
    words: Path | None = None
    text: Path | None = None
    acoustic_scale: float = 0.1


def sample_system(sample):
    files = ("0.trans_mdl", "word_boundary.int", "words.txt", "text")
    return System(f"ark:{sample}/lat.ark", *(sample / name for name in files))


def shared_system(shared, name):
    an4, punjabi, mobvoi = shared / "an4", shared / "public/punjabi", shared / "public/mobvoi"
    if name == "mobvoi":
        return System(f"ark:{mobvoi}/lat.ark", mobvoi / "lat_trans.mdl")
    if name == "punjabi":
        files = ("35.mdl", "word_boundary.int", "words.txt", "test_filt.txt")
        return System(f"ark:gunzip -c {punjabi}/lat.*.gz |", *(punjabi / name for name in files))
    lattices, model, scale = {
        "chain": (f"gunzip -c {an4}/lattices/lat.1.gz |", "final.mdl", 0.1),
        "gmm": (f"gunzip -c {an4}/lattices/gmm/lat.1.gz |", "gmm/final.mdl", 0.06),
        "raw": (f"{an4}/lattices/raw.txt", "final.mdl", 1.0),
    }[name]
    files = ("lang/phones/word_boundary.int", "lang/words.txt", "corpus/test/text")
    return System(f"ark:{lattices}", an4 / "model" / model, *(an4 / name for name in files), scale)


def read_text(path):
    data = Path(path).read_bytes()
    return (gzip.decompress(data) if data[:2] == b"\x1f\x8b" else data).decode()


def rows(text):
    """The fields of each line of a text archive, by key."""
    return {key: fields for key, *fields in map(str.split, text.splitlines())}


def reference_ids(system):
    """The system's reference text as an archive of word ids."""
    ids = rows(read_text(system.words))
    lines = rows(read_text(system.text)).items()
    return "".join(f"{key} {' '.join(ids[w][0] for w in words)}\n" for key, words in lines).encode()


def posteriors(text):
    """A list of {index: value} for each key."""
    return {
        key: [
            {int(index): float(value) for index, value in re.findall(r"(\S+) (\S+)", frame)}
            for frame in re.findall(r"\[(.*?)\]", " ".join(fields))
        ]
        for key, fields in rows(text).items()
    }


def log_line(result, start):
    """The fields of the last log line whose message begins with `start`."""
    lines = [line.split() for line in result.log.splitlines() if f") {start}" in line]
    return lines[-1]


def assert_same_fields(ours, theirs, relative=0.0, absolute=0.0):
    """Numbers must be near, and everything else equal."""
    for i, (a, b) in enumerate(zip(ours, theirs, strict=True)):
        near = a == b or math.isclose(float(a), float(b), rel_tol=relative, abs_tol=absolute)
        assert near, f"{ours[max(i - 5, 0) : i + 1]} differs from {theirs[max(i - 5, 0) : i + 1]}"


def compact_lattices(text):
    """For each key, (source, destination, word, graph, acoustic, frames); a final weight has None
    as its destination."""
    lattices = {}
    for record in text.strip().split("\n\n"):
        key, *lines = record.strip().splitlines()
        lattices[key.strip()] = arcs = []
        for fields in map(str.split, lines):
            graph, acoustic, frames = (fields.pop() if "," in fields[-1] else "0,0,").split(",")
            source, destination, word = (*map(int, fields), None, 0)[:3]
            frames = tuple(map(int, frames.split("_"))) if frames else ()
            arcs.append((source, destination, word, float(graph), float(acoustic), frames))
    return lattices


def lattice_text(key, arcs):
    """The inverse of `compact_lattices`, for one lattice."""
    lines = [f"{key} "]
    for source, destination, word, graph, acoustic, frames in arcs:
        head = source if destination is None else f"{source} {destination} {word}"
        lines.append(f"{head} {graph},{acoustic},{'_'.join(map(str, frames))}")
    return "\n".join(lines) + "\n\n"


def concatenate(lattices):
    """Joins sorted lattices end to end, through one epsilon arc for each final state."""
    joined, offset = [], 0
    for arcs in lattices:
        end = offset + 1 + max(arc[0] for arc in arcs)
        for source, destination, *rest in arcs:
            joined.append(
                (offset + source, end if destination is None else offset + destination, *rest)
            )
        offset = end
    return [*joined, (offset, None, 0, 0, 0, ())]


def ranked_paths(text, scale):
    """For each utterance, the (cost, graph cost, words, frames) of its linear lattices."""
    lists = {}
    for key, arcs in compact_lattices(text).items():
        graph, acoustic = (sum(arc[column] for arc in arcs) for column in (3, 4))
        words = [arc[2] for arc in arcs if arc[2]]
        path = (graph + scale * acoustic, graph, words, [frame for arc in arcs for frame in arc[5]])
        lists.setdefault(re.sub(r"-\d\d?$", "", key), []).append(path)
    return lists


def assert_same_paths(ours, theirs, scale, shown):
    """Of the first `shown` paths, those that do not tie with a neighbour must be the same."""
    ours, theirs = ranked_paths(ours, scale), ranked_paths(theirs, scale)
    assert list(ours) == list(theirs)
    compared = 0
    for key, wanted in theirs.items():
        assert len(ours[key]) == len(wanted)
        for rank, (got, path) in enumerate(zip(ours[key][:shown], wanted, strict=False)):
            rounding = 2e-3 + 5e-6 * abs(path[0])  # Text has six digits.
            assert got[0] == pytest.approx(path[0], abs=rounding), (key, rank)
            if sum(abs(other[0] - path[0]) < rounding for other in wanted) == 1:
                assert got[1:] == (pytest.approx(path[1], abs=rounding), *path[2:]), (key, rank)
                compared += 1
    assert compared > 0


def assert_equivalent(chainlat, ours, theirs, scale):
    """Two archives of lattices, as bytes, have the same best paths and sums over all paths."""
    scaled = f"--acoustic-scale={scale}"
    lists = (
        chainlat("lattice-to-nbest", "--n=11", scaled, "ark:-", "ark,t:-", stdin=x).text
        for x in (ours, theirs)
    )
    assert_same_paths(*lists, scale, shown=10)
    # Without frames, paths of any lengths may meet.
    sums = (scaled, "ark:lattice-rmali ark:- ark:- |", "ark:/dev/null", "ark,t:-")
    totals = (chainlat("lattice-to-post", *sums, stdin=x).text.split() for x in (ours, theirs))
    assert_same_fields(*totals, relative=1e-5, absolute=2e-3)


def timed_arcs(text):
    """For each sorted lattice, the set of its arcs' (first frame, word, frames)."""
    sets = {}
    for key, arcs in compact_lattices(text).items():
        times, sets[key] = {0: 0}, set()
        for source, destination, word, _, _, frames in arcs:
            times[destination] = times[source] + len(frames)
            if destination is not None or frames:
                sets[key].add((times[source], word, frames))
    return sets
