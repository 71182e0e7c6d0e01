"""chain-objective and chain-benchmark: on each device, against float64 and against Kaldi."""

import re
import subprocess
import sys
from dataclasses import dataclass, replace
from functools import cache
from pathlib import Path

import numpy as np
import pytest

from support import egs as text_egs
from support.float_archives import read_matrices, write_matrices

BENCH = Path(__file__).resolve().parents[2] / "bench"
LEAKY = "--leaky-hmm-coefficient=0.1"
KINDS = ["constrained", "unconstrained", "e2e"]
WORKLOADS = ["russian", "biphone", "triphone", "wsj"]


@dataclass(frozen=True)
class Case:
    graph: Path
    egs: Path
    outputs: Path

    @property
    def arguments(self):
        return [self.graph, f"ark:{self.egs}", f"ark:{self.outputs}"]


@dataclass
class Scores:
    lines: dict  # For each key: objective, l2 term and weight.
    derivatives: dict
    xent: dict
    log: str


@pytest.fixture(scope="module")
def has_gpu(chainlat):
    return re.search(r"GPU 0 +(ok|FAILED)", chainlat("doctor").text) is not None


@pytest.fixture(params=["cpu", "cuda"])
def device(request, has_gpu):
    if request.param == "cuda" and not has_gpu:
        pytest.skip("no GPU is usable; chainlat doctor says why")
    return f"--device={request.param}"


@pytest.fixture(scope="module")
def score(chainlat, tmp_path_factory):
    """Runs chain-objective, or with `kaldi` chain-reference, once for each set of arguments."""

    @cache
    def run(case, *options, kaldi=None):
        folder = tmp_path_factory.mktemp("scores")
        arguments = [*options, *case.arguments, "ark:derivs", "ark:xent"]
        name = "chain-reference" if kaldi else "chain-objective"
        result = (kaldi or chainlat)(name, *arguments, cwd=folder)
        rows = [line.split() for line in result.text.splitlines()]
        lines = {key: tuple(map(float, numbers)) for key, *numbers in rows}
        derivatives, xent = read_matrices(folder / "derivs"), read_matrices(folder / "xent")
        assert list(lines) == list(derivatives) == list(xent) != []
        return Scores(lines, derivatives, xent, result.log)

    return run


def assert_close(got, wanted, a_frame=1e-4, relative=1e-4):
    assert list(got.lines) == list(wanted.lines)
    for key, (objective, l2_term, weight) in wanted.lines.items():
        assert objective != -10 * weight, f"{key} failed, so it shows nothing"
        assert got.lines[key] == pytest.approx((objective, l2_term, weight), abs=a_frame * weight)
        for ours, theirs in (got.derivatives, wanted.derivatives), (got.xent, wanted.xent):
            error = np.linalg.norm(ours[key] - theirs[key])
            assert error <= relative * np.linalg.norm(theirs[key]), key


def assert_same_bits(got, wanted, keys=None):
    for key in keys or wanted.lines:
        assert got.lines[key] == wanted.lines[key]
        assert np.array_equal(got.derivatives[key], wanted.derivatives[key])
        assert np.array_equal(got.xent[key], wanted.xent[key])


def with_random_outputs(chainlat, folder, graph, egs, count):
    """A case of up to `count` examples. The outputs are normal, with a deviation of 2."""
    case = Case(graph, folder / "egs.ark", folder / "outputs.ark")
    chainlat("nnet3-chain-subset-egs", f"--n={count}", f"ark:{egs}", f"ark:{case.egs}")
    text = chainlat("nnet3-chain-copy-egs", f"ark:{case.egs}", "ark,t:-").text
    random, outputs = np.random.default_rng(0), {}
    for key, body in text_egs.records(text):
        frames, pdfs = re.search(r"<FramesPerSeq> (\d+) <LabelDim> (\d+)", body).groups()
        outputs[key] = random.normal(0, 2, (int(frames), int(pdfs)))
    write_matrices(case.outputs, outputs)
    return case


