"""chainlat.torch.ctc_loss beside torch's: loss and gradient from Python, without the log-softmax.

The two take turns. On a GPU a step's time is wall time, from an idle device until it is idle again;
on the CPU it is processor time, with one thread. The error is the largest of the summed loss's
gradient, against torch in float64.
"""

import argparse
import statistics
import time
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import torch
from torch import Tensor

from chainlat.torch import ctc_loss

LOSSES: list[Callable[..., Tensor]] = [torch.nn.functional.ctc_loss, ctc_loss]


@dataclass(frozen=True)
class Shape:
    sequences: int  # Zero for unbatched input.
    frames: int
    classes: int
    labels: int


SHAPES = {
    "letters": Shape(32, 750, 32, 220),
    "word-pieces": Shape(32, 400, 500, 80),
    "phones": Shape(32, 400, 72, 150),
    "least": Shape(1, 1, 2, 1),
    "tiny": Shape(2, 20, 10, 4),
    "unbatched": Shape(0, 100, 32, 25),
    "many-short": Shape(1024, 32, 40, 8),
    "large-batch": Shape(256, 400, 72, 150),
    "long": Shape(2, 8000, 32, 3000),
    "vocabulary-5k": Shape(32, 400, 5000, 60),
    "vocabulary-50k": Shape(4, 200, 50000, 30),
}

# Where the targets and lengths are. With "cudnn" they are as torch needs them to use cuDNN's loss.
FORMS = ["device", "host-lengths", "concatenated", "cudnn"]


def make_inputs(shape: Shape, form: str, device: torch.device) -> tuple[Any, ...]:
    torch.manual_seed(0)
    sequences = max(shape.sequences, 1)
    log_probs = torch.randn(shape.frames, sequences, shape.classes, device=device).log_softmax(2)
    targets = torch.randint(1, shape.classes, (sequences, shape.labels))
    lengths = [torch.full((sequences,), count) for count in (shape.frames, shape.labels)]
    if form in ("concatenated", "cudnn") or shape.sequences == 0:
        targets = targets.flatten()
    if form in ("device", "concatenated"):
        lengths = [tensor.to(device) for tensor in lengths]
    if shape.sequences == 0:
        log_probs = log_probs[:, 0]
    if form == "cudnn":
        return log_probs.requires_grad_(), targets.int(), *(tensor.tolist() for tensor in lengths)
    return log_probs.requires_grad_(), targets.to(device), *lengths


def time_step(loss: Callable[..., Tensor], inputs: tuple[Any, ...]) -> float:
    on_gpu = inputs[0].is_cuda
    clock = time.perf_counter if on_gpu else time.process_time
    inputs[0].grad = None
    begin = clock()
    loss(*inputs).backward()  # type: ignore[no-untyped-call]
    if on_gpu:
        torch.cuda.synchronize()
    return clock() - begin


def median_times(inputs: tuple[Any, ...], seconds: float, turn: int) -> list[float]:
    times: list[list[float]] = [[] for _ in LOSSES]
    for loss in LOSSES:
        time_step(loss, inputs)
    while len(times[0]) < 3 or sum(map(sum, times)) < seconds:
        for loss, own in zip(LOSSES, times, strict=True):
            own.extend(time_step(loss, inputs) for _ in range(turn))
    return [statistics.median(own) for own in times]


def errors(log_probs: Tensor, *rest: Any) -> list[float]:
    def gradient(loss: Callable[..., Tensor], leaf: Tensor) -> Tensor:
        return torch.autograd.grad(loss(leaf, *rest, reduction="sum"), leaf)[0]

    exact = gradient(LOSSES[0], log_probs.double())
    return [float((gradient(loss, log_probs) - exact).abs().max()) for loss in LOSSES]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--device", default="cuda" if torch.cuda.is_available() else "cpu")
    parser.add_argument("--shapes", nargs="+", choices=SHAPES, default=list(SHAPES))
    parser.add_argument("--forms", nargs="+", choices=FORMS, default=FORMS[:1])
    parser.add_argument("--seconds", type=float, default=0.5, help="the least to time each row for")
    parser.add_argument("--turn", type=int, default=1, help="steps of one loss before the other's")
    parser.add_argument("--reduction", choices=["mean", "sum"], default="mean")
    args = parser.parse_args()
    device = torch.device(args.device)
    torch.set_num_threads(1)
    hardware = torch.cuda.get_device_name(device) if device.type == "cuda" else "one core"
    print(f"torch {torch.__version__}, {hardware}\n")
    print("| Shape | Form | torch, ms | chainlat, ms | Ratio | torch's error | chainlat's |")
    print("|---|---|--:|--:|--:|--:|--:|")
    for name in args.shapes:
        for form in args.forms:
            inputs = make_inputs(SHAPES[name], form, device)
            theirs, ours = median_times((*inputs, 0, args.reduction), args.seconds, args.turn)
            cells = [name, form, f"{1e3 * theirs:.3f}", f"{1e3 * ours:.3f}", f"{theirs / ours:.1f}"]
            cells += [f"{error:.0e}" for error in errors(*inputs)]
            print("|", " | ".join(cells), "|", flush=True)


if __name__ == "__main__":
    main()
