"""Error rates and alignments, and the searches of a lattice against the commands."""

import math
import random

import numpy as np
import pytest
from numpy.testing import assert_allclose

import chainlat as cl
from support import timing


def test_a_corpus_may_be_strings_tokens_or_keyed():
    references, hypotheses = ["a b c d", "e f", "g"], ["a x c\td  y", "e f\r\n", ""]
    wanted = cl.ErrorRate(1, 1, 1, length=7, sentences=3, wrong_sentences=2)
    assert cl.word_error_rate(references, hypotheses) == wanted
    assert cl.word_error_rate(map(str.split, references), hypotheses) == wanted
    keyed = dict(enumerate(references)), {1: hypotheses[1], 0: hypotheses[0]}
    assert cl.word_error_rate(*keyed) == wanted
    assert sum(map(cl.word_error_rate, references, hypotheses), cl.ErrorRate()) == wanted
    assert (wanted.rate, str(wanted)) == (3 / 7, "%WER 42.86 [ 3 / 7, 1 ins, 1 del, 1 sub ]")


def test_arrays_and_tensors_are_compared_by_value():
    torch = pytest.importorskip("torch")
    for hypothesis in (torch.tensor([1, 5, 3]), list(torch.tensor([1, 5, 3])), (1, 5, 3)):
        assert cl.word_error_rate([np.array([1, 2, 3])], [hypothesis]).errors == 1


def test_characters_are_code_points_and_spaces_count_on_request():
    errors = cl.character_error_rate(["今日は晴れ"], [["今日", "は", "雨"]])
    assert str(errors) == "%CER 40.00 [ 2 / 5, 0 ins, 1 del, 1 sub ]"
    assert cl.character_error_rate("ab c", " a  bc").errors == 0
    spaced = cl.character_error_rate("ab c", " a  bc", spaces=True)
    assert (spaced.errors, spaced.length) == (2, 4)
    with pytest.raises(ValueError, match="cannot be added"):
        spaced + cl.word_error_rate("a", "a")


def test_nothing_to_score_is_not_a_good_result():
    assert math.isnan(cl.word_error_rate([], []).rate)
    assert cl.word_error_rate("", "a").rate == math.inf
    assert cl.edit_alignment("", "") == []


@pytest.mark.parametrize(
    ("references", "hypotheses", "error", "cause"),
    [
        (["a", "b"], ["a"], ValueError, "2 references and 1 hypotheses"),
        ({"u": "a"}, {"v": "a"}, ValueError, "'v' has no reference"),
        ("a", ["a"], TypeError, "two strings"),
        (["a"], {"a": "a"}, TypeError, "two strings"),
    ],
)
def test_corpora_that_do_not_match_are_refused(references, hypotheses, error, cause):
    with pytest.raises(error, match=cause):
        cl.word_error_rate(references, hypotheses)


def test_an_alignment_pairs_the_tokens():
    assert cl.edit_alignment("the cat sat on it", "oh the hat sat it") == [
        ("insertion", None, "oh"),
        ("correct", "the", "the"),
        ("substitution", "cat", "hat"),
        ("correct", "sat", "sat"),
        ("deletion", "on", None),
        ("correct", "it", "it"),
    ]


def test_the_counts_are_those_of_compute_wer(chainlat, tmp_path):
    draw = random.Random(0)
    sides = [{f"u{i}": draw.choices("abc", k=draw.randrange(9)) for i in range(300)} for _ in "rh"]
    for name, side in zip("rh", sides, strict=True):
        (tmp_path / name).write_text("".join(f"{k} {' '.join(w)}\n" for k, w in side.items()))
    lines = chainlat("compute-wer", "ark:r", "ark:h", cwd=tmp_path).text.splitlines()
    errors = cl.word_error_rate(*sides)
    assert str(errors) == lines[0]
    assert f"[ {errors.wrong_sentences} / 300 ]" in lines[1]


def test_an_hour_of_characters_aligns():
    """Each edit is far from the others and uses a new letter, so the alignment is known."""
    reference = [i % 997 for i in range(55_000)]
    hypothesis = [-1 if i % 20 == 5 else x for i, x in enumerate(reference) if i % 20 != 15]
    kinds = [edit.kind for edit in cl.edit_alignment(reference, hypothesis)]
    special = {5: "substitution", 15: "deletion"}
    assert kinds == [special.get(i % 20, "correct") for i in range(len(reference))]


