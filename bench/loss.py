"""Times the LF-MMI loss beside Kaldi's, and prints a table for each section and device.

Each figure is the median wall-clock time that chain-benchmark or Kaldi's chain-timing prints, so
run it on an idle machine. Kaldi's columns are left empty for a device with no chain-timing. On one
core Kaldi takes several minutes over the first section.
"""

import argparse
import math
import os
import re
import statistics
import subprocess
import tempfile
import time
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path

from grown_graph import draw_phones, write_grown_graph
from measure import argument_parser, print_table, processor_name, single_threaded_environment
from synthetic_graph import write_graph

Figures = dict[str, float]

TURNS = 15

# Multiply-adds a cycle, with two vector units.
CPU_WIDTHS = {"avx512": 32, "avx2": 16, "neon": 8, "baseline": 4}
# Float32 multiply-adds and bytes a second, from NVIDIA's data sheets for the SXM cards.
GPU_PEAKS = {"H100": (33.5e12, 3.35e12), "H200": (33.5e12, 4.8e12), "A100": (9.75e12, 2.04e12)}


@dataclass(frozen=True)
class Workload:
    """With egs the whole loss is timed; without, the denominator on `frames` and `pdfs`."""

    name: str
    graph: Path
    egs: str | None = None
    batch: int = 128
    frames: int = 50
    pdfs: int = 0

    def arguments(self) -> list[str]:
        sizes = [f"--batch={self.batch}", f"--frames={self.frames}", f"--pdfs={self.pdfs}"]
        return [*sizes, str(self.graph), *([self.egs] if self.egs else [])]


@dataclass
class Device:
    name: str
    hardware: str
    peaks: tuple[float, float] | None  # Multiply-adds and bytes a second.
    chainlat: Path
    kaldi: Path | None
    repeats: int
    kaldi_repeats: int
    results: dict[tuple[str, ...], Figures] = field(default_factory=dict)

    def _run(self, *command: str) -> Figures:
        if command not in self.results:
            env = single_threaded_environment()
            run = subprocess.run(command, capture_output=True, text=True, env=env, check=False)
            if run.returncode != 0:
                raise RuntimeError(f"{command} exited with {run.returncode}:\n{run.stderr}")
            figures = {k: float(v) for k, v in re.findall(r"(\w+)=([\d.]+)", run.stdout)}
            figures["ms"] = figures.get("loss_ms", figures["denominator_ms"])
            self.results[command] = figures
        return self.results[command]

    def ours(self, workload: Workload, *options: str) -> Figures:
        settings = [f"--device={self.name}", f"--repeats={self.repeats}", *options]
        return self._run(str(self.chainlat), "chain-benchmark", *settings, *workload.arguments())

    def in_turns(self, workload: Workload, options: Sequence[str]) -> list[list[float]]:
        """Times for each option. Runs alternate, as a shared machine's speed drifts."""
        times: list[list[float]] = [[] for _ in options]
        for _ in range(TURNS):
            afresh = replace(self, repeats=3, results={})
            for own, option in zip(times, options, strict=True):
                own.append(afresh.ours(workload, option)["ms"])
        return times

    def versus_kaldi(self, workload: Workload) -> list[str]:
        """Our time, Kaldi's, and their ratio."""
        ours = self.ours(workload)
        if self.kaldi is None:
            return [duration(ours["ms"]), "", ""]
        kaldi = self._run(str(self.kaldi), f"--repeats={self.kaldi_repeats}", *workload.arguments())
        if any(kaldi[size] != ours[size] for size in ("batch", "frames", "pdfs")):
            raise RuntimeError(f"the minibatches of {workload.name} differ: {ours}, {kaldi}")
        return [duration(ours["ms"]), duration(kaldi["ms"]), f"{kaldi['ms'] / ours['ms']:.1f}"]

    def versus_floor(self, run: Figures) -> list[str]:
        """The floor, and our time over it.

        The floor is the longer of two times: to read the outputs and write the derivative once,
        and to do one multiply-add for each arc, frame, sequence and direction.
        """
        if self.peaks is None:
            return ["", ""]
        multiply_adds, bandwidth = self.peaks
        seconds_a_row = max(2 * run["arcs"] / multiply_adds, 8 * run["pdfs"] / bandwidth)
        floor = 1e3 * seconds_a_row * rows_of(run)
        return [duration(floor), f"{run['ms'] / floor:.1f}"]


