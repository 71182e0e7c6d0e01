"""--trace, --memory-profile and doctor, with stand-ins where NVIDIA's libraries are wanted."""

import re
import subprocess

import pytest

from support.profiles import (
    MIB,
    amendment,
    memory_over_time,
    own_total,
    range_paths,
    ranges,
    read_profile,
    read_trace,
)


@pytest.fixture
def stand_ins(build):
    """Gives the paths of the named stand-in folders, joined for LD_LIBRARY_PATH."""

    def find(*names):
        folders = [build / "stand-ins" / name for name in names]
        if not all(folder.is_dir() for folder in folders):
            pytest.skip(f"this build lacks the stand-ins {names}")
        return ":".join(map(str, folders))

    return find


@pytest.fixture
def idle_gpu(stand_ins, sample):
    """The environment of a 64 MiB GPU that takes any file for kernels, and runs none."""
    return {
        "LD_LIBRARY_PATH": stand_ins("driver-550", "nvml-535043"),
        "CHAINLAT_KERNELS": str(sample / "den.fst"),
    }


@pytest.fixture
def objective(sample):
    return [sample / "den.fst", f"ark:{sample}/egs.ark", f"ark:{sample}/output.ark"]


@pytest.mark.parametrize("device", ["cpu", "reference"])
def test_profiling_changes_no_result(chainlat, objective, tmp_path, device):
    def run(*options):
        command = ["chain-objective", f"--device={device}", *options, *objective, "ark:derivs"]
        return chainlat(*command, cwd=tmp_path).stdout, (tmp_path / "derivs").read_bytes()

    assert run() == run("--trace=trace.json", "--memory-profile=memory.csv")
    rows = read_profile(tmp_path / "memory.csv")
    events = read_trace(tmp_path / "trace.json")
    assert {row.device for row in rows} == {"cpu"}
    assert all(re.fullmatch(r"\w+:\w+", row.name) and row.requested <= row.actual for row in rows)
    assert {"denominator:alpha", "graph:arcs", "minibatch:outputs"} <= {row.name for row in rows}
    held = memory_over_time(events, "cpu")
    assert max(held) == own_total(rows, "cpu")
    assert held[-1] == 0
    stages = {path.rpartition("/")[2] for path in range_paths(events)}
    assert {"read", "pack", "prepare graph", "loss", "numerator", "denominator", "write"} <= stages


def test_workspace_is_counted_once(chainlat, sample, tmp_path):
    path = tmp_path / "memory.csv"
    options = ["--device=cpu", "--batch=16", "--frames=30", "--pdfs=72", f"--memory-profile={path}"]
    text = chainlat("chain-benchmark", *options, sample / "den.fst").text
    rows = read_profile(path)
    workspace = [
        row.requested
        for row in rows
        if row.name == "loss:workspace" or (row.reused and not row.name.startswith("packing:"))
    ]
    assert len(workspace) > 3
    assert sum(workspace) == int(re.search(r"workspace_bytes=(\d+)", text)[1])
    assert [row.requested for row in rows if row.name == "minibatch:outputs"] == [16 * 30 * 72 * 4]


def test_files_are_written_after_a_failure(chainlat, objective, tmp_path):
    (tmp_path / "cut.ark").write_bytes(objective[0].with_name("egs.ark").read_bytes()[:100_000])
    options = ["--device=cpu", "--trace=trace.json", "--memory-profile=memory.csv"]
    arguments = [objective[0], "ark:cut.ark", objective[2]]
    log = chainlat("chain-objective", *options, *arguments, status=1, cwd=tmp_path).log
    assert re.search(r"ERROR .*cut\.ark", log)
    assert "denominator:alpha" in {row.name for row in read_profile(tmp_path / "memory.csv")}
    assert "chain-objective/loss" in range_paths(read_trace(tmp_path / "trace.json"))


@pytest.mark.parametrize("option", ["--trace", "--memory-profile"])
def test_an_unwritable_file_fails_the_command(chainlat, objective, tmp_path, option):
    early = chainlat("chain-objective", f"{option}={tmp_path}/no/file", *objective, status=1)
    assert re.search(f"ERROR .*{option}: .*no/file", early.log)
    assert early.text == ""
    late = chainlat("chain-objective", f"{option}=/dev/full", *objective, status=1)
    assert re.search(f"ERROR .*{option}: .*/dev/full", late.log)