@pytest.fixture(scope="module")
def demo(sample):
    return Case(sample / "den.fst", sample / "egs.ark", sample / "output.ark")


def an4_graph(shared, kind):
    return shared / "an4" / "model" / ("e2e/den.fst" if kind == "e2e" else "den.fst")


def an4_case(shared, kind):
    stem = shared / "an4" / "outputs" / kind
    return Case(an4_graph(shared, kind), Path(f"{stem}.egs.ark"), Path(f"{stem}.output.ark"))


@pytest.fixture(scope="module", params=KINDS + WORKLOADS)
def real(request, chainlat, shared, tmp_path_factory):
    """AN4's egs with its network's outputs, or a production graph with random ones."""
    if request.param in KINDS:
        return an4_case(shared, request.param)
    folder, workload = tmp_path_factory.mktemp("real"), shared / "workloads" / request.param
    egs = workload / "cegs.ark"
    if request.param == "wsj":  # It comes with no egs.
        egs = folder / "made.txt"
        egs.write_bytes(text_egs.archive(3, kind="end-to-end", frames=100, label_dim=84))
    return with_random_outputs(chainlat, folder, workload / "den.fst", egs, count=3)


@pytest.mark.parametrize("backend", ["reference", "cpu"])
def test_real_data_agrees_with_kaldi(score, kaldi, real, backend):
    got, wanted = score(real, f"--device={backend}", LEAKY), score(real, LEAKY, kaldi=kaldi)
    if real.egs.name == "unconstrained.egs.ark":
        # In this example Kaldi is 1.5e-3 from the truth: its numerator posteriors sum to one only
        # within 1e-5 a frame, and the derivative's norm is 0.01. So they are normalised first.
        key = "meab-cen5-meab-b-3"
        excess = wanted.xent[key] * (1 - 1 / wanted.xent[key].sum(1, float, keepdims=True))
        mended = {**wanted.derivatives, key: wanted.derivatives[key] - excess}
        wanted = replace(wanted, derivatives=mended)
    assert_close(got, wanted, a_frame=2e-4, relative=1e-3)


def test_real_data_agrees_with_float64(score, real, device):
    assert_close(score(real, device, LEAKY), score(real, "--device=reference", LEAKY))


@pytest.mark.parametrize("kind", KINDS)
def test_unnormalised_egs_agree_with_float64(chainlat, score, shared, tmp_path, kind, device):
    egs = shared / "an4" / "egs" / f"{kind}_unnormalized.ark"
    case = with_random_outputs(chainlat, tmp_path, an4_graph(shared, kind), egs, count=16)
    assert_close(score(case, device), score(case, "--device=reference"))


@pytest.mark.parametrize(
    ("kind", "published"),
    [("constrained", -0.0364189), ("unconstrained", -0.01608), ("e2e", -0.0920401)],
)
def test_summary_has_kaldis_figure_for_an4(score, shared, device, kind, published):
    log = score(an4_case(shared, kind), device, LEAKY).log
    assert float(re.search(r"is (\S+) per frame", log)[1]) == pytest.approx(published, abs=1e-6)


def test_sample_has_kaldis_stored_objectives(score, demo, sample, device):
    got = score(demo, device, LEAKY)
    stored = [line.split() for line in (sample / "objf.txt").read_text().splitlines()]
    assert list(got.lines) == [key for key, _, _ in stored]
    for key, objective, weight in stored:
        wanted = (float(objective), 0, float(weight))
        assert got.lines[key] == pytest.approx(wanted, abs=2e-4 * float(weight))
    assert f"Scored 32 examples on {device.partition('=')[2]}; 0 had no output" in got.log
    assert_close(got, score(demo, "--device=reference", LEAKY))