def rows_of(run: Figures) -> float:
    return run["batch"] * run["frames"]


def shape(run: Figures) -> str:
    return f"{run['batch']:,.0f} x {run['frames']:,.0f}"


def duration(ms: float) -> str:
    value, unit = (ms / 1e3, "s") if ms >= 1e3 else (ms, "ms")
    return f"{value:.{max(0, 2 - math.floor(math.log10(value)))}f} {unit}"


def megabytes(size: float) -> str:
    return f"{size / 1e6:,.{int(size < 1e7)}f} MB"


def kaldi_workspace(run: Figures) -> float:
    """All the alphas, and a copy of the outputs."""
    return 4 * (run["batch"] * (run["frames"] + 1) * run["states"] + rows_of(run) * run["pdfs"])


def copy_bandwidth() -> float:
    """The bytes that one core reads and writes in a second."""
    size = 1 << 27
    source, target = memoryview(bytearray(b"1") * size), memoryview(bytearray(size))

    def seconds() -> float:
        begin = time.process_time()
        target[:] = source
        return time.process_time() - begin

    return 2 * size / min(seconds() for _ in range(4))


def open_cpu(chainlat: Path, doctor: str, kaldi: Path | None) -> Device:
    isa = re.findall(r"CPU path +(\w+)", doctor)[0]
    clocks = re.findall(r"cpu MHz\s*: ([\d.]+)", Path("/proc/cpuinfo").read_text())
    peaks = (CPU_WIDTHS[isa] * 1e6 * max(map(float, clocks)), copy_bandwidth()) if clocks else None
    hardware = f"one core of {processor_name()} ({isa})"
    return Device("cpu", hardware, peaks, chainlat, kaldi, repeats=11, kaldi_repeats=1)


def open_gpu(chainlat: Path, doctor: str, kaldi: Path | None) -> Device:
    names = re.findall(r"GPU 0 +(.*), sm_", doctor)
    if not names:
        raise SystemExit(f"no GPU is usable:\n{doctor}")
    peaks = next((peaks for model, peaks in GPU_PEAKS.items() if model in names[0]), None)
    return Device("cuda", names[0], peaks, chainlat, kaldi, repeats=21, kaldi_repeats=21)


