"""Times the loss on whole utterances, from PyTorch on a GPU: CTC with a bigram denominator.

A time is the median wall clock of the loss and its gradient, without the log-softmax, on random
outputs and transcripts. Kaldi's is for the denominator alone, and needs a chain-timing with CUDA.
"""

import os
import re
import statistics
import subprocess
import tempfile
import time
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import torch
from numpy.typing import NDArray

import chainlat
from chainlat.torch import chain_loss, pack_supervision
from measure import argument_parser, print_table

SEQUENCES = 32
REPEATS = 51
BLANK = 0


@dataclass(frozen=True)
class Shape:
    name: str
    frames: int
    tokens: int  # With the blank.
    labels: int


SHAPES = [
    Shape("Letters", 750, 32, 220),
    Shape("Word pieces", 400, 500, 80),
    Shape("Phones", 400, 72, 150),
]


def ctc_graph(labels: NDArray[np.int64]) -> chainlat.Graph:
    """State 2 i has read i labels and perhaps blanks, and state 2 i + 1 is within label i."""
    pdfs = np.full(2 * len(labels) + 1, BLANK)
    pdfs[1::2] = labels
    states = np.arange(len(pdfs))
    skips = 1 + 2 * np.flatnonzero(labels[:-1] != labels[1:])
    sources = np.concatenate([states, states[:-1], skips])
    targets = np.concatenate([states, states[1:], skips + 2])
    finals = {len(pdfs) - 2: 0.0, len(pdfs) - 1: 0.0}
    return chainlat.Graph(sources, targets, pdfs[targets] + 1, final_costs=finals)


def bigram_graph(tokens: int) -> chainlat.Graph:
    """State k is within token k, `tokens` + k - 1 is in the blanks after it, and 0 is the start."""
    random = np.random.default_rng(tokens)
    costs = -np.log(random.dirichlet(np.full(tokens - 1, 2.0), tokens))
    states, real = np.arange(2 * tokens - 1), np.arange(1, tokens)
    history = np.concatenate([np.arange(tokens), real])
    sources, targets = (grid.ravel() for grid in np.meshgrid(states, real, indexing="ij"))
    arc_costs = np.where(sources == targets, 0, costs[history[sources], targets - 1])
    after_blank = np.where(history == 0, 0, tokens + history - 1)
    return chainlat.Graph(
        np.concatenate([sources, states]),
        np.concatenate([targets, after_blank]),
        np.concatenate([targets, np.full(len(states), BLANK)]) + 1,
        np.concatenate([arc_costs, np.zeros(len(states))]),
        final_costs=np.zeros(len(states)),
    )


def median_ms(loss: Callable[[torch.Tensor], torch.Tensor], outputs: torch.Tensor) -> float:
    times = []
    for _ in range(REPEATS):
        torch.cuda.synchronize()
        begin = time.perf_counter()
        torch.autograd.grad(loss(outputs), outputs)
        torch.cuda.synchronize()
        times.append(time.perf_counter() - begin)
    return 1e3 * statistics.median(times)


def kaldi_ms(program: Path, graph: chainlat.Graph, shape: Shape) -> float:
    with tempfile.TemporaryDirectory() as folder:
        graph.write(f"{folder}/den.fst")
        sizes = [f"--batch={SEQUENCES}", f"--frames={shape.frames}", f"--pdfs={shape.tokens}"]
        command = [str(program), "--repeats=5", *sizes, f"{folder}/den.fst"]
        run = subprocess.run(command, capture_output=True, text=True, check=True)
    return float(re.findall(r"denominator_ms=([\d.]+)", run.stdout)[0])


def row(shape: Shape, kaldi: Path | None) -> list[str]:
    torch.manual_seed(0)
    targets = torch.randint(1, shape.tokens, (SEQUENCES, shape.labels))
    frames, labels = [shape.frames] * SEQUENCES, [shape.labels] * SEQUENCES
    graphs = [ctc_graph(transcript) for transcript in targets.numpy()]
    supervision = pack_supervision(graphs, lengths=frames, num_pdfs=shape.tokens).to("cuda")
    targets = targets.cuda()
    logits = torch.randn(SEQUENCES, shape.frames, shape.tokens, device="cuda")
    outputs = logits.log_softmax(2).requires_grad_()
    peaky = (20 * logits).log_softmax(2).requires_grad_()
    graph = bigram_graph(shape.tokens)
    leaky, exact = chainlat.Denominator(graph), chainlat.Denominator(graph, exact=True)

    def torchs(y: torch.Tensor) -> torch.Tensor:
        return torch.ctc_loss(y.transpose(0, 1), targets, frames, labels).sum()

    times = [
        median_ms(lambda y: chain_loss(y, supervision, leaky), outputs),
        median_ms(lambda y: chain_loss(y, supervision, exact), outputs),
        median_ms(lambda y: chain_loss(y, supervision, exact), peaky),
        median_ms(torchs, outputs),
    ]
    kaldis = f"{kaldi_ms(kaldi, graph, shape):.1f} ms" if kaldi else ""
    sizes = [shape.frames, shape.tokens, shape.labels, graph.num_arcs]
    return [shape.name, *(f"{n:,}" for n in sizes), *(f"{ms:.2f} ms" for ms in times), kaldis]


def main() -> None:
    parser = argument_parser(__doc__, needs_kaldi=False)
    parser.add_argument(
        "--kaldi-cuda",
        type=Path,
        default=os.environ.get("KALDI_CUDA_TIMING"),
        help="a chain-timing that was built with CUDA; by default KALDI_CUDA_TIMING",
    )
    args = parser.parse_args()
    if not torch.cuda.is_available():
        print("Whole utterances are not timed: torch finds no GPU.")
        return
    print(f"\nCTC with a bigram denominator, on {torch.cuda.get_device_name()}:\n")
    header = (
        "Units, Frames, Tokens, Labels, Arcs, With a leak, Exact, Exact on peaky outputs, "
        "torch's CTC alone, Kaldi's denominator alone"
    )
    print_table(header.split(", "), [row(shape, args.kaldi_cuda) for shape in SHAPES])


if __name__ == "__main__":
    main()
