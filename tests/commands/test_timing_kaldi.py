"""Timing, confidence and scoring commands beside Kaldi's."""

import random
import re

import pytest

from support import timing

WITH_WORDS = ["sample", "chain", "gmm", "punjabi"]


@pytest.fixture
def system(request, sample):
    if request.param == "sample":
        return timing.sample_system(sample)
    return timing.shared_system(request.getfixturevalue("shared"), request.param)


def on(*names):
    return pytest.mark.parametrize("system", names, indirect=True)


@pytest.fixture
def both(chainlat, kaldi):
    return lambda *args, **keywords: (chainlat(*args, **keywords), kaldi(*args, **keywords))


def assert_same_numbers(ours, theirs, our_start, their_start):
    """Of two log lines that are worded differently."""
    lines = timing.log_line(ours, our_start), timing.log_line(theirs, their_start)
    numbers = (re.findall(r"\d(?:[\d.e-]*\d)?", " ".join(line[2:])) for line in lines)
    timing.assert_same_fields(*numbers, relative=1e-4, absolute=1e-6)


def assert_same_log(ours, theirs, start):
    timing.assert_same_fields(
        timing.log_line(ours, start)[2:],
        timing.log_line(theirs, start)[2:],
        relative=1e-4,
        absolute=1e-6,
    )


@on(*WITH_WORDS)
@pytest.mark.parametrize(
    "options",
    [
        [],
        ["--silence-label=-1"],
        ["--silence-label=900", "--partial-word-label=901", "--max-expand=90", "--test"],
    ],
)
def test_align_words(both, system, options):
    args = [*options, system.boundaries, system.model, system.lattices, "ark,t:-"]
    ours, theirs = both("lattice-align-words", *args)
    assert ours.text.splitlines() == theirs.text.splitlines()
    assert_same_numbers(ours, theirs, "Aligned", "Successfully")


@on("sample", "gmm", "mobvoi")
@pytest.mark.parametrize("replace", ["true", "false"])
@pytest.mark.parametrize("remove", ["true", "false"])
def test_align_phones(both, system, replace, remove):
    options = [f"--replace-output-symbols={replace}", f"--remove-epsilon={remove}"]
    ours, theirs = both("lattice-align-phones", *options, system.model, system.lattices, "ark,t:-")
    assert ours.text.splitlines() == theirs.text.splitlines()
    assert_same_numbers(ours, theirs, "Aligned", "Successfully")


# A chain model's phone may end at any frame.
@pytest.mark.parametrize(
    ("system", "phone_status"), [("sample", 0), ("gmm", 1)], indirect=["system"]
)
def test_paths_that_stop_early_align_as_in_kaldi(both, kaldi, system, phone_status):
    paths = timing.compact_lattices(kaldi("lattice-1best", system.lattices, "ark,t:-").text)
    text = ""
    for key, arcs in list(paths.items())[:4]:
        frames = [frame for arc in arcs for frame in arc[-1]]
        words = [arc[2] for arc in arcs if arc[2]]
        for length in range(1, len(frames), 7):
            for count in {0, 1, len(words)} if length < 30 else {len(words)}:
                cut = [(i, i + 1, word, 1, 1, ()) for i, word in enumerate(words[:count])]
                cut.append((len(cut), None, 0, 1, 1, frames[:length]))
                text += timing.lattice_text(f"{key}-{length}-{count}", cut)
    files = [system.model, "ark:-", "ark,t:-"]
    for status, *command in [
        [1, "lattice-align-words", "--partial-word-label=901", system.boundaries],
        [phone_status, "lattice-align-phones", "--replace-output-symbols"],
    ]:
        ours, theirs = both(*command, *files, stdin=text.encode(), status=status)
        assert ours.text.splitlines() == theirs.text.splitlines()
        assert_same_numbers(ours, theirs, "Aligned", "Successfully")