class Sections:
    """Each public method prints one section for the device."""

    def __init__(self, device: Device, data: Path, scratch: Path, names: Sequence[str]) -> None:
        self.device, self.scratch = device, scratch
        self.on_gpu = device.name == "cuda"
        folder, an4 = data / "workloads", data / "an4"
        self.folder = folder

        def repeated(egs: Path) -> str:
            return f"ark:cat {f'{egs} ' * 8}|"

        self.russian, biphone, triphone = (
            Workload(name, folder / name / "den.fst", f"ark:{folder / name}/cegs.ark")
            for name in ("russian", "biphone", "triphone")
        )
        wsj = Workload("wsj", folder / "wsj" / "den.fst", frames=700, pdfs=84)
        small = [
            Workload("an4-constrained", an4 / "model/den.fst", f"ark:{an4}/egs/constrained.ark"),
            Workload("an4-e2e", an4 / "model/e2e/den.fst", repeated(an4 / "egs/e2e.ark")),
        ]
        workloads = [self.russian, biphone, triphone, wsj]
        if self.on_gpu:
            workloads += [replace(workload, batch=32) for workload in workloads] + small
        self.workloads = [w for w in workloads if not names or w.name in names]
        self.denominator = replace(self.russian, egs=None, pdfs=3432)

    def _print(self, title: str, header: str, rows: Iterable[Sequence[object]]) -> None:
        print(f"\n{title}, on {self.device.hardware}:\n", flush=True)
        print_table(header.split(", "), list(rows))

    def table(self) -> None:
        def row(workload: Workload) -> list[str]:
            run = self.device.ours(workload)
            name = f"`{workload.name}`" + ("" if workload.egs else " (denominator)")
            times = self.device.versus_kaldi(workload) + self.device.versus_floor(run)
            sizes = run["memory_bytes"], run["workspace_bytes"], kaldi_workspace(run)
            return [name, shape(run), *times, *map(megabytes, sizes)]

        header = (
            "Workload, Minibatch, chainlat, Kaldi, Times as fast, Floor, Times the floor, "
            "Peak memory, Workspace, Kaldi's workspace"
        )
        self._print("The loss and its derivative", header, map(row, self.workloads))

    def host(self) -> None:
        def row(workload: Workload) -> list[str]:
            run = self.device.ours(workload)
            sizes = f"{run['states']:,.0f}", f"{run['arcs']:,.0f}"
            packing = duration(run["pack_ms"]) if workload.egs else ""
            return [f"`{workload.name}`", *sizes, duration(run["prepare_ms"]), packing]

        header = "Workload, States, Arcs, Preparing the graph, Packing 128 sequences"
        rows = (row(workload) for workload in self.workloads if workload.batch == 128)
        self._print("Work before the loss", header, rows)

    def threads(self) -> None:
        def row(workload: Workload) -> list[str]:
            one, two = self.device.in_turns(workload, ["--num-threads=1", "--num-threads=2"])
            cells = [f"`{workload.name}`"]
            for pick in (min, statistics.median):
                cells += [duration(pick(one)), duration(pick(two)), f"{pick(one) / pick(two):.2f}"]
            return cells

        if not self.on_gpu:
            header = (
                "Workload, One thread at best, Two at best, Times as fast, "
                "One in the median, Two in the median, Times as fast"
            )
            self._print("A second core", header, map(row, self.workloads))

    def small(self) -> None:
        batches = (1, 2, 4, 8)
        rows = ([n, *self.device.versus_kaldi(replace(self.russian, batch=n))] for n in batches)
        self._print("Small batches of `russian`", "Batch, chainlat, Kaldi, Times as fast", rows)

    def _print_cost_per_frame(self, title: str, shapes: Sequence[tuple[int, int]]) -> None:
        usual = self.device.ours(self.denominator)

        def row(batch: int, frames: int) -> list[str]:
            run = self.device.ours(replace(self.denominator, batch=batch, frames=frames))
            cost = run["ms"] / rows_of(run) / (usual["ms"] / rows_of(usual))
            return [shape(run), duration(run["ms"]), f"{cost:.2f}"]

        rows = (row(*sizes) for sizes in [(128, 50), *shapes])
        self._print(f"{title} (`russian`, denominator)", "Minibatch, Time, Cost of a frame", rows)

    def odd(self) -> None:
        self._print_cost_per_frame("Odd batches", [(33, 50), (100, 50), (133, 50)])

    def scaling(self) -> None:
        self._print_cost_per_frame("Ten times the batch or the frames", [(1280, 50), (128, 500)])

    def _print_graphs(self, title: str, workloads: Iterable[Workload]) -> None:
        def row(workload: Workload) -> list[str]:
            run = self.device.ours(workload)
            alone = [duration(run["ms"]), "", ""]  # Kaldi would take a core several minutes.
            times = self.device.versus_kaldi(workload) if self.on_gpu else alone
            cost = 1e9 * run["ms"] / (run["arcs"] * rows_of(run))
            sizes = f"{run['states']:,.0f}", f"{run['arcs']:,.0f}"
            return [*sizes, duration(run["prepare_ms"]), *times, f"{cost:.3g} ps"]

        header = "States, Arcs, Preparing, chainlat, Kaldi, Times as fast, For an arc and frame"
        self._print(f"{title} (denominator, 128 x 50)", header, map(row, workloads))

    def grown(self) -> None:
        phones = draw_phones(self.folder / "biphone" / "phone_lm.fst")

        def grow(extra: int) -> Workload:
            path = self.scratch / f"grown-{extra}.fst"
            write_grown_graph(path, self.device.chainlat, self.folder / "triphone", phones, extra)
            return Workload("grown", path, pdfs=5520)

        self._print_graphs("`triphone` with more LM states", map(grow, (5_000, 12_000, 20_000)))

    def graphs(self) -> None:
        def draw(states: int) -> Workload:
            workload = Workload("synthetic", self.scratch / f"{states}.fst", pdfs=6000)
            write_graph(workload.graph, states, workload.pdfs)
            return workload

        self._print_graphs("Random graphs", map(draw, (6_000, 15_000, 30_000, 60_000)))

    def memory(self) -> None:
        workload = replace(self.denominator, batch=32, frames=3000)
        free = self.device.ours(workload, "--repeats=3")
        limited = self.device.ours(workload, "--repeats=3", "--memory-limit=400000000")
        rows = (
            [limit, megabytes(run["workspace_bytes"]), duration(run["ms"]), f"{ratio:.2f}"]
            for limit, run in (("None", free), ("400 MB", limited))
            for ratio in [run["ms"] / free["ms"]]
        )
        header = "Limit, Workspace, Time, Times as long"
        self._print("A memory limit (`russian`, denominator, 32 x 3,000)", header, rows)


