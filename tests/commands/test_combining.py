"""The commands that combine lattices, on small ones whose answers are known."""

import math
import re

import pytest

from support import timing

A = "u \n0 1 1 1,3,7_8\n0 1 2 3,0.5,9_9\n1 0,0,4\n\n"
B = "u \n0 1 1 0,1,5\n0 1 3 2,2,6\n1\n\n"


@pytest.fixture
def run(chainlat, tmp_path):
    """Runs a command on files with the given texts, and adds the `paths` of its one lattice."""

    def run_command(line, status=0, **files):
        for name, text in files.items():
            (tmp_path / name).write_text(text)
        result = chainlat(*line.split(), "ark,t:-", cwd=tmp_path, status=status)
        if result.text:
            nbest = chainlat("lattice-to-nbest", "--n=99", "ark:-", "ark,t:-", stdin=result.stdout)
            result.paths = timing.ranked_paths(nbest.text, 1)["u"]
        return result

    return run_command


def test_a_union_keeps_the_better_path_of_each_sentence(run):
    result = run("lattice-union ark:a ark:b", a=A, b=B)
    assert result.paths == [(1, 0, [1], [5]), (3.5, 3, [2], [9, 9, 4]), (4, 2, [3], [6])]
    assert run("lattice-union ark:a ark:b", a="u \n\n").text == run("lattice-copy ark:b").text
    alone = run("lattice-union ark:b ark:a", a=A.replace("u", "v"))
    assert "key u: it is not in ark:a" in alone.log
    assert len(alone.paths) == 2


@pytest.mark.parametrize(("weights", "share"), [("", 0.5), ("1:3", 0.25), ("0:1", 0), ("1:0", 1)])
def test_each_system_gets_its_weight(run, weights, share):
    paths = run(f"lattice-combine --lat-weights={weights} ark:a ark:b", a=A, b=B).paths
    assert sum(math.exp(-path[0]) for path in paths) == pytest.approx(1, abs=1e-5)
    from_a = [path for path in paths if len(path[3]) == 3]
    assert sum(math.exp(-path[0]) for path in from_a) == pytest.approx(share, abs=1e-5)


def test_a_system_that_cannot_be_used_is_left_out(run):
    for bad, cause in (("u \n\n", "empty"), ("u \n0 0 1 1,0,\n0\n\n", "cycle")):
        result = run("lattice-combine ark:a ark:b", a=A, b=bad)
        assert re.search(f"ark:b: key u: .*{cause}.*left out", result.log)
        assert len(result.paths) == 2
    missing = run("lattice-combine ark:a ark:b", b=B.replace("u", "v"), status=1)
    assert "do the keys agree" in missing.log


def test_combined_lattices_of_different_lengths_are_decoded(chainlat, run):
    combined = run("lattice-combine --lat-weights=0.9:0.1 ark:a ark:b", a=A, b=B).stdout
    assert chainlat("lattice-mbr-decode", "ark:-", "ark,t:-", stdin=combined).text == "u 2 \n"


@pytest.mark.parametrize(
    ("graph", "option", "paths"),
    [
        ("0 1 1 5 0.5\n1 2 0 6\n2 1\n", "", [(5.5, 2.5, [5, 6])]),
        (
            "0 1 1 1 9\n0 2 99 0 1\n2 1 1 1\n2 1 2 2\n1\n",
            "--phi-label=99",
            [(4.5, 4, [2]), (13, 10, [1])],
        ),
        ("0 1 1 7\n0 1 99 99 2\n1\n", "--rho-label=99", [(4, 1, [7]), (5.5, 5, [2])]),
    ],
)
@pytest.mark.parametrize("compact", ["true", "false"])
def test_composition_rewrites_words_and_adds_costs(run, graph, option, paths, compact):
    result = run(f"lattice-compose --write-compact={compact} {option} ark:a g", a=A, g=graph)
    assert [path[:3] for path in result.paths] == paths
    assert all(len(path[3]) == 3 for path in result.paths)


@pytest.mark.parametrize(
    ("line", "cause"),
    [
        ("lattice-compose ark:a g", "key u: no path is left"),
        ("lattice-compose --compose-with-fst=TRUE ark:a ark:none", "key u: it is not in ark:none"),
        ("lattice-compose --compose-with-fst=false ark:a g", "needs a table of lattices"),
        ("lattice-compose --compose-with-fst=maybe ark:a g", "takes auto, true or false"),
        ("lattice-compose --phi-label=0 ark:a g", "must be positive"),
        ("lattice-compose --phi-label=8 --rho-label=9 ark:a g", "exclude each other"),
        ("lattice-compose --rho-label=2 ark:a g", "word 2, which is the rho label"),
        *(
            (f"lattice-combine --lat-weights={weights} ark:a ark:a", "needs 2 numbers")
            for weights in ("1", "1:1:1", "1:-1", "0:0", "1:x", "1:nan", "1:inf")
        ),
    ],
)
def test_what_cannot_be_combined_is_named(run, line, cause):
    assert cause in run(line, status=1, a=A, g="0 1 8 8\n1\n", none="").log


def test_wrong_frames_are_boosted(run, sample):
    """Transition-ids 1 and 2 are silence's; 3 and 5 are of two other phones."""
    lattice = "u \n0 1 1 0,0,3_3\n0 1 2 0,0,5_3\n0 1 3 0,0,2_1\n1 0,0,5\n\n"
    line = f"lattice-boost-ali --b=2 --silence-phones=1 {{}} {sample}/0.trans_mdl ark:a ark:ali"
    for option, silence in (("", -2), ("--max-silence=0.25", -3)):
        paths = run(line.format(option), a=lattice, ali="u 3 3 3\n").paths
        assert {words[0]: cost for cost, _, words, _ in paths} == {1: -2, 2: -4, 3: silence}
    for alignment, cause in (
        ("u 3 3", "3 frames, but its alignment has 2"),
        ("u 3 3 9999", "its alignment: transition-id 9999"),
        ("v 3", "no alignment"),
    ):
        assert cause in run(line.format(""), status=1, ali=alignment + "\n").log
    assert len(run(line.format("--b=0")).paths) == 3
