"""`pip install` from each kind of source. Each compiles the library, so they run on request."""

import os
import subprocess
import sys
import venv
from pathlib import Path

import pytest

ROOT = Path(__file__).resolve().parent.parent

pytestmark = pytest.mark.skipif(
    "CHAINLAT_TEST_PACKAGING" not in os.environ,
    reason="set CHAINLAT_TEST_PACKAGING=1 to pip install",
)

USE_THE_PACKAGE = """
import importlib.metadata, importlib.resources, sys
import chainlat
assert chainlat.__file__.startswith(sys.prefix)
assert chainlat.__version__ == importlib.metadata.version("chainlat")
assert importlib.resources.files("chainlat").joinpath("py.typed").is_file()
assert "Tag: py3-none-" in importlib.metadata.distribution("chainlat").read_text("WHEEL")
print(chainlat.Denominator(sys.argv[1]).num_pdfs)
"""


def run(*command, cwd):
    env = {k: v for k, v in os.environ.items() if k not in ("PYTHONPATH", "CHAINLAT_BUILD")}
    result = subprocess.run(command, capture_output=True, text=True, cwd=cwd, env=env, check=False)
    assert result.returncode == 0, result.stdout + result.stderr
    return result.stdout


@pytest.mark.parametrize("source", ["checkout", "git", "sdist"])
def test_the_package_and_program_work_outside_the_checkout(source, sample, tmp_path):
    venv.create(tmp_path / "env", with_pip=True)
    programs = tmp_path / "env" / "bin"
    target = {"checkout": ROOT, "git": f"git+{ROOT.as_uri()}"}.get(source)
    if source == "sdist":
        run(sys.executable, "-m", "build", "--sdist", "--outdir", tmp_path, ROOT, cwd=tmp_path)
        [target] = tmp_path.glob("*.tar.gz")
    without_kernels = "--config-settings=cmake.define.CHAINLAT_CUDA=OFF"
    run(programs / "pip", "install", without_kernels, target, cwd=tmp_path)

    assert (
        run(programs / "python", "-c", USE_THE_PACKAGE, sample / "den.fst", cwd=tmp_path) == "72\n"
    )
    copy = (programs / "chainlat", "lattice-copy", f"ark:{sample}/lat.ark", "ark,t:-")
    assert run(*copy, cwd=tmp_path) == (sample / "lat.txt").read_text()
