"""The decoding commands with --device=cuda, on a GPU and in the emulator, against the CPU."""

import itertools
import re

import numpy as np
import pytest

from support.ctc_outputs import ANIMALS, LETTERS, frames, text_archive
from support.emulator import emulated_environment
from support.profiles import ranges, read_trace


@pytest.fixture(params=["emulator", "gpu"])
def run(request, chainlat, build, tmp_path):
    if request.param == "gpu" and "GPU 0" not in chainlat("doctor").text:
        pytest.skip("no GPU is usable; chainlat doctor says why")
    environment = emulated_environment(build) if request.param == "emulator" else None
    return lambda line, **how: chainlat(*line.split(), cwd=tmp_path, env=environment, **how)


@pytest.fixture
def decode(tmp_path):
    cat = frames("_ T H E | B/C A T _")
    outputs = {
        "cat": cat,
        "nan": np.where(np.arange(len(cat))[:, None] == 4, np.nan, cat),
        "narrow": cat[:, :3],
        "none": [],
        "bat": frames("O L D | C/B A T"),
        "new": frames("_ _ H E L L _ L O | _ C O W A R D"),
    }
    (tmp_path / "tokens").write_text("\n".join(LETTERS))
    (tmp_path / "lm").write_text(ANIMALS)
    (tmp_path / "outputs").write_text(text_archive(outputs))
    (tmp_path / "boosts").write_text("bat CAT 9\n")
    return "decode --tokens=tokens --lm=lm --boost-by-key=boosts {} ark:outputs".format


@pytest.mark.parametrize("batching", ["", "--batch-size=1", "--batch-size=4 --num-threads=3"])
def test_decode_writes_and_reports_what_the_cpu_does(run, decode, tmp_path, batching):
    options = "--viterbi --nbest=3 --ctm={0}.ctm --lattices=ark:{0}.lat --device={0} "
    cpu, cuda = (run(decode(options.format(name) + batching)) for name in ("cpu", "cuda"))
    assert "bat-1 OLD CAT" in cuda.text
    assert "key nan: the outputs have NaN at frame 4" in cuda.log
    assert "key narrow: the outputs have 3 columns" in cuda.log
    assert (cuda.text, cuda.log) == (cpu.text, cpu.log)
    for kind in ("ctm", "lat"):
        assert (tmp_path / f"cuda.{kind}").read_bytes() == (tmp_path / f"cpu.{kind}").read_bytes()


def test_the_records_before_a_damaged_one_are_decoded(run, decode, tmp_path):
    (tmp_path / "outputs").write_text((tmp_path / "outputs").read_text()[:-40])
    cpu, cuda = (run(decode(f"--device={name}"), status=1) for name in ("cpu", "cuda"))
    assert "bat OLD CAT" in cuda.text
    assert (cuda.text, cuda.log) == (cpu.text, cpu.log)


def test_room_and_memory_limit(run, decode, tmp_path):
    flat = np.full((9, len(LETTERS)), -np.log(len(LETTERS)))
    (tmp_path / "outputs").write_text(text_archive({"flat": flat, "cat": frames("C A T")}))
    result = run(decode("--device=cuda --room=16 --memory-limit=100K"))
    assert re.findall(r"key (\w+): the search outgrew its room", result.log) == ["flat"]
    assert result.text.endswith("cat CAT\n")
    assert "the memory limit is" in run(decode("--device=cuda --memory-limit=1K"), status=1).log
    assert "the room must be" in run(decode("--device=cuda --room=-1"), status=1).log
    assert "cpu or cuda" in run(decode("--device=gpu"), status=1).log


def test_the_trace_and_the_memory_profile_cover_the_search(run, decode, tmp_path):
    run(decode("--device=cuda --trace=trace.json --memory-profile=memory.csv"))
    names = {event["name"] for event in ranges(read_trace(tmp_path / "trace.json"), "host")}
    assert {"prepare search", "search", "search frames", "fetch paths", "read paths"} <= names
    profile = (tmp_path / "memory.csv").read_text()
    assert all(name in profile for name in ("lexicon", "outputs", "trellises", "handover"))


def test_latgen_writes_the_cpus_lattices(run, sample, tmp_path):
    rng = np.random.default_rng(0)
    egs = run(f"nnet3-chain-copy-egs ark:{sample}/egs.ark ark,t:-").text
    num_pdfs = int(egs.partition("<LabelDim>")[2].split()[0])
    arcs = [
        f"{s} {rng.integers(30)} {rng.integers(1, 9)} {rng.integers(3)} {rng.random():.2f}\n"
        for s, _ in itertools.product(range(30), range(4))
    ]
    (tmp_path / "graph").write_text("".join(arcs) + "7 3 0 1 0.5\n3\n9\n")
    outputs = {f"u{n}": rng.normal(size=(n, num_pdfs)) for n in (12, 0, 20)}
    (tmp_path / "outputs").write_text(text_archive(outputs))
    (tmp_path / "model").symlink_to(sample / "0.trans_mdl")
    latgen = "latgen-faster-mapped --lattice-beam=2 --device={} model {} ark:outputs ark:-"
    cpu, cuda = (run(latgen.format(name, "graph")) for name in ("cpu", "cuda"))
    assert "Done 2 utterances, failed for 1" in cuda.log
    assert (cuda.stdout, cuda.log) == (cpu.stdout, cpu.log)
    assert "needs one graph for all" in run(latgen.format("cuda", "ark:graphs"), status=1).log


@pytest.mark.slow
def test_real_outputs_give_the_cpus_words(run, shared):
    folder = shared / "lvcsr"
    files = f"--tokens={folder}/tokens.txt --lm={folder}/pruned.arpa.gz --boost={folder}/boost.txt"
    cpu, cuda = (
        run(f"decode {files} --viterbi --device={name} ark:{folder}/noisy.ark")
        for name in ("cpu", "cuda")
    )
    assert cuda.text.count("\n") == 70
    assert (cuda.text, cuda.log) == (cpu.text, cpu.log)


def test_with_no_gpu_the_error_says_why(chainlat, decode, tmp_path):
    hidden = {"CUDA_VISIBLE_DEVICES": ""}
    result = chainlat(*decode("--device=cuda").split(), cwd=tmp_path, env=hidden, status=1)
    assert re.search("driver|GPU", result.log)
    assert result.text == ""
