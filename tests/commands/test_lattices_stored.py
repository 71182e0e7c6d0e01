"""Each lattice and scoring command against Kaldi's stored results, so with no need of Kaldi."""

import re

import pytest

from support import lattice_cases, timing
from support.lattice_cases import CASES


@pytest.fixture(scope="module")
def run(chainlat, tmp_path_factory):
    folder = tmp_path_factory.mktemp("cases")
    lattice_cases.prepare(folder, chainlat.folder)
    return lambda line: lattice_cases.run(line, folder, chainlat.folder)


@pytest.fixture(scope="module")
def stored():
    return lattice_cases.stored_results()


@pytest.mark.parametrize("line", CASES)
def test_the_result_is_kaldis(chainlat, run, stored, line):
    ours, theirs = run(line), stored[line]
    assert theirs.strip()
    if CASES[line] == "identical":
        assert ours == theirs
    elif CASES[line] == "rounded":
        fields = (re.split(r"[\s,]+", text) for text in (ours, theirs))
        timing.assert_same_fields(*fields, relative=2e-5, absolute=2e-5)
    else:
        timing.assert_equivalent(chainlat, ours.encode(), theirs.encode(), 0.1)


@pytest.mark.parametrize("command", ["lattice-push", "lattice-align-words-lexicon"])
def test_frames_lie_on_the_arcs_that_kaldi_gives_them(run, stored, command):
    [line] = [line for line in CASES if line.startswith(command)]
    assert timing.timed_arcs(run(line)) == timing.timed_arcs(stored[line])


def test_score_has_the_errors_of_kaldis_best_paths(chainlat, sample, stored):
    files = (sample / name for name in ("lat.ark", "words.txt", "text"))
    table = chainlat("score", "--min-lmwt=10", "--max-lmwt=10", "--word-ins-penalty=0", *files)
    assert table.text.endswith(stored["compute-wer --text ark:references ark:best"])


def test_the_stored_results_are_current(kaldi, stored, tmp_path):
    assert lattice_cases.run_all(tmp_path, kaldi.folder) == stored
