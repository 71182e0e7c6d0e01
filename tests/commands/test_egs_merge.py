"""The merge-egs commands."""

import re

import pytest

from support import egs
from support.acceptors import GRAPH

KINDS = ["constrained", "unconstrained", "end-to-end", "discriminative"]


def merge(programs, data, *options, kind="constrained", to="ark,t:-", status=0):
    return programs(egs.command(kind, "merge"), *options, "ark:-", to, stdin=data, status=status)


def as_text(programs, data, kind="constrained"):
    return programs(egs.command(kind, "copy"), "ark:-", "ark,t:-", stdin=data).text


@pytest.fixture(scope="module")
def stored(sample):
    """What Kaldi makes of egs.archive(6, kind=KIND, rich=True) at --minibatch-size=4,2."""
    return lambda kind: (sample.parent.parent / "tests/data/egs" / f"{kind}.txt").read_text()


@pytest.mark.parametrize("kind", KINDS)
def test_text_is_that_stored_from_kaldi(chainlat, stored, kind):
    data = egs.archive(6, kind=kind, rich=True)
    assert merge(chainlat, data, "--minibatch-size=4,2", kind=kind).text == stored(kind)


@pytest.mark.parametrize("kind", KINDS)
def test_stored_text_is_what_kaldi_writes(kaldi, stored, kind):
    data = egs.archive(6, kind=kind, rich=True)
    assert merge(kaldi, data, "--minibatch-size=4,2", kind=kind).text == stored(kind)


def test_binary_output_holds_what_text_output_does(chainlat, sample):
    data = (sample / "egs.ark").read_bytes()
    binary = merge(chainlat, data, "--minibatch-size=1:64", to="ark:-").stdout
    assert as_text(chainlat, binary) == merge(chainlat, data, "--minibatch-size=1:64").text


def test_scp_offsets_point_at_large_minibatches(chainlat, sample, tmp_path):
    data = (sample / "egs.ark").read_bytes() * 4
    merge(chainlat, data, "--minibatch-size=1:48", to=f"ark,scp:{tmp_path}/ark,{tmp_path}/scp")
    copied = chainlat("nnet3-chain-copy-egs", f"scp:{tmp_path}/scp", "ark:-").stdout
    assert copied == (tmp_path / "ark").read_bytes()


@pytest.mark.parametrize("kind", KINDS)
def test_merging_merged_examples_equals_merging_their_members(chainlat, kind):
    # Costs on initial epsilons would be added in another order, and so round differently.
    data = re.sub(rb"(?m)^(0 \d 0 0) \S+$", rb"\1", egs.archive(12, kind=kind, rich=True))
    data = merge(chainlat, data, "--minibatch-size=1", kind=kind, to="ark:-").stdout
    inner = merge(chainlat, data, "--minibatch-size=3", kind=kind, to="ark:-").stdout
    twice = merge(chainlat, inner, "--minibatch-size=4", kind=kind).text
    once = merge(chainlat, data, "--minibatch-size=12", kind=kind).text
    assert egs.bodies(twice) == egs.bodies(once)


@pytest.mark.parametrize(
    ("sizes", "expected", "dropped", "advice"),
    [
        ("4", [4, 4, 4], 6, "1:4"),
        ("8,2", [8, 2, 2, 2, 2], 2, "1:8"),
        ("1:5", [5, 5, 5, 1, 2], 0, None),
        ("4:6,100", [6, 5, 6], 1, "1:100"),
        ("10=8,1:2/20=5", [8, 5, 2, 1], 2, "10=1:8/20=1:5"),
        ("14=3/8=100/19=7", [3, 3, 3, 7], 2, "14=1:3/8=1:100/19=1:7"),
    ],
)
def test_minibatch_sizes(chainlat, sizes, expected, dropped, advice):
    """Eleven examples of 11 input frames, then seven of 17."""
    data = egs.archive(11, frames=3) + egs.archive(7, frames=5)
    result = merge(chainlat, data, f"--minibatch-size={sizes}")
    assert egs.keys(result.text) == [f"merged-{i}-{size}" for i, size in enumerate(expected)]
    assert (
        f"18 examples, of 13.33 frames on average, into {len(expected)} minibatches" in result.log
    )
    assert ("WARNING" in result.log) == (dropped > 0)
    if dropped:
        assert f"{dropped} of 18 examples" in result.log
        assert f"--minibatch-size={advice} would keep them" in result.log
        assert "WARNING" not in merge(chainlat, data, f"--minibatch-size={advice}").log