def test_an_exact_denominator_has_no_leak_clamp_or_penalty(score, demo, tmp_path, device):
    """Adding a constant to a frame's outputs changes nothing unless there is a clamp."""
    case = replace(demo, outputs=tmp_path / "lowered.ark")
    write_matrices(case.outputs, {key: y - 64 for key, y in read_matrices(demo.outputs).items()})
    got = score(case, device, "--exact", LEAKY, "--out-of-range-regularize=0.01")
    assert_close(got, score(demo, "--device=reference", "--exact"))
    for_chunks = score(demo, device)
    assert all(abs(got.lines[key][0] - for_chunks.lines[key][0]) > 0.1 for key in got.lines)


def test_peaky_outputs_with_no_leak(score, demo, shared, device):
    case = Case(demo.graph, shared / "faults/peaky.egs.ark", shared / "faults/peaky.output.ark")
    got = score(case, device, "--leaky-hmm-coefficient=0")
    assert [line[0] for line in got.lines.values()] == pytest.approx([-712.423], abs=1e-3)
    assert_close(got, score(case, "--device=reference", "--leaky-hmm-coefficient=0"))


def test_over_65535_states_agree_with_float64(chainlat, score, demo, tmp_path, device):
    graph = tmp_path / "large.fst"
    sizes = ["--states=70000", "--pdfs=72", "--arcs-per-state=4"]
    subprocess.run([sys.executable, BENCH / "synthetic_graph.py", *sizes, graph], check=True)
    case = with_random_outputs(chainlat, tmp_path, graph, demo.egs, count=2)
    assert_close(score(case, device), score(case, "--device=reference"))


@pytest.mark.parametrize(
    "options",
    [
        [],
        ["--leaky-hmm-coefficient=0.5", "--l2-regularize=0.001"],
        ["--xent-regularize=0.1", "--numerator-graph-threads=1"],
    ],
)
def test_kaldis_options_have_kaldis_effect(score, kaldi, demo, device, options):
    wanted = score(demo, *options, kaldi=kaldi)
    assert_close(score(demo, device, *options), wanted, a_frame=2e-4, relative=1e-3)


def test_penalties_add_their_own_terms(score, demo, tmp_path, device):
    outputs = {key: 8 * matrix for key, matrix in read_matrices(demo.outputs).items()}
    case = replace(demo, outputs=tmp_path / "wide.ark")
    write_matrices(case.outputs, outputs)
    plain = score(case, device)
    got = score(case, device, "--l2-regularize=0.001", "--out-of-range-regularize=0.01")
    assert max(np.abs(y).max() for y in outputs.values()) > 40
    for key, y in outputs.items():
        objective, _, weight = plain.lines[key]
        l2_term = -0.5 * 0.001 * np.sum(y**2)
        assert got.lines[key] == pytest.approx((objective, l2_term, weight), rel=1e-5)
        slope = -0.001 * y - 0.01 * (y - y.clip(-30, 30))
        np.testing.assert_allclose(got.derivatives[key], plain.derivatives[key] + slope, atol=1e-5)
    assert re.search(r"is \S+ \+ -\S+ = \S+ per frame", got.log)


def made_case(chainlat, folder, demo, **settings):
    """Small random egs, with derivative weights, for the sample's graph."""
    folder.mkdir()
    (folder / "made.txt").write_bytes(text_egs.archive(4, frames=6, label_dim=72, **settings))
    return with_random_outputs(chainlat, folder, demo.graph, folder / "made.txt", count=4)


@pytest.mark.parametrize("kind", ["constrained", "unconstrained", "end-to-end"])
def test_weights_scale_the_results(chainlat, score, demo, tmp_path, kind, device):
    l2 = "--l2-regularize=0.01"
    plain = score(made_case(chainlat, tmp_path / "plain", demo, kind=kind), device, l2)
    case = made_case(chainlat, tmp_path / "halved", demo, kind=kind, weight=0.5)
    got = score(case, device, l2, "--apply-deriv-weights")
    for key in plain.lines:
        stored = re.search(r"<DW2> \[ (.*) \]", text_egs.example(key, kind, 6, label_dim=72))[1]
        scale = 0.5 * np.array(stored.split(), float)[:, None]
        assert got.lines[key] == pytest.approx([0.5 * number for number in plain.lines[key]])
        np.testing.assert_allclose(got.derivatives[key], scale * plain.derivatives[key], atol=1e-6)
        np.testing.assert_allclose(got.xent[key], scale * plain.xent[key], atol=1e-6)