SECTIONS = [name for name in vars(Sections) if not name.startswith("_")]


def list_of(choices: Sequence[str]) -> Callable[[str], list[str]]:
    def parse(text: str) -> list[str]:
        if not set(text.split(",")) <= set(choices):
            raise argparse.ArgumentTypeError(f"choose from {','.join(choices)}")
        return text.split(",")

    return parse


def parse_arguments() -> argparse.Namespace:
    parser = argument_parser(__doc__, needs_kaldi=False)
    parser.add_argument(
        "--kaldi-cuda",
        type=Path,
        default=os.environ.get("KALDI_CUDA_TIMING"),
        help="a chain-timing that was built with CUDA; by default KALDI_CUDA_TIMING",
    )
    names = ["russian", "biphone", "triphone", "wsj", "an4-constrained", "an4-e2e"]
    for option, choices, default in [
        ("--devices", ["cpu", "cuda"], "all that are usable"),
        ("--sections", SECTIONS, "all"),
        ("--workloads", names, "all"),
    ]:
        text = f"some of {','.join(choices)}; by default {default}"
        parser.add_argument(option, type=list_of(choices), default=[], help=text)
    return parser.parse_args()


def main() -> None:
    args = parse_arguments()
    if not (args.data / "workloads").is_dir():
        raise SystemExit(f"{args.data} has no folder workloads; give --data or set CHAINLAT_DATA")
    chainlat = args.build / "chainlat"
    doctor = subprocess.check_output([chainlat, "doctor"], text=True)
    usable = ["cuda", "cpu"] if re.search(r"GPU 0 +ok", doctor) else ["cpu"]
    for name in args.devices or usable:
        if name == "cuda":
            device = open_gpu(chainlat, doctor, args.kaldi_cuda)
        else:
            device = open_cpu(chainlat, doctor, args.kaldi_bin and args.kaldi_bin / "chain-timing")
        with tempfile.TemporaryDirectory() as scratch:
            sections = Sections(device, args.data, Path(scratch), args.workloads)
            for section in args.sections or SECTIONS:
                getattr(sections, section)()


if __name__ == "__main__":
    main()
