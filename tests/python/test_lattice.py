"""Lattices, against a case worked out here and against the commands."""

import pickle
import shutil
from xml.etree import ElementTree

import numpy as np
import pytest
from numpy.testing import assert_allclose

import chainlat as cl


@pytest.fixture
def diamond():
    """Word 1 or 2, then 3. Its states are not in topological order, and one is a dead end."""
    return cl.Lattice(
        sources=[2, 2, 1, 2],
        destinations=[1, 1, 0, 3],
        words=[1, 2, 3, 4],
        graph_costs=[1, 0, 0.5, 0],
        acoustic_costs=[0, 2, 0.25, 0],
        alignments=[[5, 6], [5, 7], [8], [9]],
        final_costs={0: 0.5},
        start=2,
    )


@pytest.fixture(scope="module")
def lattices(sample):
    return dict(cl.read_table(f"ark:{sample}/lat.ark", cl.LATTICE))


def test_paths_come_best_first(diamond):
    paths = [(p.words.tolist(), p.alignment.tolist(), *p[2:]) for p in diamond.nbest(5)]
    assert paths == [([1, 3], [5, 6, 8], 2, 0.25), ([2, 3], [5, 7, 8], 1, 2.25)]
    assert diamond.scaled(lm_scale=3).best_path().words.tolist() == [2, 3]
    assert diamond.scaled(acoustic_scale=2, word_penalty=1).best_path()[2:] == (4, 0.5)
    assert [diamond.arc_alignment(arc).tolist() for arc in (0, -1)] == [[8], [9]]


def test_posteriors(diamond):
    first = 1 / (1 + np.exp(-1))
    assert diamond.log_likelihood() == pytest.approx(np.logaddexp(-2.25, -3.25))
    assert diamond.words.tolist() == [3, 1, 2, 4]
    assert_allclose(diamond.arc_posteriors(), [1, first, 1 - first, 0])
    frames, ids, probabilities = diamond.frame_posteriors()
    assert (frames.tolist(), ids.tolist()) == ([0, 1, 1, 2], [5, 6, 7, 8])
    assert_allclose(probabilities, [1, first, 1 - first, 1], rtol=1e-6)


def test_a_lattice_without_a_path_says_so():
    lattice = cl.Lattice([0], [1], [1], [0], [0], final_costs={})
    assert lattice.nbest(3) == []
    for method in (lattice.best_path, lattice.arc_posteriors, lattice.frame_posteriors):
        with pytest.raises(cl.InvalidError):
            method()


@pytest.mark.parametrize("arc", ["0 1 1 nan,0,1", "2 1 1 0,nan,1", "0 2 1 -inf,0,1"])
def test_a_bad_cost_is_refused_even_where_no_path_goes(tmp_path, arc):
    (tmp_path / "lattice").write_text(f"a\n0 1 2 1,0,2\n{arc}\n1\n\n")
    [(_, lattice)] = cl.read_table(f"ark:{tmp_path}/lattice", cl.LATTICE)
    methods = (lattice.best_path, lattice.arc_posteriors, lattice.frame_posteriors)
    for method in (*methods, lambda: lattice.timed_words(None, None), lattice.draw().dot):
        with pytest.raises(cl.InvalidError, match=r"an arc of state \d has (a NaN|an infinite)"):
            method()


def test_best_paths_have_kaldis_errors(lattices, sample):
    words = cl.SymbolTable(sample / "words.txt")
    references = {key: rest for key, *rest in map(str.split, (sample / "text").open())}
    extra_words = 0
    for key, lattice in lattices.items():
        best = lattice.scaled(lm_scale=10).best_path().words
        assert words.ids(words.names(best)) == best.tolist()
        extra_words += len(best) - len(references[key])
    assert extra_words == 1  # One insertion, no deletion.
    with pytest.raises(KeyError):
        words.names([999])


def test_both_forms_of_a_lattice_agree(lattices, sample, chainlat, tmp_path):
    chainlat("lattice-copy", "--write-compact=false", f"ark:{sample}/lat.ark", f"ark:{tmp_path}/x")
    model = cl.TransitionModel(sample / "0.trans_mdl")
    for key, expanded in cl.read_table(f"ark:{tmp_path}/x", cl.LATTICE):
        assert (expanded.compact, lattices[key].compact) == (False, True)
        both = [each.scaled(acoustic_scale=0.01) for each in (expanded, lattices[key])]
        for one, other in zip(*(each.best_path() for each in both), strict=True):
            assert_allclose(one, other, rtol=1e-5)
        by_pdf = [each.frame_posteriors(model) for each in both]
        for one, other in zip(*by_pdf, strict=True):
            assert_allclose(one, other, atol=1e-4)
        assert_allclose(np.bincount(by_pdf[0].frames, by_pdf[0].probabilities), 1, rtol=1e-5)


