"""Running the CUDA kernels on the host, in the emulator of tests/emulator."""

import os
import re
import subprocess
import sys

import pytest

FLAG = "CHAINLAT_TEST_EMULATED"


def emulated_environment(build):
    folder = build / "stand-ins" / "driver-emulator"
    if not folder.is_dir():
        pytest.skip("this build lacks the emulator")
    return {"LD_LIBRARY_PATH": str(folder), "CHAINLAT_KERNELS": "/dev/null"}


def is_emulated():
    return FLAG in os.environ


def rerun_emulated(path, build):
    """Runs a file's tests again, in a process that has the emulator as its driver."""
    if is_emulated():
        pytest.skip("this is that run")
    environment = os.environ | emulated_environment(build) | {FLAG: "1"}
    command = [sys.executable, "-m", "pytest", "-q", "-rs", "-p", "no:cacheprovider", path]
    result = subprocess.run(command, env=environment, capture_output=True, text=True, check=False)
    assert result.returncode == 0, result.stdout + result.stderr
    assert " passed, " in result.stdout, result.stdout
    reasons = re.findall(r"^SKIPPED .*?:\d+: (.*)", result.stdout, re.MULTILINE)
    unexcused = [reason for reason in reasons if not reason.startswith("the reference data")]
    assert unexcused == ["this is that run"], result.stdout