def test_an_output_is_chosen_by_name(chainlat, score, demo, tmp_path):
    case = made_case(chainlat, tmp_path / "rich", demo, rich=True)
    first = score(case)
    assert_same_bits(score(case, "--output-name=output"), first)
    longer = replace(case, outputs=tmp_path / "longer.ark")
    write_matrices(longer.outputs, {key: np.zeros((7, 72)) for key in first.lines})
    assert {weight for _, _, weight in score(longer, "--output-name=other").lines.values()} == {7}
    assert "no output named third" in failure(chainlat, "--output-name=third", *case.arguments)


@pytest.mark.parametrize("kind", ["constrained", "unconstrained", "end-to-end"])
def test_a_merged_example_has_rows_frame_by_frame(chainlat, score, demo, tmp_path, kind, device):
    apart = made_case(chainlat, tmp_path / "apart", demo, kind=kind)
    if kind == "constrained":  # Merging keeps only the best of an example's opening epsilons.
        apart = with_random_outputs(chainlat, tmp_path, demo.graph, demo.egs, count=32)
    outputs = read_matrices(apart.outputs)
    commonest = np.bincount([len(matrix) for matrix in outputs.values()]).argmax()
    keys = [key for key, matrix in outputs.items() if len(matrix) == commonest]
    records = dict(
        text_egs.records(chainlat("nnet3-chain-copy-egs", f"ark:{apart.egs}", "ark,t:-").text)
    )
    alike = "".join(f"{key} {records[key]}</Nnet3ChainEg> " for key in keys).encode()
    merged = Case(demo.graph, tmp_path / "merged.ark", tmp_path / "merged_outputs.ark")
    size = f"--minibatch-size={len(keys)}"
    chainlat("nnet3-chain-merge-egs", size, "ark:-", f"ark:{merged.egs}", stdin=alike)
    name = merged.egs.read_bytes().split()[0].decode()

    def interleaved(matrices):
        return {name: np.stack([matrices[key] for key in keys], axis=1).reshape(-1, 72)}

    write_matrices(merged.outputs, interleaved(outputs))
    parts = score(apart, device, "--apply-deriv-weights")
    total = {name: np.sum([parts.lines[key] for key in keys], axis=0)}
    wanted = Scores(total, interleaved(parts.derivatives), interleaved(parts.xent), "")
    assert len(keys) > 2
    assert_close(score(merged, device, "--apply-deriv-weights", "--minibatch-size=2"), wanted)


@pytest.mark.parametrize("option", ["--minibatch-size=1", "--minibatch-size=7", "--num-threads=3"])
def test_batching_and_threads_change_nothing(score, demo, device, option):
    exact = device == "--device=cpu" or "threads" in option
    compare = assert_same_bits if exact else assert_close
    compare(score(demo, device, LEAKY, option), score(demo, device, LEAKY))


def test_the_least_memory_limit_named_does_work(chainlat, score, demo, device):
    message = failure(chainlat, device, "--memory-limit=1K", *demo.arguments)
    least = re.search(r"need at least (\d+) bytes", message)[1]
    assert_close(score(demo, device, LEAKY, f"--memory-limit={least}"), score(demo, device, LEAKY))


def test_options_come_from_a_config_file(score, demo, tmp_path):
    (tmp_path / "loss.conf").write_text("--leaky_hmm_coefficient=0.1  # As in the recipes.\n")
    got = score(demo, "--device=cpu", f"--config={tmp_path}/loss.conf")
    assert_same_bits(got, score(demo, "--device=cpu", LEAKY))


