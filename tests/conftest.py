"""Fixtures for every pytest folder: our program, Kaldi's, and the data."""

import os
import re
import subprocess
from pathlib import Path

import pytest

ROOT = Path(__file__).resolve().parent.parent

# Tests run side by side, so an idle thread that spins takes the core that its team is waiting for.
os.environ.setdefault("OMP_WAIT_POLICY", "PASSIVE")
os.environ.setdefault("OPENBLAS_NUM_THREADS", "1")


@pytest.hookimpl(tryfirst=True)
def pytest_collection_modifyitems(items):
    """Comparing with Kaldi, reading the real data and starting ranks all take seconds."""
    for item in items:
        if {"kaldi", "shared", "torchrun"} & set(item.fixturenames):
            item.add_marker(pytest.mark.slow)


class Programs:
    """Runs the commands of one toolkit: `chainlat("lattice-copy", "ark:a", "ark,t:-").stdout`."""

    def __init__(self, command_line, folder):
        self.command_line = command_line
        self.folder = folder

    def __call__(self, name, *args, status=0, stdin=b"", cwd=None, env=None, timeout=600):
        """Checks the exit status. The result has `stdout` as bytes, and `text` and `log` as str.

        `log` lacks the echoed command line, which would satisfy any search for an argument.
        """
        path = f"{self.folder}{os.pathsep}{os.environ['PATH']}"
        result = subprocess.run(
            [*self.command_line(name), *map(str, args)],
            input=stdin,
            capture_output=True,
            cwd=cwd,
            env={**os.environ, "PATH": path, **(env or {})},
            timeout=timeout,
            check=False,
        )
        result.text = result.stdout.decode(errors="replace")
        echo = rf"\A'?{re.escape(str(self.command_line(name)[0]))}'? .*\n"
        result.log = re.sub(echo, "", result.stderr.decode(errors="replace"))
        assert result.returncode == status, f"{name} exited with {result.returncode}:\n{result.log}"
        return result


@pytest.fixture(scope="session")
def build():
    return Path(os.environ.get("CHAINLAT_BUILD", ROOT / "build")).resolve()


@pytest.fixture(scope="session")
def chainlat(build):
    """Our commands. Pipes inside their specifiers find our Kaldi-named links."""
    return Programs(lambda name: [build / "chainlat", name], build / "kaldi-bin")


@pytest.fixture(scope="session")
def kaldi():
    """Kaldi's programs. Pipes inside their specifiers find Kaldi's too."""
    if "KALDI_BIN" not in os.environ:
        pytest.skip("set KALDI_BIN to the folder of Kaldi's programs to compare with them")
    folder = Path(os.environ["KALDI_BIN"])
    return Programs(lambda name: [folder / name], folder)


@pytest.fixture(scope="session")
def sample():
    return ROOT / "data" / "sample"


@pytest.fixture(scope="session")
def shared():
    """The folder with an4, public and workloads."""
    folder = Path(os.environ.get("CHAINLAT_DATA", ROOT.parent / "shared" / "data")).resolve()
    if not folder.is_dir():
        pytest.skip(f"the reference data is not in {folder}; set CHAINLAT_DATA")
    return folder
