"""The n-best and editing commands beside Kaldi's, on real lattices."""

import re

import pytest

from support.timing import assert_same_fields, assert_same_paths, rows, shared_system


@pytest.fixture(params=["chain", "gmm", "raw", "punjabi", "mobvoi"])
def system(request, shared):
    return shared_system(shared, request.param)


@pytest.fixture
def both(chainlat, kaldi):
    """Runs a command of each toolkit, and gives our text and Kaldi's."""
    return lambda *args: [programs(*args).text for programs in (chainlat, kaldi)]


NAMES = """lattice-to-nbest lattice-1best lattice-best-path nbest-to-linear linear-to-nbest
nbest-to-lattice nbest-to-ctm lattice-copy lattice-scale lattice-add-penalty lattice-prune
lattice-determinize-pruned lattice-rmali lattice-to-fst lattice-align-words lattice-align-phones
lattice-to-post lattice-mbr-decode lattice-to-ctm-conf lattice-oracle lattice-depth compute-wer
ali-to-phones lattice-compose lattice-align-words-lexicon lattice-determinize-phone-pruned
lattice-push lattice-combine lattice-union lattice-boost-ali"""


@pytest.mark.parametrize("name", NAMES.split())
def test_each_of_kaldis_options_has_its_default(chainlat, kaldi, name):
    ours = dict(re.findall(r"^  --(\S+?)=(\S+)", chainlat(name, "--help").text, re.M))
    theirs = re.findall(
        r"^  --(\S+) +:.*?default = (\S+)\)$", kaldi(name, "--help").log, re.M | re.S
    )
    assert "verbose" in dict(theirs)
    assert_same_fields([ours[option] for option, _ in theirs], [v for _, v in theirs], 1e-6)


@pytest.mark.parametrize(
    "line",
    [
        "lattice-copy",
        "lattice-copy --write-compact=false",
        "lattice-scale --inv-acoustic-scale=7 --lm-scale=0.3 --acoustic2lm-scale=0.1",
        "lattice-scale --write-compact=false --lm-scale=0 --lm2acoustic-scale=-2",
        "lattice-add-penalty --word-ins-penalty=0.7",
        "lattice-prune --acoustic-scale=0.1 --beam=4",
        "lattice-rmali",
        "lattice-to-fst --lm-scale=1 --acoustic-scale=0.1 --rm-eps=false",
    ],
)
def test_text_is_identical(both, system, line):
    ours, theirs = both(*line.split(), system.lattices, "ark,t:-")
    assert ours == theirs


@pytest.mark.parametrize("compact", ["true", "false"])
def test_kaldi_reads_our_binary_lattices(chainlat, kaldi, system, compact):
    copy = ("lattice-copy", f"--write-compact={compact}")
    binary = chainlat(*copy, system.lattices, "ark:-").stdout
    ours = kaldi(*copy, "ark:-", "ark,t:-", stdin=binary).text
    assert ours == kaldi(*copy, system.lattices, "ark,t:-").text


def test_nbest_lists(both, system):
    scale = system.acoustic_scale
    args = ("--n=11", f"--acoustic-scale={scale}", system.lattices, "ark,t:-")
    assert_same_paths(*both("lattice-to-nbest", *args), scale, shown=10)


def test_best_paths(both, system):
    scale = f"--acoustic-scale={system.acoustic_scale}"
    for outputs in (["ark,t:-"], ["", "ark,t:-"]):
        ours, theirs = both("lattice-best-path", scale, system.lattices, *outputs)
        assert ours == theirs
    options = (scale, "--lm-scale=0.9", "--word-ins-penalty=0.5")
    ours, theirs = both("lattice-1best", *options, system.lattices, "ark,t:-")
    assert_same_fields(re.split(r"[\s,]", ours), re.split(r"[\s,]", theirs), 2e-5, 1e-5)


def test_unique_lists_are_those_of_determinized_lattices(chainlat, kaldi, shared):
    raw = f"ark:{shared}/an4/lattices/raw.ark"
    ours = chainlat("lattice-to-nbest", "--n=11", "--unique", raw, "ark,t:-").text
    determinized = f"ark:lattice-determinize-pruned --beam=100 {raw} ark:- |"
    theirs = kaldi("lattice-to-nbest", "--n=11", determinized, "ark,t:-").text
    assert_same_paths(ours, theirs, 1, shown=10)


def test_linear_lattices(both, kaldi, system, tmp_path):
    nbest = f"ark:{tmp_path}/nbest"
    kaldi("lattice-to-nbest", "--n=3", system.lattices, nbest)
    tables = [f"ark:{tmp_path}/{name}" for name in ("ali", "words", "lm", "ac")]
    kaldi("nbest-to-linear", nbest, *tables)
    for args in (
        *(("nbest-to-linear", nbest, *skipped * [""], "ark,t:-") for skipped in range(4)),
        ("linear-to-nbest", *tables, "ark,t:-"),
        ("nbest-to-lattice", nbest, "ark,t:-"),
        ("nbest-to-ctm", nbest, "-"),
        ("nbest-to-ctm", "--frame-shift=0.03", "--print-silence", nbest, "-"),
    ):
        ours, theirs = both(*args)
        assert ours == theirs, args[0]


@pytest.mark.parametrize("options", ["--beam=6", "--beam=3 --minimize"])
def test_determinized_lattices_are_equivalent(chainlat, kaldi, system, tmp_path, options):
    scale = system.acoustic_scale
    args = (*options.split(), f"--acoustic-scale={scale}", system.lattices)
    tables = [f"ark:{tmp_path}/{name}" for name in ("ours", "theirs")]
    for programs, table in zip((chainlat, kaldi), tables, strict=True):
        programs("lattice-determinize-pruned", *args, table)
    kaldi("lattice-equivalent", "--max-error-proportion=0", "--num-paths=1", *tables)
    listing = ("lattice-to-nbest", "--n=6", f"--acoustic-scale={scale}")
    assert_same_paths(*(chainlat(*listing, table, "ark,t:-").text for table in tables), scale, 5)


def test_state_level_determinization_has_the_same_frame_costs(both, shared):
    raw = shared_system(shared, "raw").lattices
    ours, theirs = both("lattice-determinize-pruned", "--write-compact=false", raw, "ark,t:-")

    def frame_costs(text):
        return sorted(
            (int(i), float(cost)) for i, cost in re.findall(r"(\d+)\t\d+\t\S+,(\S+)", text)
        )

    ours, theirs = ([x for pair in frame_costs(text) for x in pair] for text in (ours, theirs))
    assert ours == pytest.approx(theirs, abs=1e-3)


@pytest.mark.parametrize("rm_eps", ["true", "false"])
def test_word_graphs_are_equivalent_and_their_properties_true(
    chainlat, kaldi, shared, tmp_path, rm_eps
):
    raw = shared_system(shared, "raw").lattices
    for name, programs in (("ours", chainlat), ("theirs", kaldi)):
        keys = rows(programs("lattice-best-path", raw, "ark,t:-").text)
        (tmp_path / name).write_text("".join(f"{key} {tmp_path}/{key}.{name}\n" for key in keys))
        programs(
            "lattice-to-fst", "--lm-scale=1", f"--rm-eps={rm_eps}", raw, f"scp:{tmp_path}/{name}"
        )
    for key in keys:
        graphs = (tmp_path / f"{key}.ours", tmp_path / f"{key}.theirs")
        verified = kaldi("fstinfo", "--fst_verify_properties", graphs[0])
        assert verified.log == ""
        kaldi("fstequivalent", "--random", "--npath=20", "--delta=0.01", *graphs)