def test_derivatives_are_optional(chainlat, score, demo, tmp_path, device):
    wanted = score(demo, device, LEAKY)
    alone = chainlat("chain-objective", device, LEAKY, *demo.arguments).text
    xent = chainlat("chain-objective", device, LEAKY, *demo.arguments, "", f"ark:{tmp_path}/xent")
    assert alone == xent.text
    assert [float(line.split()[1]) for line in alone.splitlines()] == [
        objective for objective, _, _ in wanted.lines.values()
    ]
    assert_same_bits(replace(wanted, xent=read_matrices(tmp_path / "xent")), wanted)


def test_examples_without_an_output_are_counted(score, demo, tmp_path):
    some = dict(list(read_matrices(demo.outputs).items())[::-3])
    write_matrices(tmp_path / "some.ark", some)
    got = score(replace(demo, outputs=tmp_path / "some.ark"), "--device=cpu", LEAKY)
    assert set(got.lines) == set(some)
    assert_same_bits(got, score(demo, "--device=cpu", LEAKY), keys=some)
    assert "Scored 11 examples on cpu; 21 had no output" in got.log


@pytest.mark.parametrize("value", [np.nan, np.inf])
def test_a_bad_output_fails_its_example_alone(score, demo, tmp_path, device, value):
    outputs = read_matrices(demo.outputs)
    bad, *others = outputs
    outputs[bad][3, 5] = value
    write_matrices(tmp_path / "bad.ark", outputs)
    got = score(replace(demo, outputs=tmp_path / "bad.ark"), device, LEAKY)
    assert got.lines[bad] == (-10 * len(outputs[bad]), 0, len(outputs[bad]))
    assert not got.derivatives[bad].any()
    assert not got.xent[bad].any()
    assert re.search(f"WARNING .*key {bad}: .*NaN or infinite", got.log)
    assert "1 sequences failed" in got.log
    assert_same_bits(got, score(demo, device, LEAKY), keys=others)


def test_an_example_too_short_for_its_numerator_is_named(chainlat, score, demo, tmp_path, device):
    text = [text_egs.example(f"frames{n}", "end-to-end", n, label_dim=72) for n in (1, 2)]
    (tmp_path / "made.txt").write_text("".join(text))
    got = score(
        with_random_outputs(chainlat, tmp_path, demo.graph, tmp_path / "made.txt", 2), device
    )
    assert got.lines["frames1"] == (-10, 0, 1)
    assert got.derivatives["frames2"].any()
    assert re.findall("WARNING .*key (.*?): .*no path", got.log) == ["frames1"]


def failure(chainlat, *arguments, command="chain-objective", **settings):
    """The one error message of a command that fails."""
    log = chainlat(command, *arguments, status=1, **settings).log
    (message,) = re.findall("^ERROR .*", log, re.MULTILINE)
    assert "Overall" not in log
    return message


def test_a_graph_with_labels_beyond_the_outputs(chainlat, demo, tmp_path):
    (tmp_path / "made.txt").write_bytes(text_egs.archive(1))
    case = with_random_outputs(chainlat, tmp_path, demo.graph, tmp_path / "made.txt", count=1)
    message = failure(chainlat, *case.arguments)
    assert re.search(r"den\.fst: an arc from state \d+ .*label \d+ is outside 1 to 6", message)


@pytest.mark.parametrize("name", ["normalization.fst", "phone_lm.fst"])
def test_a_related_graph_in_place_of_the_denominator(chainlat, score, demo, sample, name):
    log = chainlat("chain-benchmark", "--pdfs=80", "--batch=1", "--frames=3", sample / name).log
    assert re.search(f"WARNING .*looks like a {name}", log)
    assert "WARNING" not in score(demo).log


@pytest.mark.parametrize(("name", "hint"), [("tree", "tree"), ("none", "No such")])
def test_another_file_in_place_of_the_graph(chainlat, demo, sample, name, hint):
    message = failure(chainlat, *replace(demo, graph=sample / name).arguments)
    assert re.search(f"sample/{name}.*{hint}", message)