STAGES = [
    ("nnet3-chain-merge-egs", "--minibatch-size=1:4 ark:egs.ark ark:/dev/null", "merge"),
    ("lattice-determinize-pruned", "ark:lat.ark ark:/dev/null", "determinize"),
    ("lattice-prune", "ark:lat.ark ark:/dev/null", "prune"),
    ("lattice-best-path", "ark:lat.ark ark:/dev/null", "best path"),
    ("lattice-to-nbest", "ark:lat.ark ark:/dev/null", "n-best"),
    ("lattice-to-post", "ark:lat.ark ark:/dev/null", "forward-backward"),
    ("lattice-mbr-decode", "ark:lat.ark ark:/dev/null", "mbr"),
    (
        "lattice-align-words",
        "word_boundary.int 0.trans_mdl ark:lat.ark ark:/dev/null",
        "align words",
    ),
    ("chain-objective", "--device=cpu den.fst ark:egs.ark ark:output.ark", "denominator"),
]


@pytest.mark.parametrize(("command", "arguments", "stage"), STAGES)
def test_stages_are_traced(chainlat, sample, tmp_path, command, arguments, stage):
    chainlat(command, f"--trace={tmp_path}/trace.json", *arguments.split(), cwd=sample)
    paths = range_paths(read_trace(tmp_path / "trace.json"))
    assert all(path.startswith(command) for path in paths)
    assert {"read", stage} <= {path.rpartition("/")[2] for path in paths}


def nvtx_paths(log):
    """The ranges of tests/profiling/nvtx_tool.c's log as "outer/inner"; they must balance."""
    paths, stack = [], []
    for name, brace in re.findall(r"([^{}]*)([{}])", log):
        if brace == "{":
            stack.append(name)
            paths.append("/".join(stack))
        else:
            stack.pop()
    assert stack == []
    return paths


@pytest.mark.parametrize("cut", [False, True])
@pytest.mark.parametrize(("command", "arguments", "stage"), [STAGES[0], STAGES[1], STAGES[-1]])
def test_an_nvtx_tool_sees_the_ranges_of_the_trace(
    chainlat, stand_ins, sample, tmp_path, command, arguments, stage, cut
):
    if not re.search("NVTX +yes", chainlat("doctor").text):
        pytest.skip("this build has no NVTX")
    tool = {
        "NVTX_INJECTION64_PATH": f"{stand_ins('nvtx-tool')}/nvtx-tool.so",
        "NVTX_TOOL_LOG": str(tmp_path / "nvtx.log"),
    }
    source = re.search(r"ark:(\S+)", arguments)
    data = (sample / source[1]).read_bytes()
    chainlat(
        command,
        f"--trace={tmp_path}/trace.json",
        *arguments.replace(source[0], "ark:-").split(),
        stdin=data[:-10] if cut else data,
        status=int(cut),
        cwd=sample,
        env=tool,
    )
    seen = nvtx_paths((tmp_path / "nvtx.log").read_text())
    assert seen == range_paths(read_trace(tmp_path / "trace.json"))
    assert any(path.endswith(stage) for path in seen)


def test_threads_have_their_own_tracks(chainlat, objective, tmp_path):
    path = tmp_path / "trace.json"
    egs = objective[1].replace("ark:", "ark,bg:")
    chainlat("chain-objective", f"--trace={path}", "--device=cpu", objective[0], egs, objective[2])
    events = read_trace(path)
    assert "read" in range_paths(events)
    assert len({event["tid"] for event in ranges(events, "host")}) == 2


def small_benchmark(sample, batch):
    sizes = [f"--batch={batch}", "--frames=100", "--pdfs=500"]
    return ["--device=cuda", "--repeats=1", *sizes, sample / "den.fst"]


def test_gpu_rows_add_up_to_nvmls_figure(chainlat, idle_gpu, sample, tmp_path):
    options = ["--memory-profile=memory.csv", "--trace=trace.json"]
    chainlat("chain-benchmark", *options, *small_benchmark(sample, 8), cwd=tmp_path, env=idle_gpu)
    rows = read_profile(tmp_path / "memory.csv")
    assert own_total(rows, "0") + amendment(rows, "0") == 5000 * MIB
    assert "denominator:alpha" in {row.name for row in rows if row.device == "0"}
    assert "denominator" in {e["name"] for e in ranges(read_trace(tmp_path / "trace.json"), "gpu")}


