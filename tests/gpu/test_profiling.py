"""The profiler against NVIDIA's own tools, on a real GPU. `pytest -s` shows the figures."""

import os
import re
import shutil
import subprocess
from pathlib import Path

import pytest

from support.profiles import (
    MIB,
    amendment,
    memory_over_time,
    own_total,
    ranges,
    read_profile,
    read_trace,
)


@pytest.fixture(scope="module", autouse=True)
def doctor(build):
    report = subprocess.run(
        [build / "chainlat", "doctor"], capture_output=True, text=True, check=False
    ).stdout
    if not re.search(r"GPU 0 +(ok|FAILED)", report):
        pytest.skip("no GPU is usable; chainlat doctor says why")
    return report


@pytest.fixture
def workload(sample):
    """The arguments of chain-benchmark for a graph whose memory dwarfs the driver's rounding."""
    russian = Path(os.environ.get("CHAINLAT_DATA", sample)) / "workloads" / "russian"
    if russian.is_dir():
        return [russian / "den.fst", f"ark:{russian}/cegs.ark"]
    return ["--pdfs=1000", "--frames=500", sample / "den.fst"]


def need(program):
    if shutil.which(program) is None:
        pytest.skip(f"{program} is not on PATH")


def test_doctor_passes(doctor):
    print(doctor)
    assert re.search(r"GPU 0 +ok", doctor)
    assert re.search(r"NVML +driver \d+", doctor)


def test_total_agrees_with_nvidia_smi(chainlat, sample, tmp_path):
    need("nvidia-smi")
    # The first byte of the derivatives comes after the loss has run, and the program keeps its
    # memory until this command has ended.
    ask = (
        "head -c 1 >/dev/null; echo $PPID >pid; nvidia-smi --query-compute-apps=pid,used_memory "
        "--format=csv,noheader,nounits >processes; cat >/dev/null"
    )
    log = chainlat(
        "chain-objective",
        "--device=cuda",
        "--memory-profile=memory.csv",
        sample / "den.fst",
        f"ark:{sample}/egs.ark",
        f"ark:{sample}/output.ark",
        f"ark:| {ask}",
        cwd=tmp_path,
    ).log
    rows = read_profile(tmp_path / "memory.csv")
    listed = (tmp_path / "processes").read_text()
    assert amendment(rows, "0") is not None, f"{log}\nnvidia-smi lists: {listed}"
    total = (own_total(rows, "0") + amendment(rows, "0")) / MIB
    print(f"profile: {total:.1f} MiB; nvidia-smi (PID, MiB): {listed.strip()}")
    used = dict(line.split(", ") for line in listed.splitlines())
    assert total == pytest.approx(int(used[(tmp_path / "pid").read_text().strip()]), abs=2)


def test_amendment_stays_when_the_batch_grows_fourfold(chainlat, workload, tmp_path):
    own, amended = [], []
    for batch in (32, 128):
        path = tmp_path / f"{batch}.csv"
        options = ["--device=cuda", "--repeats=1", f"--batch={batch}", f"--memory-profile={path}"]
        log = chainlat("chain-benchmark", *options, *workload).log
        rows = read_profile(path)
        assert amendment(rows, "0") is not None, log
        own.append(own_total(rows, "0") / MIB)
        amended.append(amendment(rows, "0") / MIB)
        print(f"batch {batch}: our rows {own[-1]:.1f} MiB, nvml_amend {amended[-1]:.1f} MiB")
    assert own[1] - own[0] > 100
    assert abs(amended[1] - amended[0]) < 8


def test_trace_has_gpu_times(chainlat, workload, tmp_path):
    path = tmp_path / "trace.json"
    chainlat("chain-benchmark", "--device=cuda", "--repeats=3", f"--trace={path}", *workload)
    events = read_trace(path)
    on_gpu = [event for event in ranges(events, "gpu") if event["name"] == "denominator"]
    on_host = [event for event in ranges(events, "host") if event["name"] == "denominator"]
    print("denominator on the GPU, ms:", [round(event["dur"] / 1000, 3) for event in on_gpu])
    print("GPU ranges:", sorted({event["name"] for event in ranges(events, "gpu")}))
    assert len(on_gpu) == len(on_host) >= 4
    whole = ranges(events, "host")[0]
    for work, queueing in zip(on_gpu, on_host, strict=True):
        assert work["dur"] > 0
        assert queueing["ts"] <= work["ts"] + 1
        assert work["ts"] + work["dur"] <= whole["ts"] + whole["dur"]
    held = memory_over_time(events, "gpu 0")
    assert max(held) > 100 * MIB
    assert held[-1] == 0


def test_nsight_compute_selects_kernels_by_range(doctor, build, sample):
    need("ncu")
    if not re.search(r"NVTX +yes", doctor):
        pytest.skip("this build has no NVTX")

    def kernels_in(name):
        ncu = ["ncu", "--clock-control=none", "--metrics=launch__grid_size", "--launch-count=20"]
        ncu += ["--nvtx", f"--nvtx-include=chainlat@{name}/"]
        program = [build / "chainlat", "chain-benchmark", "--device=cuda", "--repeats=1"]
        program += ["--batch=2", sample / "den.fst", f"ark:{sample}/egs.ark"]
        run = subprocess.run(ncu + program, capture_output=True, text=True, check=False)
        if "ERR_NVGPUCTRPERM" in run.stdout + run.stderr:
            pytest.skip("this user may not read the GPU's performance counters")
        assert run.returncode == 0, run.stdout + run.stderr
        kernels = set(re.findall(r'==PROF== Profiling "(\w+)', run.stdout))
        print(f"ncu selects in {name}: {sorted(kernels)}")
        return kernels

    # The numerator is queued while the denominator's range is open, so its passes are compared.
    backward, numerator = kernels_in("backward"), kernels_in("numerator")
    assert backward
    assert numerator
    assert not backward & numerator
    assert backward < kernels_in("denominator")


def test_running_out_of_memory_is_explained(chainlat, sample):
    # The outputs alone would take 1.5 TiB, so the first request is refused and nothing is filled.
    sizes = ["--batch=10000", "--frames=2000", "--pdfs=20000"]
    log = chainlat("chain-benchmark", "--device=cuda", *sizes, sample / "den.fst", status=1).log
    print(log)
    assert re.search(r"asked for 1\.46 TiB, with [\d.]+ GiB free of [\d.]+ GiB", log)
    assert re.search(r"largest holders: \w+:\w+", log)
    assert re.search(r"minibatch size of \d+ would fit", log)