@on("sample", "chain", "raw", "mobvoi")
def test_to_post_and_depth(both, kaldi, system):
    scales = [f"--acoustic-scale={system.acoustic_scale}", "--lm-scale=0.8"]
    ours, theirs = both("lattice-to-post", *scales, system.lattices, "ark:-")
    assert_same_log(ours, theirs, "Overall")
    ours, theirs = (
        timing.posteriors(kaldi("copy-post", "ark:-", "ark,t:-", stdin=result.stdout).text)
        for result in (ours, theirs)
    )
    assert list(ours) == list(theirs)
    for key in ours:
        for a, b in zip(ours[key], theirs[key], strict=True):
            assert list(a) == list(b), key
            assert all(abs(a[i] - b[i]) < 2e-6 for i in a), key

    ours, theirs = both("lattice-to-post", *scales, system.lattices, "ark:/dev/null", "ark,t:-")
    timing.assert_same_fields(ours.text.split(), theirs.text.split(), relative=1e-6)
    ours, theirs = both("lattice-depth", system.lattices, "ark,t:-")
    assert ours.text == theirs.text
    assert_same_log(ours, theirs, "Overall")


@on(*WITH_WORDS, "raw")
@pytest.mark.parametrize("options", [[], ["--one-best-times", "--lm-scale=0.5"]])
def test_mbr_decode(chainlat, kaldi, system, options, tmp_path):
    def decode(programs):
        files = [tmp_path / name for name in ("words", "risks", "sausages", "times")]
        scale = f"--acoustic-scale={system.acoustic_scale}"
        outputs = [f"ark,t:{file}" for file in files]
        result = programs("lattice-mbr-decode", scale, *options, system.lattices, *outputs)
        return result, [file.read_text().split() for file in files]

    (ours, our_tables), (theirs, their_tables) = decode(chainlat), decode(kaldi)
    assert_same_numbers(ours, theirs, "Expected", "Average")
    for our_table, their_table in zip(our_tables, their_tables, strict=True):
        timing.assert_same_fields(our_table, their_table, relative=1e-5, absolute=1e-6)


@on(*WITH_WORDS)
@pytest.mark.parametrize(
    "options",
    [
        ["--inv-acoustic-scale=10"],
        ["--acoustic-scale=0.05", "--lm-scale=0.7", "--frame-shift=0.03", "--print-silence"],
        ["--acoustic-scale=0.1", "--decode-mbr=false"],
    ],
)
def test_ctm_after_our_alignment(chainlat, kaldi, system, options):
    align = (
        f"ark:lattice-align-words {system.boundaries} {system.model} '{system.lattices}' ark:- |"
    )
    args = ["lattice-to-ctm-conf", *options, "--confidence-digits=4", align, "-"]
    ours, theirs = chainlat(*args), kaldi(*args)
    timing.assert_same_fields(ours.text.split(), theirs.text.split(), absolute=2.1e-4)
    assert_same_numbers(ours, theirs, "Expected", "Overall")


@on("sample", "chain")
@pytest.mark.parametrize("decode", ["true", "false"])
def test_ctm_from_given_words(both, kaldi, system, decode, tmp_path):
    (tmp_path / "words").write_bytes(timing.reference_ids(system).split(b"\n", 1)[1])
    kaldi("lattice-mbr-decode", system.lattices, "", "", "", f"ark:{tmp_path}/times")
    options = ["--acoustic-scale=0.1", f"--decode-mbr={decode}", "--confidence-digits=4"]
    tables = [f"ark:{tmp_path}/words", f"ark:{tmp_path}/times"]
    ours, theirs = both("lattice-to-ctm-conf", *options, system.lattices, *tables, "-")
    timing.assert_same_fields(ours.text.split(), theirs.text.split(), absolute=2.1e-4)
    assert timing.log_line(ours, "Processed")[3] == timing.log_line(theirs, "Done")[3]


