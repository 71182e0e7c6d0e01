"""Fixtures for the Python package. `-o pythonpath=tests` tests an installed copy of it instead."""

import os
import subprocess
import sys
from pathlib import Path
from typing import NamedTuple

import numpy as np
import pytest

import chainlat
from support.emulator import is_emulated

ROOT = Path(__file__).resolve().parents[2]


class Scored(NamedTuple):
    """Examples of several lengths, with a network's padded outputs and Kaldi's objectives."""

    examples: list[chainlat.Example]
    outputs: np.ndarray
    lengths: list[int]
    objectives: np.ndarray


def read_scored(egs, outputs, objectives):
    examples = dict(chainlat.read_table(f"ark:{egs}", chainlat.EXAMPLE))
    matrices = dict(chainlat.read_table(f"ark:{outputs}", chainlat.MATRIX))
    lengths = [len(matrices[key]) for key in examples]
    padded = [np.pad(m, ((0, max(lengths) - len(m)), (0, 0))) for m in map(matrices.get, examples)]
    return Scored(
        list(examples.values()), np.stack(padded), lengths, np.loadtxt(objectives, usecols=1)
    )


@pytest.fixture(scope="session")
def scored(sample):
    return read_scored(sample / "egs.ark", sample / "output.ark", sample / "objf.txt")


@pytest.fixture(scope="session")
def denominator(sample):
    return chainlat.Denominator(sample / "den.fst")


@pytest.fixture(scope="session", params=["constrained", "unconstrained", "e2e"])
def an4_scored(request, shared):
    """Also gives the graph that goes with each kind of example."""
    stem = shared / "an4" / "outputs" / request.param
    graph = shared / "an4" / "model" / ("e2e/den.fst" if request.param == "e2e" else "den.fst")
    return read_scored(f"{stem}.egs.ark", f"{stem}.output.ark", f"{stem}.objf.txt"), graph


@pytest.fixture(scope="session")
def cuda():
    torch = pytest.importorskip("torch")
    if not torch.cuda.is_available():
        pytest.skip("torch finds no GPU")
    return torch.device("cuda", 0)


@pytest.fixture
def gpu(request, monkeypatch):
    """A GPU, or the emulator. Its device memory is the host's, so there any tensor will do."""
    if not is_emulated():
        return request.getfixturevalue("cuda")
    torch = pytest.importorskip("torch")
    monkeypatch.setattr(torch.Tensor, "is_cuda", True, raising=False)
    monkeypatch.setattr("chainlat.torch._batches.stream_of", lambda device: 0)
    return torch.device("cpu")


@pytest.fixture(params=["cpu", "cuda"])
def device(request):
    if request.param == "cuda":
        return request.getfixturevalue("cuda")
    return pytest.importorskip("torch").device("cpu")


@pytest.fixture(scope="session")
def python():
    """Runs another interpreter on the package under test, and returns what it prints."""

    def run(*args, cwd=ROOT, env=None, status=0):
        paths = [str(Path(chainlat.__file__).parent.parent), os.environ.get("PYTHONPATH", "")]
        settings = {"PYTHONPATH": os.pathsep.join(filter(None, paths)), "OMP_NUM_THREADS": "1"}
        if "CHAINLAT_BUILD" in os.environ:
            settings["CHAINLAT_BUILD"] = str(Path(os.environ["CHAINLAT_BUILD"]).resolve())
        result = subprocess.run(
            [sys.executable, *map(str, args)],
            capture_output=True,
            text=True,
            cwd=cwd,
            env={**os.environ, **settings, **(env or {})},
            timeout=900,
            check=False,
        )
        assert result.returncode == status, result.stderr
        return result.stdout if status == 0 else result.stderr

    return run


@pytest.fixture(scope="session")
def torchrun(python):
    """Runs a script as two ranks on loopback."""
    launcher = ("-m", "torch.distributed.run", "--nproc-per-node=2", "--rdzv-backend=c10d")
    address = ("--rdzv-endpoint=127.0.0.1:0", "--local-addr=127.0.0.1")
    return lambda *args: python(*launcher, *address, *args, env={"GLOO_SOCKET_IFNAME": "lo"})
