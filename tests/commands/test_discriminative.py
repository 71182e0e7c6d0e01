"""discriminative-objective. The stored results are those of Kaldi's library on the same files."""

import gzip
import re
import shutil
import struct
from pathlib import Path

import numpy as np
import pytest

STORED = Path(__file__).resolve().parent.parent / "data" / "discriminative"
EGS = f"ark:{STORED}/egs.ark"
CASES = {
    "mmi": ["--criterion=mmi"],
    "boosted": [
        "--criterion=mmi",
        "--boost=0.3",
        "--drop-frames",
        f"--log-priors={STORED}/log_priors.txt",
    ],
    "smbr": [],
    "mpfe": ["--criterion=mpfe", "--one-silence-class", "--acoustic-scale=0.7"],
}


def parse_matrices(data):
    matrices = {}
    while data:
        key, data = data.split(b" \0BFM ", 1)
        rows, cols = struct.unpack_from("<xixi", data)
        matrices[key.decode()] = np.frombuffer(data, "<f4", rows * cols, 10).reshape(rows, cols)
        data = data[10 + 4 * rows * cols :]
    return matrices


def format_matrices(matrices):
    return b"".join(
        key.encode() + b" \0BFM " + struct.pack("<bibi", 4, len(m), 4, m.shape[1]) + m.tobytes()
        for key, m in matrices.items()
    )


def stored_matrices(name):
    return parse_matrices(gzip.decompress((STORED / f"{name}.ark.gz").read_bytes()))


def interleave(matrices):
    """The rows of a merged example: all the sequences of one frame together."""
    stacked = np.stack(list(matrices.values()), axis=1)
    return stacked.reshape(-1, stacked.shape[-1])


def objectives(text):
    return np.array([line.split()[1:] for line in text.splitlines()], float)


@pytest.fixture
def outputs():
    return stored_matrices("output")


@pytest.fixture
def score(chainlat, sample, tmp_path):
    """The result also has `derivatives`."""

    def run(outputs, *options, egs=EGS, status=0):
        path = tmp_path / "derivatives.ark"
        files = (sample / "0.trans_mdl", egs, "ark:-", f"ark:{path}")
        options = ("--silence-phones=1:2:3:4:5", *options)
        stdin = format_matrices(outputs)
        result = chainlat("discriminative-objective", *options, *files, stdin=stdin, status=status)
        result.derivatives = parse_matrices(path.read_bytes()) if status == 0 else None
        return result

    return run


@pytest.mark.parametrize("case", CASES)
def test_objective_and_derivative_are_kaldis(score, outputs, case):
    result = score(outputs, *CASES[case])
    expected = objectives((STORED / f"{case}.objf.txt").read_text())
    np.testing.assert_allclose(objectives(result.text), expected, rtol=0, atol=2e-5)
    expected = interleave(stored_matrices(f"{case}.deriv"))
    np.testing.assert_allclose(interleave(result.derivatives), expected, rtol=0, atol=1e-6)


@pytest.mark.parametrize("case", CASES)
def test_merging_changes_nothing(score, outputs, case):
    apart = score(outputs, *CASES[case], "--num-threads=3")
    rows = {"merged-0-4": interleave(outputs)}
    merged = score(rows, *CASES[case], egs=f"ark:{STORED}/merged.ark")
    np.testing.assert_allclose(objectives(merged.text)[0], objectives(apart.text).sum(0), atol=1e-6)
    derivative = merged.derivatives["merged-0-4"]
    np.testing.assert_allclose(derivative, interleave(apart.derivatives), rtol=0, atol=1e-7)


def test_drop_frames_clears_whole_frames_and_nothing_else(score, outputs):
    kept = interleave(score(outputs, "--criterion=mmi").derivatives)
    dropped = interleave(score(outputs, "--criterion=mmi", "--drop-frames").derivatives)
    changed = (kept != dropped).any(axis=1)
    assert changed.any()
    assert not dropped[changed].any()
    np.testing.assert_array_equal(changed, kept.max(axis=1) == 1)


