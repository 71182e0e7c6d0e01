"""latgen-faster-mapped, by itself and beside Kaldi's."""

import numpy as np
import pytest

from support.ctc_outputs import text_archive

LATGEN = "latgen-faster-mapped"
# Word 1 or word 2, and then a loop.
GRAPH = "0 1 1 1 0.5\n0 1 3 2 0.25\n1 2 0 0 1\n2 2 2 0 0\n2 0.125\n"


def table(text):
    return {key: rest for key, *rest in map(str.split, text.splitlines())}


@pytest.fixture
def run(chainlat, sample, tmp_path):
    lines = chainlat("nnet3-chain-copy-egs", f"ark:{sample}/egs.ark", "ark,t:-").text
    num_pdfs = int(lines.partition("<LabelDim>")[2].split()[0])
    outputs = {"three": np.full((3, num_pdfs), -2.0), "none": [], "narrow": np.zeros((2, 3))}
    (tmp_path / "outputs").write_text(text_archive(outputs))
    (tmp_path / "graph").write_text(GRAPH)
    model = sample / "0.trans_mdl"

    def latgen(options, graph="graph", **how):
        files = (model, graph, "ark:outputs", "ark,t:lat", "ark,t:-", "ark,t:ali")
        return chainlat(LATGEN, *options.split(), *files, cwd=tmp_path, **how)

    return latgen


def test_words_alignments_and_unscaled_costs(run, chainlat, tmp_path):
    (tmp_path / "words").write_text("<eps> 0\nONE 1\nTWO 2\n")
    result = run("--acoustic-scale=0.5 --word-symbol-table=words")
    assert table(result.text) == {"three": ["2"]}
    assert "three TWO \n" in result.log
    assert table((tmp_path / "ali").read_text()) == {"three": ["3", "2", "2"]}
    assert "key none: it has no frames" in result.log
    assert "have 3 columns" in result.log
    assert "Done 1 utterances, failed for 2" in result.log
    chainlat("lattice-to-nbest", "--n=5", "ark:lat", "ark:nbest", cwd=tmp_path)
    files = ("ark:nbest", "ark:/dev/null", "ark:/dev/null", "ark,t:-", "ark,t:acoustic")
    graph_costs = table(chainlat("nbest-to-linear", *files, cwd=tmp_path).text)
    assert graph_costs == {"three-1": ["1.375"], "three-2": ["1.625"]}
    assert table((tmp_path / "acoustic").read_text()) == {"three-1": ["6"], "three-2": ["6"]}


def test_no_final_state_needs_allow_partial(run, tmp_path):
    (tmp_path / "graph").write_text(GRAPH.replace("2 0.125", "0"))
    assert "no final state was reached; see --allow-partial" in run("", status=1).log
    result = run("--allow-partial")
    assert table(result.text) == {"three": ["2"]}
    assert "best partial result" in result.log


def test_a_graph_for_each_utterance(run, tmp_path):
    (tmp_path / "graphs").write_text(f"absent\n{GRAPH}\nthree\n{GRAPH.replace('0.25', '3')}\n")
    result = run("--num-threads=2", graph="ark:graphs")
    assert table(result.text) == {"three": ["1"]}
    assert "key absent: there are no log" in result.log


@pytest.mark.parametrize(
    ("graph", "message"),
    [("0 1 99999 0\n1\n", "99999"), ("0 1 0 0\n1 0 0 0\n1\n", "cycle of arcs that take no frame")],
)
def test_unfit_graphs_are_named(run, tmp_path, graph, message):
    (tmp_path / "graph").write_text(graph)
    log = run("", status=1).log
    assert message in log
    assert "graph" in log


def nbest_lists(chainlat, lattices, scale):
    source = f"ark:lattice-determinize-pruned {scale} ark:{lattices} ark:- |"
    nbest = chainlat("lattice-to-nbest", "--n=5", scale, source, "ark:-").stdout
    return table(chainlat("nbest-to-linear", "ark:-", "ark:/dev/null", "ark,t:-", stdin=nbest).text)


@pytest.mark.parametrize(
    ("scale", "options"),
    [
        (1, "--beam=15 --lattice-beam=8 --max-active=7000"),
        (0.5, "--beam=6 --lattice-beam=4 --max-active=300 --determinize-lattice=false"),
    ],
)
def test_an4_has_kaldis_best_paths_and_lists(chainlat, kaldi, shared, tmp_path, scale, options):
    an4, scale = shared / "an4", f"--acoustic-scale={scale}"
    inputs = (
        an4 / "model/final.mdl",
        an4 / "model/HCLG.fst",
        f"ark:{an4}/outputs/test_loglikes.ark",
    )
    for name, programs in (("ours", chainlat), ("theirs", kaldi)):
        outputs = (f"ark:{name}.lat", f"ark,t:{name}.words", f"ark,t:{name}.ali")
        programs(
            LATGEN, scale, "--allow-partial", *options.split(), *inputs, *outputs, cwd=tmp_path
        )
    for kind in ("words", "ali"):
        assert (tmp_path / f"ours.{kind}").read_text() == (tmp_path / f"theirs.{kind}").read_text()
    ours, theirs = (nbest_lists(chainlat, tmp_path / f"{n}.lat", scale) for n in ("ours", "theirs"))
    assert sum(ours.get(key) == words for key, words in theirs.items()) >= 0.95 * len(theirs)
    kaldi("lattice-copy", "ark:ours.lat", "ark:/dev/null", cwd=tmp_path)