@pytest.mark.parametrize(
    ("scenario", "reason"), [("missing", "PID"), ("no driver", "cannot start")]
)
def test_no_number_where_nvml_cannot_tell(chainlat, idle_gpu, sample, tmp_path, scenario, reason):
    path = tmp_path / "memory.csv"
    arguments = [f"--memory-profile={path}", *small_benchmark(sample, 8)]
    log = chainlat("chain-benchmark", *arguments, env={**idle_gpu, "STAND_IN_NVML": scenario}).log
    assert amendment(read_profile(path), "0") is None
    assert re.search(f"WARNING .*nvml_amend is unknown for GPU 0: .*{reason}", log)


def test_the_minibatch_size_advised_does_fit(chainlat, idle_gpu, sample):
    log = chainlat("chain-benchmark", *small_benchmark(sample, 200), status=1, env=idle_gpu).log
    assert re.search(r"asked for 38\.1 MiB, with [\d.]+ MiB free of 64 MiB", log)
    assert "largest holders: minibatch:outputs (40 MiB)" in log
    advised = int(re.search(r"minibatch size of (\d+) would fit", log)[1])
    assert advised > 50
    chainlat("chain-benchmark", *small_benchmark(sample, advised), env=idle_gpu)


def test_running_out_of_host_memory_is_explained(build, sample):
    def run(batch):
        arguments = ["--device=cpu", "--repeats=1", f"--batch={batch}", "--pdfs=5000"]
        command = [build / "chainlat", "chain-benchmark", *arguments, sample / "den.fst"]
        limited = ["sh", "-c", 'ulimit -v 131072; exec "$@"', "sh", *command]
        return subprocess.run(limited, capture_output=True, text=True, check=False)

    log = run(100).stderr
    if "Sanitizer" in log or "libasan" in log:
        pytest.skip("a sanitizer cannot start in so little address space")
    assert re.search(r"asking for 100000000 bytes, with [\d.]+ MiB free on the host", log)
    assert "largest holders: minibatch:outputs (95.4 MiB)" in log
    advised = int(re.search(r"minibatch size of (\d+) would fit", log)[1])
    assert advised > 30
    assert run(advised).returncode == 0


def test_doctor_checks_the_host_back_ends(chainlat):
    report = chainlat("doctor", env={"CHAINLAT_CPU": "baseline"}).text
    for line in ["GPU kernels +(none|CUDA)", "CPU path +baseline", "reference +ok", "CPU +ok"]:
        assert re.search(line, report)


@pytest.mark.parametrize(
    ("result", "advice"),
    [(100, "CUDA_VISIBLE_DEVICES"), (34, "'stubs' folder"), (803, "reboot"), (999, "nvidia-smi")],
)
def test_each_form_of_no_gpu_has_advice(chainlat, stand_ins, objective, result, advice):
    driver = {"LD_LIBRARY_PATH": stand_ins("driver-450"), "STAND_IN_INIT": str(result)}
    assert re.search(
        f"for CUDA 11.0, but unusable: .*{advice}", chainlat("doctor", env=driver).text
    )
    assert (
        advice in chainlat("chain-objective", "--device=cuda", *objective, status=1, env=driver).log
    )
    assert "examples on cpu" in chainlat("chain-objective", *objective, env=driver).log


def test_doctor_names_what_an_old_driver_lacks(chainlat, stand_ins, tmp_path):
    (tmp_path / "libcuda.so.1").symlink_to(f"{stand_ins('nvml-450057')}/libnvidia-ml.so.1")
    report = chainlat("doctor", env={"LD_LIBRARY_PATH": str(tmp_path)}).text
    assert "too old (libcuda.so.1 lacks cuInit); install 450.80.02" in report


def test_doctor_fails_a_gpu_that_computes_nothing(chainlat, idle_gpu):
    report = chainlat("doctor", status=1, env=idle_gpu).text
    assert re.search(r"NVML +driver 535\.43", report)
    assert re.search(r"GPU 1 +Stand-in 1, sm_86", report)
    assert re.search(r"GPU 0 +FAILED: its results are off", report)


@pytest.mark.parametrize("name", ["chainlat", "libchainlat.so"])
def test_nothing_of_nvidias_is_linked(build, name):
    listing = subprocess.check_output(["readelf", "--wide", "-d", "--dyn-syms", build / name])
    assert b"NEEDED" in listing
    assert not re.search(rb"libcuda|libnv|\b(cu[A-Z]|cuda[A-Z]|nvml|nvtx)", listing)
