"""`pip install` from each kind of source. Each compiles the library, so they run on request."""

import os
import re
import shutil
import subprocess
import sys
import sysconfig
import venv
from pathlib import Path

import pytest

ROOT = Path(__file__).resolve().parent.parent

pytestmark = pytest.mark.skipif(
    "CHAINLAT_TEST_PACKAGING" not in os.environ,
    reason="set CHAINLAT_TEST_PACKAGING=1 to pip install",
)

# With the folder, flags and compiler of CI's own build, ccache already has nearly every object.
SETTINGS = ["build-dir=build", "cmake.define.CHAINLAT_WERROR=ON", "cmake.define.CHAINLAT_CUDA=OFF"]
INSTALL = ["-m", "pip", "install", *(f"--config-settings={setting}" for setting in SETTINGS)]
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
    env |= {"TMPDIR": str(cwd), "CCACHE_BASEDIR": str(cwd), "CC": env.get("CC", "cc")}
    result = subprocess.run(command, capture_output=True, text=True, cwd=cwd, env=env, check=False)
    assert result.returncode == 0, result.stdout + result.stderr
    return result


def builds_and_hidden_files(folder, names):
    return [name for name in names if Path(folder) == ROOT and name.startswith(("build", "."))]


@pytest.mark.parametrize("source", ["git", "sdist"])
def test_the_package_and_program_work_outside_the_checkout(source, sample, tmp_path):
    venv.create(tmp_path / "env", with_pip=True)
    programs = tmp_path / "env" / "bin"
    target = f"git+{ROOT.as_uri()}"
    if source == "sdist":
        run(sys.executable, "-m", "build", "--sdist", "--outdir", tmp_path, ROOT, cwd=tmp_path)
        [target] = tmp_path.glob("*.tar.gz")
    run(programs / "python", *INSTALL, target, cwd=tmp_path)

    assert (
        run(programs / "python", "-c", USE_THE_PACKAGE, sample / "den.fst", cwd=tmp_path).stdout
        == "72\n"
    )
    copy = (programs / "chainlat", "lattice-copy", f"ark:{sample}/lat.ark", "ark,t:-")
    assert run(*copy, cwd=tmp_path).stdout == (sample / "lat.txt").read_text()


def test_the_installed_recipe_learns_the_digits(tmp_path):
    """The new environment borrows this one's packages, so that torch is not downloaded again."""
    venv.create(tmp_path / "env", with_pip=True)
    (packages,) = (tmp_path / "env" / "lib").glob("*/site-packages")
    (packages / "borrowed.pth").write_text(sysconfig.get_path("purelib"))
    python = tmp_path / "env" / "bin" / "python"
    source = shutil.copytree(ROOT, tmp_path / "source", ignore=builds_and_hidden_files)
    run(python, *INSTALL, f"{source}[recipe]", cwd=tmp_path)
    (tmp_path / "data").symlink_to(ROOT / "data")
    recipe = (python, "-m", "chainlat.recipe")
    run(*recipe, "train", "--epochs=8", "data/digits/train", "exp", cwd=tmp_path)
    log = run(*recipe, "transcribe", "exp", "data/digits/test", cwd=tmp_path).stderr
    assert float(re.search(r"^%WER ([\d.]+)", log, re.M)[1]) < 10  # Untrained, it is over 70.