@pytest.mark.parametrize("cut", [np.s_[1:], np.s_[:, 1:]])
def test_an_output_of_the_wrong_shape(chainlat, demo, tmp_path, cut):
    outputs = read_matrices(demo.outputs)
    key = list(outputs)[2]
    frames, outputs[key] = len(outputs[key]), outputs[key][cut]
    write_matrices(tmp_path / "wrong.ark", outputs)
    case = replace(demo, outputs=tmp_path / "wrong.ark")
    shapes = "is {} x {}, but its supervision needs {} x 72".format(*outputs[key].shape, frames)
    assert re.search(f"key {key}: .*wrong.ark {shapes}", failure(chainlat, *case.arguments))
    assert len(chainlat("chain-objective", *case.arguments, status=1).text.splitlines()) == 2


def test_examples_for_two_trees(chainlat, demo, tmp_path):
    text = text_egs.example("first", label_dim=72) + text_egs.example("second", label_dim=80)
    (tmp_path / "made.txt").write_text(text)
    case = with_random_outputs(chainlat, tmp_path, demo.graph, tmp_path / "made.txt", count=2)
    assert re.search(r"key \w+: .* (72|80) pdfs, .* (72|80)", failure(chainlat, *case.arguments))


@pytest.mark.parametrize("part", ["graph", "egs", "outputs"])
def test_a_cut_file(chainlat, demo, tmp_path, part):
    data = getattr(demo, part).read_bytes()
    (tmp_path / "cut").write_bytes(data[: len(data) // 2])
    message = failure(chainlat, *replace(demo, **{part: tmp_path / "cut"}).arguments)
    place = "" if part == "graph" else r"key \S+, "
    assert re.search(rf"/cut, {place}offset \d+: .*ends early", message)


def test_no_example_has_an_output(chainlat, demo):
    message = failure(chainlat, *replace(demo, outputs=Path("/dev/null")).arguments)
    assert re.search(r"none of the 32 examples in .*egs\.ark has an output in ark:/dev", message)


@pytest.mark.parametrize(
    ("place", "specifier"),
    [
        (0, "cat den.fst; exit 3 |"),
        (1, "ark:cat egs.ark; exit 3 |"),
        (2, "ark:cat output.ark; exit 3 |"),
        (3, "ark:| cat >/dev/null; exit 3"),
        (4, "ark:| cat >/dev/null; exit 3"),
    ],
)
def test_a_failed_pipe(chainlat, demo, sample, place, specifier):
    arguments = [*demo.arguments, "", ""]
    arguments[place] = specifier
    assert re.search("exit 3.*status 3", failure(chainlat, *arguments, cwd=sample))


@pytest.mark.parametrize("writers", [["ark:/dev/full"], ["ark:/dev/null", "ark,t:/dev/full"]])
def test_a_full_disk(chainlat, demo, writers):
    assert re.search("/dev/full.*No space", failure(chainlat, *demo.arguments, *writers))


def test_a_full_disk_under_standard_output(build, demo):
    with Path("/dev/full").open("w") as full:
        command = [build / "chainlat", "chain-objective", *demo.arguments]
        run = subprocess.run(command, stdout=full, stderr=subprocess.PIPE, text=True, check=False)
    assert run.returncode == 1
    assert re.search("ERROR .*standard output: No space", run.stderr)
    assert "Overall" not in run.stderr


def test_derivatives_do_not_overwrite_an_input(chainlat, demo, tmp_path):
    for part in ("graph", "egs", "outputs"):
        original, copy = getattr(demo, part).read_bytes(), tmp_path / part
        copy.write_bytes(original)
        assert part in failure(chainlat, *replace(demo, **{part: copy}).arguments, f"ark:{copy}")
        assert copy.read_bytes() == original


def test_cuda_without_a_gpu_says_why(chainlat, demo):
    hidden = {"CUDA_VISIBLE_DEVICES": ""}
    message = failure(chainlat, "--device=cuda", *demo.arguments, env=hidden)
    assert re.search("no NVIDIA driver was found|sees no GPU|stub", message)
    assert "examples on cpu" in chainlat("chain-objective", *demo.arguments, env=hidden).log


@pytest.mark.parametrize(
    "option",
    [
        "--device=gpu",
        "--leaky-hmm-coefficient=2",
        "--l2-regularize=-1",
        "--out-of-range-regularize=nan",
        "--minibatch-size=0",
        "--num-threads=0",
        "--memory-limit=lots",
    ],
)
def test_a_bad_option_is_named_before_anything_is_written(chainlat, demo, tmp_path, option):
    (tmp_path / "derivs").write_text("from an earlier run")
    message = failure(chainlat, option, *demo.arguments, f"ark:{tmp_path}/derivs")
    assert option.partition("=")[0] in message
    assert (tmp_path / "derivs").read_text() == "from an earlier run"


def benchmark(chainlat, *arguments):
    text = chainlat("chain-benchmark", "--repeats=1", *arguments).text
    return dict(field.split("=") for field in text.split())


@pytest.mark.parametrize("with_egs", [False, True])
def test_benchmark_prints_kaldis_line(chainlat, kaldi, demo, with_egs):
    arguments = ["--batch=5", "--frames=9", "--pdfs=80", "--repeats=1", demo.graph]
    arguments += [f"ark:{demo.egs}"] * with_egs
    ours = chainlat("chain-benchmark", *arguments).text.splitlines()[0]
    theirs = kaldi("chain-timing", *arguments).text.strip()
    assert re.sub(r"\d+\.\d{3}", "T", ours) == re.sub(r"\d+\.\d{3}", "T", theirs)


def test_benchmark_takes_the_examples_as_long_as_the_first(chainlat, demo, device):
    lengths = [len(matrix) for matrix in read_matrices(demo.outputs).values()]
    got = benchmark(chainlat, device, demo.graph, f"ark:{demo.egs}")
    assert (int(got["batch"]), int(got["frames"])) == (lengths.count(lengths[0]), lengths[0])
    assert (got["pdfs"], got["arcs"], f"--device={got['device']}") == ("72", "558", device)
    assert all(float(got[f"{name}_ms"]) > 0 for name in ("denominator", "loss", "pack"))


@pytest.mark.parametrize("option", ["--type=float16", "--type=bfloat16"])
def test_benchmark_has_narrow_types(chainlat, demo, option):
    sizes = ["--device=cpu", "--batch=4", "--frames=10", "--pdfs=80", "--time-major", demo.graph]
    wide, narrow = benchmark(chainlat, *sizes), benchmark(chainlat, option, *sizes)
    assert int(wide["memory_bytes"]) - int(narrow["memory_bytes"]) == 2 * 2 * (4 * 10 * 80)


@pytest.mark.parametrize(
    ("arguments", "wanted"),
    [
        (["den.fst"], "give egs or --pdfs"),
        (["--pdfs=10", "den.fst"], r"den\.fst: .*outside 1 to 10"),
        (["--pdfs=72", "--type=int8", "den.fst"], '--type: .*not "int8"'),
        (["den.fst", "ark:/dev/null"], "has no examples"),
    ],
)
def test_benchmark_refuses_bad_input(chainlat, sample, arguments, wanted):
    assert re.search(wanted, failure(chainlat, *arguments, command="chain-benchmark", cwd=sample))


def test_benchmark_refuses_merged_egs(chainlat, demo):
    merged = chainlat("nnet3-chain-merge-egs", "--minibatch-size=2", f"ark:{demo.egs}", "ark:-")
    message = failure(chainlat, demo.graph, "ark:-", command="chain-benchmark", stdin=merged.stdout)
    assert re.search("key merged.*holds 2 sequences, but the egs must be unmerged", message)