@on("sample", "chain", "gmm", "raw")
@pytest.mark.parametrize("wildcards", ["", "2:5"])
def test_oracle(chainlat, kaldi, system, wildcards, tmp_path):
    def search(programs):
        options = [f"--wildcard-symbols={wildcards}", f"--write-lattices=ark:{tmp_path}/paths"]
        tables = [system.lattices, "ark:-", f"ark,t:{tmp_path}/words", "ark,t:-"]
        result = programs("lattice-oracle", *options, *tables, stdin=timing.reference_ids(system))
        parts = [tmp_path / name for name in ("frames", "all-words", "graph", "acoustic")]
        kaldi("nbest-to-linear", f"ark:{tmp_path}/paths", *(f"ark,t:{part}" for part in parts))
        return result, [timing.rows(path.read_text()) for path in [tmp_path / "words", *parts]]

    (ours, our_tables), (theirs, their_tables) = search(chainlat), search(kaldi)
    assert ours.text == theirs.text
    assert timing.log_line(ours, "Overall")[2:9] == timing.log_line(theirs, "Overall")[2:9]
    untied = [key for key, words in our_tables[0].items() if words == their_tables[0][key]]
    assert len(untied) > len(our_tables[0]) / 2
    for our_table, their_table in zip(our_tables[1:], their_tables[1:], strict=True):
        for key in untied:
            timing.assert_same_fields(our_table[key], their_table[key], relative=1e-5)


@on("chain", "gmm")
@pytest.mark.parametrize("mbr", [False, True])
def test_score_equals_the_recipe(chainlat, kaldi, system, mbr, tmp_path):
    options = ["--min-lmwt=9", "--max-lmwt=10", "--word-ins-penalty=-1,0.5", f"--decode-mbr={mbr}"]
    table = chainlat("score", *options, system.lattices, system.words, system.text).text
    (tmp_path / "text").write_bytes(timing.reference_ids(system))
    decode = (
        "lattice-prune --beam=6 ark:- ark:- | lattice-mbr-decode" if mbr else "lattice-best-path"
    )
    for line in table.splitlines()[1:3]:
        weight, *cells = line.replace("*", "").split()
        for penalty, errors in zip([-1, 0.5], cells[1::2], strict=True):
            pipeline = (
                f"ark:lattice-scale --inv-acoustic-scale={weight} '{system.lattices}' ark:- | "
                f"lattice-add-penalty --word-ins-penalty={penalty} ark:- ark:- | "
                f"{decode} ark:- ark,t:- |"
            )
            assert (
                errors
                == f"({kaldi('compute-wer', f'ark:{tmp_path}/text', pipeline).text.split()[3]})"
            )


@pytest.mark.parametrize("mode", ["present", "all"])
def test_compute_wer_divides_errors_as_kaldi_does(both, mode, tmp_path):
    draw = random.Random(1)
    for name, step in [("reference", 1), ("hypothesis", 2)]:
        lines = (
            f"u{i} {' '.join(draw.choices('abc', k=draw.randrange(9)))}\n"
            for i in range(0, 999, step)
        )
        (tmp_path / name).write_text("".join(lines))
    tables = [f"ark:{tmp_path}/reference", f"ark:{tmp_path}/hypothesis"]
    ours, theirs = both("compute-wer", "--text", f"--mode={mode}", *tables)
    assert ours.text == theirs.text


@pytest.mark.parametrize(
    ("model", "alignments"),
    [
        ("an4/model/gmm/final.mdl", "an4/model/gmm/ali.1.gz"),
        ("an4/model/final.mdl", "an4/model/ali.1.gz"),
        ("public/punjabi/35.mdl", "public/punjabi/ali.1.gz"),
    ],
)
def test_ali_to_phones(both, kaldi, shared, model, alignments, tmp_path):
    model, alignments = shared / model, f"ark:gunzip -c {shared / alignments} |"
    for *options, output in [
        ["ark:-"],
        ["--per-frame", "ark,t:-"],
        ["--write-lengths", "ark:-"],
        ["--write-lengths", "ark,t:-"],
        ["--ctm-output", "-"],
        ["--ctm-output", "--frame-shift=0.03", "-"],
    ]:
        ours, theirs = both("ali-to-phones", *options, model, alignments, output)
        assert ours.stdout == theirs.stdout, options

    # The same again from a text model, with each state's self-loops first.
    kaldi("copy-transition-model", "--binary=false", model, tmp_path / "model")
    tree = model.with_name("tree")
    converted = kaldi("convert-ali", "--reorder=false", model, model, tree, alignments, "ark:-")
    args = ["--write-lengths", tmp_path / "model", "ark:-", "ark:-"]
    ours, theirs = both("ali-to-phones", *args, stdin=converted.stdout)
    assert ours.stdout == theirs.stdout