@pytest.mark.parametrize(
    "sizes", ["", "0", "-1", "8:4", "4,", "1:2:3", "a", "4/8", "9=4/8", "9=4/9=8", "9=", "1e3"]
)
def test_bad_minibatch_sizes_are_refused(chainlat, sizes):
    result = merge(chainlat, egs.archive(1), f"--minibatch-size={sizes}", status=1)
    assert f"--minibatch-size={sizes}: " in result.log


@pytest.mark.parametrize("count", [0, 3])
def test_writing_nothing_fails(chainlat, count):
    assert "no minibatches" in merge(chainlat, egs.archive(count), status=1).log


@pytest.mark.parametrize("kind", KINDS)
def test_unequal_weights_go_in_separate_minibatches(chainlat, kind):
    data = "".join(egs.example(f"e{i}", kind, weight=[1, 0.5][i % 2]) for i in range(4)).encode()
    text = merge(chainlat, data, "--minibatch-size=2", kind=kind).text
    assert re.findall(r"<Weight> (\S+) <NumSequences> 2", text) == ["1", "0.5"]


def test_kinds_of_supervision_go_in_separate_minibatches(chainlat):
    data = (egs.archive(1) + egs.archive(1, kind="end-to-end")) * 2
    text = merge(chainlat, data, "--minibatch-size=2").text
    assert re.findall(r"<End2End> (\S)", text) == ["F", "T"]


def test_missing_derivative_weights_count_as_ones(chainlat):
    first = re.sub(r"<DW2> \[.*\]", "", egs.example("a"))
    second = re.sub(r"<DW2> \[.*\]", "<DW> [ 0 0.5 0.25 ]", egs.example("b"))
    text = merge(chainlat, (first + second).encode(), "--minibatch-size=2").text
    assert "<DW2>  [ 1 0 1 0.5 1 0.25 ]" in text


def multilingual():
    suffixes = ["?lang=sw", "?x=1&lang=fi&y=2", "?slang=no", "?lang=sw", "?lang=fi", ""]
    return "".join(egs.example(f"e{i}{suffix}") for i, suffix in enumerate(suffixes)).encode()


def test_multilingual_keys(chainlat):
    text = merge(chainlat, multilingual(), "--minibatch-size=2", "--multilingual-eg").text
    assert egs.keys(text) == ["merged-0-2?lang=sw", "merged-1-2?lang=fi", "merged-2-2?lang="]
    assert re.findall(r"<NnetChainSup> (\S+)", text) == ["output-sw", "output-fi", "output-"]


def test_a_language_that_could_not_be_read_back_is_refused(chainlat):
    data = egs.example("?lang=" + "x" * 16_377).encode()
    assert "the language in the key" in merge(chainlat, data, "--multilingual-eg", status=1).log


def test_multilingual_keys_as_kaldi(chainlat, kaldi):
    arguments = multilingual(), "--minibatch-size=2", "--multilingual-eg"
    assert merge(chainlat, *arguments).text == merge(kaldi, *arguments).text