def test_derivative_weights_scale_frames(chainlat, score, outputs, tmp_path):
    text = chainlat("nnet3-discriminative-copy-egs", EGS, "ark,t:-").text
    weights = np.arange(22) % 2
    text, count = re.subn(r"<DW> +\[[^]]*]", f"<DW> [ {' '.join(map(str, weights))} ]", text)
    assert count == len(outputs)
    (tmp_path / "egs.txt").write_text(text)
    plain = score(outputs, egs=f"ark:{tmp_path}/egs.txt")
    weighted = score(outputs, "--apply-deriv-weights", egs=f"ark:{tmp_path}/egs.txt")
    assert weighted.text == plain.text
    for key, derivative in plain.derivatives.items():
        np.testing.assert_array_equal(weighted.derivatives[key], derivative * weights[:, None])


def test_bad_and_missing_outputs_cost_only_their_examples(score, outputs):
    first, second, *rest = outputs
    good = score(outputs)
    outputs[first] = np.full_like(outputs[first], np.nan)
    del outputs[second]
    result = score(outputs)
    assert result.text.splitlines() == [f"{first} -220 22", *good.text.splitlines()[2:]]
    assert list(result.derivatives) == [first, *rest]
    assert not result.derivatives[first].any()
    assert f"key {first}: sequence 0 gets -10 a frame" in result.log
    assert "1 had no output, and 1 sequences failed" in result.log


@pytest.mark.parametrize(
    ("option", "message"),
    [
        ("--criterion=mpe", "mmi, smbr or mpfe"),
        ("--silence-phones=1,2", "such as 1:2:3"),
        ("--acoustic-scale=0", "must be positive"),
        (
            "--log-priors=echo [ -1 -2 ] |",
            r"2 log priors, but the model \(.*trans_mdl\) has 72 pdfs",
        ),
        ("--output-name=other", "no output named other"),
    ],
)
def test_bad_options_are_refused(score, outputs, option, message):
    assert re.search(message, score(outputs, option, status=1).log)


def test_mismatched_files_are_refused(score, outputs, sample):
    narrow = {key: matrix[:, :70].copy() for key, matrix in outputs.items()}
    message = f"is 22 x 70, but it has 22 frames and the model ({sample}/0.trans_mdl) 72 pdfs"
    assert message in score(narrow, status=1).log
    assert "none of the 4 examples" in score({}, status=1).log
    assert "this is a chain one" in score(outputs, egs=f"ark:{sample}/egs.ark", status=1).log


def test_a_file_that_was_read_earlier_is_not_overwritten(chainlat, sample, tmp_path):
    model = Path(shutil.copyfile(sample / "0.trans_mdl", tmp_path / "model"))
    result = chainlat("discriminative-objective", model, EGS, "ark:-", f"ark:{model}", status=1)
    assert "both an input and an output" in result.log
    assert model.read_bytes() == (sample / "0.trans_mdl").read_bytes()


def an4_summary(programs, command, an4, options, *tables):
    silence = (an4 / "lang/phones/silence.csl").read_text().strip()
    options = [*options.split(), f"--silence-phones={silence}"]
    log = programs(command, *options, an4 / "model/final.mdl", *tables, cwd=an4).log
    return re.search(r"\w+ objective function is .*", log)[0]


def our_an4_summary(chainlat, an4, options):
    tables = ("ark:outputs/degs.egs.ark", "ark:outputs/degs.output.ark")
    return an4_summary(chainlat, "discriminative-objective", an4, options, *tables)


@pytest.mark.parametrize(
    ("criterion", "expected"),
    [("mmi", 0.895716), ("mmi --boost=0.1", 0.89376), ("smbr", 0.739545), ("mpfe", 0.723027)],
)
def test_an4_gives_kaldis_figures(chainlat, shared, criterion, expected):
    options = f"--acoustic-scale=1.0 --criterion={criterion}"
    summary = our_an4_summary(chainlat, shared / "an4", options)
    assert summary.endswith(f" {expected} per frame, over 2530 frames.")


@pytest.mark.parametrize("criterion", ["mmi --boost=0.1", "smbr --one-silence-class", "mpfe"])
def test_an4_agrees_with_kaldi_at_the_default_scale(chainlat, kaldi, shared, criterion):
    an4, options = shared / "an4", f"--criterion={criterion}"
    egs = "ark:nnet3-discriminative-merge-egs --minibatch-size=1:64 ark:outputs/degs.egs.ark ark:-|"
    theirs = an4_summary(kaldi, "nnet3-discriminative-compute-objf", an4, options, egs)
    assert our_an4_summary(chainlat, an4, options) == theirs
