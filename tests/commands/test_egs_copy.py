"""The copy-egs commands."""

import re

import pytest

from support import egs

COPY = "nnet3-chain-copy-egs"


def copy(programs, data, *options, kind="constrained", to="ark,t:-", status=0):
    return programs(egs.command(kind, "copy"), *options, "ark:-", to, stdin=data, status=status)


def frames_of(text, name):
    listed = re.search(rf"> {name} <I1V> \d+ ((?:<I1> \S+ \S+ \S+ )+)", text)[1]
    return [int(t) for t in listed.split()[2::4]]


def test_binary_copy_keeps_kaldis_bytes(chainlat, sample):
    data = (sample / "egs.ark").read_bytes()
    result = copy(chainlat, data, to="ark:-")
    assert result.stdout == data
    count = data.count(b"<Nnet3ChainEg>")
    assert f"Read {count} examples and wrote {count}.\n" in result.log


@pytest.mark.parametrize("kind", ["constrained", "unconstrained", "end-to-end"])
def test_text_survives_a_trip_through_binary(chainlat, kind):
    data = egs.archive(3, kind=kind, rich=True)
    assert copy(chainlat, copy(chainlat, data, to="ark:-").stdout).text == copy(chainlat, data).text


def test_discriminative_weights_are_stored_as_bytes(chainlat):
    data = re.sub(r"<DW> \[.*\]", "<DW> [ 0 0.5 1 ]", egs.example("a", "discriminative")).encode()
    binary = copy(chainlat, data, kind="discriminative", to="ark:-").stdout
    assert b"<DW> \x01\x03\x00\x00\x00\x00\x80\xff<" in binary
    assert "<DW>  [ 0 0.5019608 1 ]" in copy(chainlat, binary, kind="discriminative").text


def test_old_chain_examples_with_byte_weights_are_read(chainlat):
    binary = copy(chainlat, egs.archive(1), to="ark:-").stdout
    old = re.sub(rb"(?s)<DW2> FV .{17}", b"<DW> \x01\x03\x00\x00\x00\x00\x33\xff", binary)
    assert "<DW2>  [ 0 0.2 1 ]" in copy(chainlat, old).text


@pytest.mark.parametrize("kind", ["constrained", "discriminative"])
@pytest.mark.parametrize(("shift", "output_shift"), [(1, 0), (-1, 0), (2, 3), (-2, -3), (7, 6)])
def test_frame_shift(chainlat, kind, shift, output_shift):
    data = egs.archive(1, kind=kind, rich=True)
    text = copy(chainlat, data, f"--frame-shift={shift}", kind=kind).text
    assert frames_of(text, "input") == [t + shift for t in range(-2, 9)]
    assert frames_of(text, "ivector") == [0]
    assert frames_of(text, "output") == [t + output_shift for t in (0, 3, 6)]


def test_context_is_cut_from_indexes_and_features(chainlat):
    data = egs.archive(1)
    whole, cut = (
        copy(chainlat, data, *options)
        for options in ([], ["--left-context=1", "--right-context=0"])
    )
    assert frames_of(cut.text, "input") == list(range(-1, 7))
    rows = [re.findall(r"(?m)^  (\S+ \S+)", result.text) for result in (whole, cut)]
    assert rows[1] == rows[0][1:9]
    wide = copy(chainlat, data * 2, "--left-context=9")
    assert wide.text == whole.text * 2
    assert wide.log.count("has only 2 frames") == 1


def test_context_of_a_minibatch_cannot_be_cut(chainlat):
    merge = "nnet3-chain-merge-egs", "--minibatch-size=2", "ark:-", "ark:-"
    merged = chainlat(*merge, stdin=egs.archive(2)).stdout
    assert "merged-0-2: cannot limit" in copy(chainlat, merged, "--left-context=1", status=1).log


def test_weights_and_output_names(chainlat, tmp_path):
    (tmp_path / "weights").write_text("eg0 0.5\neg1 2\neg2 1\n")
    (tmp_path / "names").write_text("eg0 output-0\neg2 output-1\neg3 output-1\n")
    options = f"--weights=ark:{tmp_path}/weights", f"--outputs=ark:{tmp_path}/names"
    result = copy(chainlat, egs.archive(4, weight=3), *options)
    assert re.findall(r"<NnetChainSup> (\S+).*<Weight> (\S+)", result.text) == [
        ("output-0", "1.5"),
        ("output-1", "3"),
    ]
    assert "eg1, which has no output name" in result.log
    assert "eg3, which has no weight" in result.log


def deal(chainlat, folder, count, *options):
    paths = [folder / str(i) for i in range(12)]
    chainlat(
        COPY, *options, "ark:-", *(f"ark,t:{path}" for path in paths), stdin=egs.archive(count)
    )
    return [egs.keys(path.read_text()) for path in paths]


def test_outputs_take_turns(chainlat, tmp_path):
    assert deal(chainlat, tmp_path, 24) == [[f"eg{i}", f"eg{i + 12}"] for i in range(12)]


def test_seed_fixes_the_random_outputs(chainlat, tmp_path):
    first, again, other = (deal(chainlat, tmp_path, 99, "--random", f"--srand={s}") for s in "112")
    assert first == again != other
    assert sorted(key for part in first for key in part) == sorted(f"eg{i}" for i in range(99))


@pytest.mark.parametrize("proportion", [0.25, 2.5])
def test_keep_proportion(chainlat, proportion):
    keys = egs.keys(copy(chainlat, egs.archive(400), f"--keep-proportion={proportion}").text)
    assert {keys.count(f"eg{i}") for i in range(400)} == {int(proportion), int(proportion) + 1}
    assert len(keys) == pytest.approx(400 * proportion, abs=40)


def test_writing_nothing_fails(chainlat):
    assert "no examples" in copy(chainlat, egs.archive(2), "--keep-proportion=0", status=1).log


def test_a_cut_archive_leaves_whole_records(chainlat):
    three = copy(chainlat, egs.archive(3), to="ark:-").stdout
    result = copy(chainlat, three[:-40], to="ark:-", status=1)
    assert "eg2" in result.log
    assert result.stdout == three[: three.index(b"eg2 ")]


@pytest.mark.parametrize(
    ("name", "options"),
    [
        ("constrained_unnormalized.ark", ["--frame-shift=-2", "--right-context=3"]),
        ("unconstrained_unnormalized.ark", ["--keep-proportion=2"]),
        ("e2e_unnormalized.ark", ["--left-context=5", "--right-context=40"]),
        ("ivector.ark", ["--frame-shift=1", "--left-context=14", "--right-context=11"]),
        ("constrained.txt", []),
        ("degs/degs.txt", ["--frame-shift=2"]),
    ],
)
def test_real_archives_are_copied_as_in_kaldi(chainlat, kaldi, shared, name, options):
    data = (shared / "an4/egs" / name).read_bytes()
    kind = "discriminative" if "degs" in name else "constrained"
    assert copy(chainlat, data, *options, kind=kind).text == (
        copy(kaldi, data, *options, kind=kind).text
    )
    ours, theirs = (
        copy(kaldi, copy(programs, data, *options, kind=kind, to="ark:-").stdout, kind=kind).text
        for programs in (chainlat, kaldi)
    )
    assert ours == theirs
