"""Times merging, and the pipeline that feeds training, beside Kaldi. Can also draw the plot."""

import itertools
import math
import shlex
import tempfile
from collections import defaultdict
from dataclasses import dataclass
from pathlib import Path

from measure import Usage, argument_parser, measure, print_table, processor_name

EXAMPLES = 10_240
ROUNDS = 11
MAX_SECONDS = 2  # A job that has taken this long in all is not repeated.
SIZES = (8, 32, 128, 512, 1024, 4096, 8192)
# For each kind of example: its programs' family, its archive and the minibatch sizes to try.
KINDS = {
    "Constrained chain": ("chain", "workloads/biphone/cegs.ark", SIZES),
    "Unconstrained chain": ("chain", "an4/egs/unconstrained.ark", (128, 4096)),
    "Discriminative": ("discriminative", "an4/egs/degs/degs.ark", SIZES[:-1]),
}
PLOTTED = ("Constrained chain", "Discriminative")
PIPELINE = (
    "nnet3-chain-copy-egs --frame-shift=1 {archive} ark:- | "
    "nnet3-chain-shuffle-egs --buffer-size=5000 ark:- ark:- | "
    "nnet3-chain-merge-egs --minibatch-size=1:128 ark:- ark:-"
)


@dataclass(frozen=True)
class Comparison:
    kaldi: Usage
    ours: Usage

    def row(self, name: str) -> list[str]:
        return [
            name,
            f"{self.kaldi.cpu_seconds:.2f}",
            f"{self.ours.cpu_seconds:.3f}",
            f"{self.kaldi.cpu_seconds / self.ours.cpu_seconds:.1f}",
            f"{self.kaldi.peak_bytes / 2**20:.0f}",
            f"{self.ours.peak_bytes / 2**20:.0f}",
        ]


def median(runs: list[Usage]) -> Usage:
    """Unlike the least time, it does not favour the toolkit that was run more often."""
    return sorted(runs, key=lambda usage: usage.cpu_seconds)[(len(runs) - 1) // 2]


def compare(jobs: dict[str, list[str]], kaldi: Path, ours: Path) -> dict[str, Comparison]:
    """The runs take turns, so that a busy moment does not fall on one job or one toolkit."""
    runs: dict[tuple[str, Path], list[Usage]] = defaultdict(list)
    for _, name, programs in itertools.product(range(ROUNDS), jobs, (kaldi, ours)):
        if sum(usage.cpu_seconds for usage in runs[name, programs]) < MAX_SECONDS:
            runs[name, programs].append(measure(jobs[name], programs, repeats=1))
    return {name: Comparison(median(runs[name, kaldi]), median(runs[name, ours])) for name in jobs}


def job_name(kind: str, size: int) -> str:
    return f"{kind} merge, {size:,}"


def repeat_archive(source: Path, target: Path) -> str:
    """Writes whole copies until there are about EXAMPLES examples; returns the rspecifier."""
    data = source.read_bytes()
    with target.open("wb") as file:
        for _ in range(math.ceil(EXAMPLES / data.count(b"<NumInputs>"))):
            file.write(data)
    return f"ark:{target}"


def make_jobs(data: Path, folder: Path) -> dict[str, list[str]]:
    jobs = {}
    archives: list[str] = []
    for kind, (family, source, sizes) in KINDS.items():
        archives.append(repeat_archive(data / source, folder / str(len(archives))))
        for size in sizes:
            program = f"nnet3-{family}-merge-egs"
            jobs[job_name(kind, size)] = [
                program,
                f"--minibatch-size=1:{size}",
                archives[-1],
                "ark:-",
            ]
    script = PIPELINE.format(archive=shlex.quote(archives[0]))
    jobs["Constrained copy, shuffle and merge, 128"] = ["bash", "-o", "pipefail", "-c", script]
    return jobs


def draw(path: Path, results: dict[str, Comparison]) -> None:
    import matplotlib.pyplot as plt  # Only the plot needs it.

    plt.rcParams.update({"svg.fonttype": "none", "svg.hashsalt": "egs", "font.size": 9})
    figure, panels = plt.subplots(1, len(PLOTTED), figsize=(7, 2.7), sharex=True, sharey=True)
    for panel, kind in zip(panels, PLOTTED, strict=True):
        sizes = KINDS[kind][2]
        series = [results[job_name(kind, size)] for size in sizes]
        for name, colour, times in (
            ("Kaldi", "#b3541e", [result.kaldi.cpu_seconds for result in series]),
            ("chainlat", "#1f5fa8", [result.ours.cpu_seconds for result in series]),
        ):
            panel.loglog(sizes, times, "o-", color=colour, markersize=3)
            panel.text(sizes[0], 1.25 * max(times[:2]), name, color=colour)
        panel.set(title=f"{kind} merge", xlabel="Examples a minibatch", ylim=(0.1, 50))
        panel.set_xticks([8, 128, 1024, 8192])
        panel.xaxis.set_major_formatter("{x:,.0f}")
        panel.yaxis.set_major_formatter("{x:g}")
        panel.minorticks_off()
        panel.grid(axis="y", color="#dddddd")
        panel.spines[["top", "right"]].set_visible(False)
    panels[0].set_ylabel("CPU seconds")
    figure.tight_layout()
    figure.savefig(
        path, metadata={"Date": None, "Creator": None} if path.suffix == ".svg" else None
    )


def main() -> None:
    parser = argument_parser(__doc__)
    parser.add_argument("--plot", type=Path, nargs="+", default=[], help="SVG or PNG files to draw")
    args = parser.parse_args()
    with tempfile.TemporaryDirectory() as folder:
        jobs = make_jobs(args.data, Path(folder))
        results = compare(jobs, args.kaldi_bin, args.build / "kaldi-bin")

    print(f"CPU time on {processor_name()}\n")
    print_table(
        ["Job", "Kaldi, s", "chainlat, s", "Speed-up", "Kaldi, MiB", "chainlat, MiB"],
        [result.row(name) for name, result in results.items()],
    )
    print("\nOur cost at 4,096 a minibatch, over that at 128:\n")
    for kind in KINDS:
        small, large = (results[job_name(kind, size)].ours.cpu_seconds for size in (128, 4096))
        print(f"- {kind}: {large / small:.2f}")
    for path in args.plot:
        draw(path, results)


if __name__ == "__main__":
    main()
