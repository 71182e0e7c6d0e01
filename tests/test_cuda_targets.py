"""Which GPU architectures a build compiles for, with stand-ins for nvcc and nvidia-smi."""

import os
import subprocess
from pathlib import Path

import pytest

MODULE = Path(__file__).resolve().parent.parent / "cmake" / "CudaTargets.cmake"
KNOWN = {"11.8": "35 60 61 70 75 80 86 89 90", "13.0": "75 80 86 89 90 100 103 120"}


def write_program(path, body):
    path.write_text(f"#!/bin/sh\n{body}\n")
    path.chmod(0o755)
    return path


def choose(folder, toolkit, gpus, **variables):
    """Returns CMake's messages. With `gpus` None, nvidia-smi fails as it does with no driver."""
    for version, known in KNOWN.items():
        listing = f"printf 'sm_%s\\n' {known}"
        body = f'if [ "$1" = --version ]; then echo "release {version}"; else {listing}; fi'
        write_program(folder / version, body)
    write_program(folder / "nvidia-smi", f"echo {gpus}" if gpus else "echo driver 7.5; exit 9")
    script = folder / "choose.cmake"
    script.write_text(
        f"cmake_minimum_required(VERSION 3.18)\ninclude({MODULE})\nchoose_cuda_targets()\n"
        'message("${second_architectures} | ${first_architectures} | ${ptx_architectures}")\n'
    )
    settings = [f"-DCHAINLAT_{name}={value}" for name, value in variables.items()]
    command = ["cmake", f"-DCHAINLAT_NVCC={folder / toolkit}", *settings, "-P", script]
    env = os.environ | {"PATH": f"{folder}{os.pathsep}{os.environ['PATH']}"}
    result = subprocess.run(command, env=env, capture_output=True, text=True, check=False)
    return result.stderr.strip()


@pytest.mark.parametrize(
    ("toolkit", "gpus", "variables", "expected"),
    [
        ("13.0", "9.0 9.0", {}, "| 90 | 90;75"),
        ("13.0", "8.6 12.0", {}, "| 120;86 | 120;75"),
        ("13.0", "7.5", {}, "| 75 | 75"),
        ("13.0", None, {}, "| 90;80 | 90;75"),
        ("13.0", None, {"TESTS": "ON"}, "| 90 | 90;75"),
        ("11.8", "12.0", {}, "| 90;80 | 90;60"),
        ("11.8", "3.5 7.0", {}, "| 70 | 70;60"),
        ("11.8", "8.6", {"CUDA_ARCHITECTURES": "all"}, "| 90;80;75;70;60 | 90;60"),
        ("13.0", "8.6", {"CUDA_ARCHITECTURES": "90"}, "| 90 | 90"),
        ("13.0", None, {"CUDA_ARCHITECTURES": "75;100;86"}, "| 100;86;75 | 100;75"),
    ],
)
def test_machine_code_and_ptx(tmp_path, toolkit, gpus, variables, expected):
    assert choose(tmp_path, toolkit, gpus, **variables) == expected


def test_a_second_compiler_serves_what_the_first_cannot(tmp_path):
    chosen = choose(tmp_path, "11.8", None, CUDA_ARCHITECTURES="all", SECOND_NVCC=tmp_path / "13.0")
    assert chosen == "120;100 | 90;80;75;70;60 | 90;60"


def test_an_unknown_architecture_is_refused(tmp_path):
    chosen = choose(tmp_path, "13.0", None, CUDA_ARCHITECTURES="60;90")
    assert "CUDA 13.0 cannot compile for: 60" in chosen
