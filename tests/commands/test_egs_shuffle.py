"""The shuffle-egs and subset-egs commands."""

import os
import resource
import signal
import subprocess
from pathlib import Path
from subprocess import PIPE

import pytest

from support import egs

KINDS = ["constrained", "discriminative"]


def run(chainlat, verb, data, *options, kind="constrained", **settings):
    return chainlat(egs.command(kind, verb), *options, "ark:-", "ark,t:-", stdin=data, **settings)


@pytest.mark.parametrize("kind", KINDS)
@pytest.mark.parametrize("buffer_size", [0, 7, 2_000_000_000])
def test_shuffle_is_a_permutation_that_the_seed_fixes(chainlat, kind, buffer_size):
    data = egs.archive(40, kind=kind, rich=True)
    first, again, other = (
        run(chainlat, "shuffle", data, f"--buffer-size={buffer_size}", f"--srand={seed}", kind=kind)
        for seed in (1, 1, 2)
    )
    assert first.text == again.text != other.text
    plain = run(chainlat, "copy", data, kind=kind).text
    assert first.text != plain
    assert sorted(egs.records(first.text)) == sorted(egs.records(plain))
    assert "Shuffled 40 examples" in first.log


@pytest.mark.parametrize("kind", KINDS)
def test_binary_output_is_that_of_a_copy(chainlat, kind):
    shuffled, copied = (
        chainlat(egs.command(kind, verb), "ark:-", "ark:-", stdin=egs.archive(1, kind=kind)).stdout
        for verb in ("shuffle", "copy")
    )
    assert shuffled == copied


def test_a_buffer_bounds_how_early_an_example_comes(chainlat):
    keys = egs.keys(run(chainlat, "shuffle", egs.archive(60), "--buffer-size=5").text)
    assert max(int(key[2:]) - position for position, key in enumerate(keys)) == 4


def test_memory_limit_changes_nothing_and_leaves_no_file(chainlat, tmp_path):
    data = egs.archive(50)
    results = {
        run(chainlat, "shuffle", data, f"--max-memory={size}", env={"TMPDIR": str(tmp_path)}).text
        for size in ("0", "20K", "1G")
    }
    assert len(results) == 1
    assert not list(tmp_path.iterdir())


def test_an_unusable_temporary_folder_is_named(chainlat, tmp_path):
    env = {"TMPDIR": str(tmp_path / "absent")}
    result = run(chainlat, "shuffle", egs.archive(9), "--max-memory=1K", env=env, status=1)
    assert f"temporary file in {tmp_path}/absent" in result.log
    assert result.stdout == b""


def test_a_full_temporary_folder_is_named_and_left_empty(build, sample, tmp_path):
    def fill_disk():
        signal.signal(signal.SIGXFSZ, signal.SIG_IGN)
        resource.setrlimit(resource.RLIMIT_FSIZE, (50_000, 50_000))

    arguments = ["nnet3-chain-shuffle-egs", "--max-memory=0", f"ark:{sample}/egs.ark", "ark:-"]
    result = subprocess.run(
        [build / "chainlat", *arguments],
        capture_output=True,
        env={**os.environ, "TMPDIR": str(tmp_path)},
        preexec_fn=fill_disk,
        check=False,
    )
    assert (result.returncode, result.stdout) == (1, b"")
    assert f"cannot write a temporary file in {tmp_path}" in result.stderr.decode()
    assert not list(tmp_path.iterdir())


@pytest.mark.parametrize("cause", [signal.SIGINT, signal.SIGKILL])
def test_a_stopped_shuffle_leaves_no_file(build, sample, tmp_path, cause):
    command = [build / "chainlat", "nnet3-chain-shuffle-egs", "--max-memory=0", "ark:-", "ark:-"]
    env = {**os.environ, "TMPDIR": str(tmp_path)}
    with subprocess.Popen(["env", "--default-signal", *command], stdin=PIPE, env=env) as child:
        child.stdin.write((sample / "egs.ark").read_bytes() * 8)
        child.stdin.flush()
        open_files = [link.readlink() for link in Path(f"/proc/{child.pid}/fd").iterdir()]
        child.send_signal(cause)
        assert child.wait() == -cause
    assert any(path.parent == tmp_path for path in open_files)
    assert not list(tmp_path.iterdir())


def test_an_archive_larger_than_memory_is_shuffled(build, sample, tmp_path):
    if b"__asan_init" in (build / "chainlat").read_bytes():
        pytest.skip("AddressSanitizer cannot run under a memory limit")
    limit = 16 << 20
    unit = (sample / "egs.ark").read_bytes()
    data = unit * (3 * limit // len(unit))
    result = subprocess.run(
        [build / "chainlat", "nnet3-chain-shuffle-egs", f"--max-memory={limit}", "ark:-", "ark:-"],
        input=data,
        capture_output=True,
        env={**os.environ, "TMPDIR": str(tmp_path)},
        preexec_fn=lambda: resource.setrlimit(resource.RLIMIT_DATA, (limit, limit)),
        check=True,
    )
    assert len(result.stdout) == len(data)


@pytest.mark.parametrize("kind", KINDS)
def test_subset(chainlat, kind):
    data = egs.archive(30, kind=kind)
    plain = egs.records(run(chainlat, "copy", data, kind=kind).text)
    ordered = run(chainlat, "subset", data, "--n=10", "--randomize-order=false", kind=kind)
    chosen = egs.records(ordered.text)
    assert chosen == [record for record in plain if record in chosen] != plain[:10]
    assert "Kept 10 of 30 examples" in ordered.log
    mixed = egs.records(run(chainlat, "subset", data, "--n=10", kind=kind).text)
    assert mixed != chosen
    assert sorted(mixed) == sorted(chosen)
    other = egs.records(run(chainlat, "subset", data, "--n=10", "--srand=1", kind=kind).text)
    assert sorted(other) != sorted(chosen)
    assert len(egs.keys(run(chainlat, "subset", data, kind=kind).text)) == 30
    assert run(chainlat, "subset", data, "--n=0", kind=kind).text == ""


@pytest.mark.parametrize("verb", ["shuffle", "subset"])
def test_empty_input_fails(chainlat, verb):
    assert "no examples" in run(chainlat, verb, b"", status=1).log
