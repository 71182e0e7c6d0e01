"""What a killed command leaves must not pass for a finished file."""

import signal
import subprocess
import time

import pytest

COPY = "nnet3-chain-copy-egs"


def kill_when(ready, command, feed, **streams):
    """The command gets `feed`, and is killed while it waits for more."""
    process = subprocess.Popen(command, stdin=subprocess.PIPE, stderr=subprocess.DEVNULL, **streams)
    with process:
        process.stdin.write(feed)
        process.stdin.flush()
        wait_until(ready)
        process.kill()


def wait_until(ready):
    deadline = time.monotonic() + 60
    while not ready():
        assert time.monotonic() < deadline
        time.sleep(0.01)


def larger(path, size):
    return lambda: path.exists() and path.stat().st_size > size


@pytest.fixture
def egs(sample):
    return (sample / "egs.ark").read_bytes() * 2


@pytest.mark.parametrize("options", ["ark", "ark,t"])
@pytest.mark.parametrize("target", ["new", "old", "redirected"])
def test_a_killed_archive_is_refused_and_its_records_can_be_saved(
    chainlat, build, egs, tmp_path, options, target
):
    path = tmp_path / "out"
    with (path if target == "redirected" else tmp_path / "unused").open("wb") as stdout:
        if target == "old":
            path.write_bytes(b"old")
        name = "-" if target == "redirected" else path
        command = [build / "chainlat", COPY, "ark:-", f"{options}:{name}"]
        kill_when(larger(path, 200_000), command, egs, stdout=stdout)
    assert str(path) in chainlat(COPY, f"ark:{path}", "ark:/dev/null", status=1).log
    saved = chainlat(COPY, f"ark,p:{path}", f"{options}:-").stdout
    assert len(saved) > 100_000
    assert chainlat(COPY, "ark:-", f"{options}:-", stdin=egs).stdout.startswith(saved)


def test_files_without_a_record_yet_are_refused(chainlat, build, tmp_path):
    archive, script = tmp_path / "a.ark", tmp_path / "a.scp"
    command = [build / "chainlat", COPY, "ark:-", f"ark,scp:{archive},{script}"]
    kill_when(larger(script, 0), command, b"")
    for table in (f"ark:{archive}", f"scp:{script}", f"ark:cat {archive} |"):
        assert "is unfinished" in chainlat(COPY, table, "ark:/dev/null", status=1).log


def test_kaldi_refuses_a_killed_archive(kaldi, build, egs, tmp_path):
    path = tmp_path / "out"
    kill_when(larger(path, 100_000), [build / "chainlat", COPY, "ark:-", f"ark:{path}"], egs)
    kaldi(COPY, f"ark:{path}", "ark:/dev/null", status=-signal.SIGABRT)


@pytest.mark.parametrize(("copies", "least"), [(0.05, 0), (1, 200_000)])
def test_a_killed_pipe_ends_inside_a_record(chainlat, build, egs, tmp_path, copies, least):
    path, done = tmp_path / "out", tmp_path / "done"
    command = [build / "chainlat", COPY, "ark:-", f"ark:| cat >{path}; touch {done}"]
    kill_when(larger(path, least), command, egs[: int(copies * len(egs))])
    wait_until(done.exists)
    assert "ERROR" in chainlat(COPY, f"ark:{path}", "ark:/dev/null", status=1).log


def test_the_option_f_lets_others_follow_the_file(chainlat, build, egs, tmp_path):
    path = tmp_path / "out"
    whole = chainlat(COPY, "ark:-", "ark:-", stdin=egs).stdout
    command = [build / "chainlat", COPY, "ark:-", f"ark,f:{path}"]
    kill_when(larger(path, len(whole) - 1), command, egs + b"next ")
    assert path.read_bytes() == whole


@pytest.mark.parametrize("mode", ["wb", "ab"])
def test_finished_commands_leave_no_marker_in_a_shared_file(chainlat, build, egs, tmp_path, mode):
    path = tmp_path / "out"
    with path.open(mode) as stdout:
        for _ in range(2):
            command = [build / "chainlat", COPY, "ark:-", "ark:-"]
            subprocess.run(command, input=egs, stdout=stdout, stderr=subprocess.DEVNULL, check=True)
    assert path.read_bytes() == 2 * chainlat(COPY, "ark:-", "ark:-", stdin=egs).stdout