@pytest.mark.parametrize(
    ("kind", "old", "new", "message"),
    [
        ("constrained", "<LabelDim> 6", "<LabelDim> 7", "label dimension 7 with 6"),
        ("constrained", "<LabelDim> 6", "<LabelDim> 1", "label dimension is 1"),
        ("constrained", "<FramesPerSeq> 3", "<FramesPerSeq> 4", "claims 4 frames"),
        ("constrained", "<End2End> F \n", "<End2End> F \n0 0 1 1\n", "differ in length"),
        ("constrained", "<End2End> F \n", "<End2End> F \n0 1 1 2\n", "no acceptor"),
        ("constrained", "<DW2> [", "<DW2> [ 1", "4 derivative weights for 3 frames"),
        ("constrained", "<I1V> 11 <I1> 0 -2 0", "<I1V> 10", "10 indexes for 11 rows"),
        ("constrained", "<I1> 0 -2 0", "<I1> 1 -2 0", "sequences 0 to 1"),
        ("constrained", "<I1> 0 6 0 <Sup", "<I1> 0 7 0 <Sup", "evenly spaced"),
        ("constrained", "<NnetIo> input", "<NnetIo> \0input", "a name must be one word"),
        ("constrained", "<Weight> 1", "<Weight> nan", "not finite"),
        ("end-to-end", "<FramesPerSeq> 3", "<FramesPerSeq> 4", "of 3 frames"),
        ("discriminative", "<NumAli> [", "<NumAli> [ 1", "alignment has 4"),
        ("discriminative", "<DenLat> \n", "<DenLat> \n0 0,0\n", "a path of 0"),
        ("discriminative", "<DenLat> \n", "<DenLat> \n0 0 1 1 0,0\n", "cycl"),
        ("discriminative", "<DenLat> \n", "<DenLat> \n0 1 1 1 nan,0\n", "NaN"),
        ("discriminative", "<DenLat> \n", "<DenLat> \n0 1 1 1 0,-inf\n", "infinite"),
        ("discriminative", "<DenLat> \n", "<DenLat> \n40 41 1 1 0,0\n", "no complete path"),
    ],
)
def test_bad_example_is_named_and_earlier_minibatches_stay(chainlat, kind, old, new, message):
    bad = egs.example("culprit", kind)
    assert old in bad
    data = egs.archive(3, kind=kind) + bad.replace(old, new).encode()
    result = merge(chainlat, data, "--minibatch-size=2", kind=kind, to="ark:-", status=1)
    assert "culprit" in result.log
    assert message in result.log
    assert egs.keys(as_text(chainlat, result.stdout, kind)) == ["merged-0-2"]


def test_costs_that_overflow_where_members_meet_are_refused(chainlat):
    graph = "<End2End> F \n0 1 1 1 -3e38\n1 -3e38\n\n"
    data = GRAPH.sub(graph, egs.archive(2, frames=1).decode()).encode()
    result = merge(chainlat, data, "--minibatch-size=2", status=1)
    assert re.search("example eg1.*too large to add", result.log)
    assert not result.stdout


def test_the_other_kind_of_example_is_refused(chainlat):
    log = merge(chainlat, egs.archive(1, kind="discriminative"), status=1).log
    assert "expected a chain example, but this is a discriminative one" in log


ARCHIVES = [
    *(f"an4/egs/{name}.ark" for name in ("constrained", "unconstrained", "e2e", "ivector")),
    *(f"an4/egs/{name}_unnormalized.ark" for name in ("constrained", "unconstrained", "e2e")),
    *(f"an4/egs/{name}.txt" for name in ("constrained", "unconstrained", "e2e", "ivector")),
    "an4/egs/degs/degs.ark",
    "an4/egs/degs/degs.txt",
    *(f"workloads/{name}/cegs.ark" for name in ("biphone", "triphone", "russian")),
]


def unnumbered(text):
    """Leftover minibatches may come in any order."""
    return sorted((key.split("-")[2], body) for key, body in egs.records(text))


@pytest.mark.parametrize("name", ARCHIVES)
def test_real_archives_merge_as_in_kaldi(chainlat, kaldi, shared, name):
    kind = "discriminative" if "degs" in name else "constrained"
    sample = "--n=24", "--randomize-order=false", f"ark:{shared / name}", "ark:-"
    data = (shared / name).read_bytes()
    if name.endswith(".ark"):
        data = chainlat(egs.command(kind, "subset"), *sample).stdout
    options = ["--minibatch-size=130=1:7/190=16,1:3"]
    ours, theirs = (merge(programs, data, *options, kind=kind) for programs in (chainlat, kaldi))
    assert unnumbered(ours.text) == unnumbered(theirs.text)
    summary = re.search(r"of (\d+) examples, of (\S+) frames on average, into (\d+)", ours.log)
    assert "Processed {} egs of avg. size {} into {} ".format(*summary.groups()) in theirs.log

    options += ["--compress"] if len(name) % 2 else []
    ours, theirs = (
        as_text(kaldi, merge(programs, data, *options, kind=kind, to="ark:-").stdout, kind)
        for programs in (chainlat, kaldi)
    )
    assert unnumbered(ours) == unnumbered(theirs)
