"""align-compiled-mapped, on graphs small enough to enumerate, and beside Kaldi's."""

import numpy as np
import pytest

import chainlat as package
from support.spoken import archive


@pytest.fixture
def align(chainlat, sample, tmp_path):
    """Aligns outputs that favour nothing. Transition-ids 1 and 2 are one state's loop and exit."""
    pdfs = package.TransitionModel(sample / "0.trans_mdl").num_pdfs

    def run(graphs, frames, *flags, status=0):
        (tmp_path / "graphs").write_text("".join(f"{k}\n{text}\n" for k, text in graphs.items()))
        outputs = {key: np.full((count, pdfs), -2.0) for key, count in frames.items()}
        (tmp_path / "outputs").write_bytes(archive(outputs))
        files = sample / "0.trans_mdl", "ark:graphs", "ark:outputs", "ark,t:-", "ark,t:scores"
        return chainlat("align-compiled-mapped", *flags, *files, cwd=tmp_path, status=status)

    return run


def test_the_cheapest_path_is_found_through_epsilons(align, tmp_path):
    graph = "0 1 0 0 1\n1 0 0 0 1\n1 2 2 0\n0 2 4 0 3\n2 2 1 0\n2 3 0 0 0.5\n3 0.25\n"
    flags = "--acoustic-scale=0.5", "--self-loop-scale=2"
    assert align({"a": graph}, {"a": 3}, *flags).text.split() == ["a", "2", "1", "1"]
    score = float((tmp_path / "scores").read_text().split()[1])
    assert score == pytest.approx(-3 - 1.75 - 3 * 2 * np.log(2))


def test_a_bad_utterance_fails_alone(align):
    line = "0 1 2 0\n1 2 2 0\n2\n"
    graphs = {"good": line, "short": line, "none": line, "empty": "", "label": "0 1 99999 0\n1\n"}
    graphs["cycle"] = "0 1 0 0 -1\n1 0 0 0\n1 2 2 0\n2\n"
    frames = dict.fromkeys([*graphs, "absent"], 1) | {"good": 2, "none": 0}
    result = align(graphs, frames)
    assert result.text.split() == ["good", "2", "2"]
    for message in [
        "key short: no path of 1 frames",
        "key none: it has no frames",
        "key empty: its graph is empty",
        "99999",
        "key cycle: the graph has a cycle of epsilons with a negative cost",
        "key absent: it has no graph in ark:graphs",
        "Done 1, errors on 6",
    ]:
        assert message in result.log
    assert "0 or wider" in align(graphs, frames, "--retry-beam=5", status=1).log


@pytest.fixture(scope="module")
def an4_graphs(kaldi, shared, tmp_path_factory):
    """The test set's graphs; every third lacks its last two words, so that narrow beams fail."""
    an4, path = shared / "an4", tmp_path_factory.mktemp("an4") / "graphs"
    ids = dict(map(str.split, (an4 / "lang" / "words.txt").read_text().splitlines()))
    lines = map(str.split, (an4 / "corpus" / "test" / "text").read_text().splitlines())
    text = "".join(
        " ".join([key, *map(ids.get, words[: -2 if i % 3 == 0 else None])]) + "\n"
        for i, (key, *words) in enumerate(lines)
    )
    inputs = an4 / "model" / "tree", an4 / "model" / "0.trans_mdl", an4 / "lang" / "L.fst"
    kaldi("compile-train-graphs", *inputs, "ark:-", f"ark:{path}", stdin=text.encode())
    return path


@pytest.mark.parametrize(
    "flags",
    [
        "",
        "--acoustic-scale=0.1 --self-loop-scale=0.1 --beam=10 --retry-beam=40",
        "--transition-scale=0.5 --beam=10 --retry-beam=40",
        "--careful --beam=10 --retry-beam=20",
    ],
)
def test_alignments_and_scores_are_kaldis(chainlat, kaldi, shared, an4_graphs, tmp_path, flags):
    an4, results = shared / "an4", []
    inputs = an4 / "model/final.mdl", f"ark:{an4_graphs}", f"ark:{an4}/outputs/test_loglikes.ark"
    for programs in (chainlat, kaldi):
        outputs = "ark,t:-", f"ark,t:{tmp_path}/scores"
        text = programs("align-compiled-mapped", *flags.split(), *inputs, *outputs).text
        results.append((text.splitlines(), np.loadtxt(tmp_path / "scores", usecols=1)))
    (ours, our_scores), (theirs, their_scores) = results
    assert [line.split()[0] for line in ours] == [line.split()[0] for line in theirs]
    # Kaldi also prunes within a frame, so a narrow beam can cost it a path that we find.
    same = np.array(ours) == np.array(theirs)
    assert same.sum() >= (110 if "careful" in flags else 130)
    np.testing.assert_allclose(our_scores[same], their_scores[same], rtol=1e-5, atol=1e-3)
    assert (our_scores[~same] > their_scores[~same]).all()