def test_pdf_posteriors_are_kaldis(lattices, sample, kaldi):
    posteriors = f"ark:lattice-to-post --acoustic-scale=0.01 ark:{sample}/lat.ark ark:- |"
    text = kaldi("post-to-pdf-post", sample / "0.trans_mdl", posteriors, "ark,t:-").text
    model = cl.TransitionModel(sample / "0.trans_mdl")
    for line in text.splitlines():
        key, *frames = line.replace("]", "").split("[")
        expected, got = np.zeros((2, len(frames), 72))
        for row, frame in zip(expected, frames, strict=True):
            pairs = np.array(frame.split(), float).reshape(-1, 2)
            row[pairs[:, 0].astype(int)] = pairs[:, 1]
        ours = lattices[key.strip()].scaled(acoustic_scale=0.01).frame_posteriors(model)
        got[ours.frames, ours.ids] = ours.probabilities
        assert_allclose(got, expected, atol=1e-4)


@pytest.mark.parametrize("minimum_risk", [True, False])
def test_ctm_is_that_of_the_commands(lattices, sample, chainlat, minimum_risk):
    files = (sample / "word_boundary.int", sample / "0.trans_mdl")
    aligned = chainlat("lattice-align-words", *files, f"ark:{sample}/lat.ark", "ark:-").stdout
    options = ("--acoustic-scale=0.1", "--frame-shift=0.03", f"--decode-mbr={minimum_risk}".lower())
    expected = chainlat("lattice-to-ctm-conf", *options, "ark:-", "-", stdin=aligned).text
    aligners = (cl.TransitionModel(files[1]), cl.WordBoundaries(files[0]))
    lines = ""
    for key, lattice in lattices.items():
        timed = lattice.scaled(acoustic_scale=0.1).timed_words(*aligners, minimum_risk=minimum_risk)
        lines += cl.format_ctm(key, timed)
    assert lines == expected
    words = cl.SymbolTable(sample / "words.txt")
    assert cl.format_ctm("a", timed, words).split()[4] == words.names([timed[0].word])[0]
    with pytest.raises(TypeError, match="TransitionModel"):
        lattice.timed_words(*reversed(aligners))


def test_a_lattice_draws_itself(lattices, sample):
    lattice = next(iter(lattices.values()))
    words = cl.SymbolTable(sample / "words.txt")
    [word] = words.names(lattice.best_path().words[:1])
    assert word in lattice.draw(words).dot()
    if shutil.which("dot") is None:
        pytest.skip("Graphviz is not installed")
    assert ElementTree.fromstring(lattice._repr_svg_()).tag.endswith("svg")
    assert word in lattice.draw(words)._repr_svg_()


def test_a_notebook_without_graphviz_is_told_why(diamond, monkeypatch, caplog):
    monkeypatch.setenv("PATH", "/nonexistent")
    assert diamond._repr_svg_() is None
    assert "Graphviz" in caplog.text


def test_file_names_stand_for_their_objects(lattices, sample):
    lattice = next(iter(lattices.values()))
    model, boundaries, words = (
        sample / n for n in ("0.trans_mdl", "word_boundary.int", "words.txt")
    )
    timed = lattice.timed_words(cl.TransitionModel(model), cl.WordBoundaries(boundaries))
    assert lattice.timed_words(model, str(boundaries)) == timed
    assert cl.format_ctm("a", timed, words) == cl.format_ctm("a", timed, cl.SymbolTable(words))
    assert lattice.draw(words).dot() == lattice.draw(cl.SymbolTable(words)).dot()
    by_pdf = lattice.frame_posteriors(cl.TransitionModel(model))
    assert_allclose(lattice.frame_posteriors(model), by_pdf)


def test_a_lattice_is_rebuilt_whole_from_its_arrays(lattices):
    with_final_frames = 0
    for lattice in lattices.values():
        endings = [lattice.final_alignment(state) for state in range(lattice.num_states)]
        rebuilt = cl.Lattice(
            lattice.sources,
            lattice.destinations,
            lattice.words,
            lattice.graph_costs,
            lattice.acoustic_costs,
            start=lattice.start,
            alignments=[lattice.arc_alignment(arc) for arc in range(lattice.num_arcs)],
            final_costs=lattice.final_graph_costs,
            final_acoustic_costs=lattice.final_acoustic_costs,
            final_alignments=endings,
        )
        assert pickle.dumps(rebuilt) == pickle.dumps(lattice)
        with_final_frames += any(map(len, endings))
    assert with_final_frames > 0


def test_final_weights_may_be_given_by_state():
    def build(**finals):
        return cl.Lattice([0], [1], [5], [1], [2], final_costs={1: 0.5}, **finals)

    path = build(final_acoustic_costs={1: 3}, final_alignments={1: [7, 8]}).best_path()
    assert (path.alignment.tolist(), *path[2:]) == ([7, 8], 1.5, 5)
    for finals, cause in (
        ({"final_alignments": {0: [7]}}, "state 0 has .* no final cost"),
        ({"final_acoustic_costs": [3, 0]}, "state 0 has .* no final cost"),
        ({"final_acoustic_costs": {2: 1}}, "names state 2, but there are 2"),
        ({"final_acoustic_costs": [1]}, "need 2 final acoustic costs"),
        ({"final_alignments": [[7]]}, "2 states have 1 alignments"),
    ):
        with pytest.raises(ValueError, match=cause):
            build(**finals)