@pytest.fixture(scope="module")
def lattices(sample):
    table = cl.read_table(f"ark:{sample}/lat.ark", cl.LATTICE)
    return {key: lattice.scaled(acoustic_scale=0.1) for key, lattice in table}


@pytest.fixture(scope="module")
def archive(lattices, tmp_path_factory):
    specifier = f"ark:{tmp_path_factory.mktemp('scaled')}/lat.ark"
    cl.write_table(specifier, cl.LATTICE, lattices.items())
    return specifier


@pytest.mark.parametrize(
    ("line", "reduce"),
    [
        ("lattice-prune --beam=3", lambda x: x.pruned(3)),
        ("lattice-determinize-pruned --beam=3", lambda x: x.determinized(3)),
        ("lattice-determinize-pruned --minimize", lambda x: x.determinized(minimize=True)),
    ],
)
def test_smaller_lattices_are_those_of_the_commands(
    chainlat, lattices, archive, tmp_path, line, reduce
):
    reduced = {key: reduce(lattice) for key, lattice in lattices.items()}
    chainlat(*line.split(), archive, f"ark:{tmp_path}/wanted")
    for key, wanted in cl.read_table(f"ark:{tmp_path}/wanted", cl.LATTICE):
        assert repr(reduced[key]) == repr(wanted)
        np.testing.assert_equal(reduced[key].nbest(100), wanted.nbest(100))
    assert sum(x.num_arcs for x in reduced.values()) < sum(x.num_arcs for x in lattices.values())


def test_a_narrowed_beam_warns_and_a_bad_one_is_refused(lattices):
    lattice = max(lattices.values(), key=lambda x: x.num_arcs)
    with pytest.warns(RuntimeWarning, match="narrowed the beam from 10 to"):
        narrow = lattice.determinized(max_bytes=1)
    assert narrow.best_path().words.tolist() == lattice.best_path().words.tolist()
    for method in (lattice.pruned, lattice.determinized):
        for beam in (-1, math.nan):
            with pytest.raises(cl.InvalidError, match="beam"):
                method(beam)


def test_mbr_is_that_of_the_command(chainlat, lattices, archive, tmp_path):
    names = ("words", "risks", "bins")
    chainlat("lattice-mbr-decode", archive, *(f"ark,t:{name}" for name in names), cwd=tmp_path)
    words, risks, bins = ((tmp_path / name).read_text() for name in names)
    for key, lattice in lattices.items():
        result, network = lattice.mbr(), timing.posteriors(bins)[key]
        assert result.words.tolist() == list(map(int, timing.rows(words)[key]))
        assert result.risk == pytest.approx(float(timing.rows(risks)[key][0]), rel=1e-5)
        assert result.bins == [pytest.approx(each, rel=1e-5) for each in network]
        best = [next(iter(each.items())) for each in network]
        assert_allclose(result.confidences, [p for word, p in best if word], rtol=1e-5)


def test_the_oracle_is_that_of_the_command(chainlat, lattices, archive, sample):
    ids = timing.reference_ids(timing.sample_system(sample))
    args = ("--wildcard-symbols=3", archive, "ark:-", "ark:/dev/null", "ark,t:-")
    distances = timing.rows(chainlat("lattice-oracle", *args, stdin=ids).text)
    for key, reference in timing.rows(ids.decode()).items():
        words, errors = lattices[key].oracle(list(map(int, reference)), ignore=[3])
        assert errors.errors == int(distances[key][0])
        assert errors.length == len(reference) - reference.count("3")
        assert 3 not in words


def test_an_oracle_with_an_unknown_word_or_no_words():
    lattice = cl.Lattice([0, 0, 1], [1, 1, 2], [1, 2, 0], [0, 9, 0], [0] * 3, final_costs={2: 0})
    words, errors = lattice.oracle([2, -1])
    assert (words.tolist(), errors.deletions, errors.errors) == ([2], 1, 1)
    assert lattice.oracle([], ignore=[1]).words.size == 0
    assert cl.Lattice([], [], [], [], [], final_costs={0: 0}).mbr().bins == [{0: 1}]
