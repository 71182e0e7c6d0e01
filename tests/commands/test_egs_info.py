"""egs-info."""

import json

import pytest

from support import egs


def info(chainlat, data, *options, status=0):
    result = chainlat("egs-info", "--json", *options, "ark:-", stdin=data, status=status)
    return json.loads(result.text), result.log


def merged(chainlat, data):
    merge = "nnet3-chain-merge-egs", "--minibatch-size=1:4", "ark:-", "ark:-"
    return chainlat(*merge, stdin=data).stdout


@pytest.mark.parametrize("kind", ["constrained", "unconstrained", "end-to-end", "discriminative"])
def test_summary(chainlat, kind):
    data = egs.archive(2, kind=kind, frames=5, rich=True) + egs.archive(3, kind=kind, weight=0.5)
    summary, _ = info(chainlat, data)
    assert (summary["examples"], summary["sequences"], summary["output_frames"]) == (5, 5, 19)
    assert list(summary["sequences_by_length"].items()) == [("3", 3), ("5", 2)]
    inputs, output = summary["inputs"], summary["outputs"]["output"]
    assert inputs["input"]["rows"] == {"min": 11, "mean": 13.4, "max": 17}
    assert inputs["input"]["left_context"]["max"] == inputs["input"]["right_context"]["max"] == 2
    assert inputs["ivector"]["dim"]["max"] == 3
    assert inputs["aux"]["storage"] == "sparse"
    assert output["kind"] == kind
    assert output["weight"] == {"min": 0.5, "mean": 0.7, "max": 1}
    assert output["frame_subsampling"]["max"] == 3
    assert summary["outputs"]["other"]["examples_with_deriv_weights"] == 2


def test_a_minibatch_is_counted_by_its_sequences(chainlat):
    summary, _ = info(chainlat, merged(chainlat, egs.archive(6, kind="end-to-end")))
    assert (summary["examples"], summary["sequences"]) == (2, 6)
    assert summary["outputs"]["output"]["arcs_per_sequence"] == {"min": 4, "mean": 4, "max": 4}


def test_bytes_add_up_to_the_archive(chainlat, sample):
    data = (sample / "egs.ark").read_bytes()
    sizes = info(chainlat, data)[0]["bytes"]
    assert sizes.pop("total") == len(data) == sum(sizes.values())
    assert 0 < sizes["other"] < 0.05 * len(data)


def test_text_form(chainlat):
    text = chainlat("egs-info", "ark:-", stdin=egs.archive(1) + egs.archive(1, frames=4)).text
    assert text.startswith("examples: 2\n")
    assert "inputs:\n  input:\n    dim: 2\n    rows: 11 to 14, mean 12.5\n" in text


def test_names_are_escaped_in_json(chainlat):
    summary, _ = info(chainlat, egs.archive(1).replace(b"> input", '> "é\\'.encode()))
    assert list(summary["inputs"]) == ['"é\\']


def test_examples_fit_their_own_graph(chainlat, sample):
    data = (sample / "egs.ark").read_bytes()
    for archive in (data, merged(chainlat, data)):
        summary, _ = info(chainlat, archive, f"--den-fst={sample}/den.fst")
        assert summary["den_fst"]["examples_that_fit"] == summary["examples"]


def test_pdfs_numbered_by_another_tree_do_not_fit(chainlat, sample):
    text = chainlat("nnet3-chain-copy-egs", f"ark:{sample}/egs.ark", "ark,t:-").text
    dim = int(text.split("<LabelDim> ")[1].split()[0])

    def renumber(line):
        fields = line.split("\t")
        if len(fields) >= 4:
            fields[2] = fields[3] = str(int(fields[2]) % dim + 1)
        return "\t".join(fields)

    data = "\n".join(map(renumber, text.split("\n"))).encode()
    summary, log = info(chainlat, data, f"--den-fst={sample}/den.fst", status=1)
    assert summary["den_fst"]["examples_that_fit"] == 0
    assert f"of {egs.keys(text)[0]} does not fit" in log


def test_too_few_pdfs_do_not_fit(chainlat, sample):
    _, log = info(chainlat, egs.archive(1), f"--den-fst={sample}/den.fst", status=1)
    assert "has 6 pdfs, but the graph needs at least" in log


@pytest.mark.parametrize(
    ("archive", "graph", "status"),
    [
        ("an4/egs/constrained_unnormalized.ark", "an4/model/den.fst", 0),
        ("an4/egs/unconstrained.ark", "an4/model/den.fst", 0),
        ("an4/egs/e2e.ark", "an4/model/e2e/den.fst", 0),
        ("workloads/biphone/cegs.ark", "workloads/biphone/den.fst", 0),
        ("workloads/biphone/cegs.ark", "workloads/triphone/den.fst", 1),
        ("workloads/triphone/cegs.ark", "workloads/biphone/den.fst", 1),
    ],
)
def test_real_archives_against_graphs(chainlat, shared, archive, graph, status):
    data = (shared / archive).read_bytes()
    summary, _ = info(chainlat, data, f"--den-fst={shared / graph}", status=status)
    assert summary["den_fst"]["examples_that_do_not"] == status * summary["examples"]


def test_json_is_valid_for_names_that_are_not_utf8(chainlat):
    text = egs.example("a").encode().replace(b"<NnetIo> input", b"<NnetIo> caf\xe9")
    summary = json.loads(chainlat("egs-info", "--json", "ark:-", stdin=text).stdout.decode())
    assert [name.encode(errors="surrogateescape") for name in summary["inputs"]] == [b"caf\xe9"]
