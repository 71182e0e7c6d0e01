"""Times the loss on whole utterances on one core: CTC with an exact bigram denominator.

A time is the least processor time of the loss and its gradient, without the log-softmax, on random
outputs and transcripts. CHAINLAT_CPU chooses the instruction set.
"""

import time
from collections.abc import Callable

import torch

import chainlat
from chainlat.torch import chain_loss, pack_supervision
from measure import argument_parser, print_table, processor_name
from utterances import SEQUENCES, SHAPES, Shape, bigram_graph, ctc_graph


def least_ms(works: list[Callable[[], object]], repeats: int = 3) -> list[float]:
    """The runs alternate, as a shared machine's speed drifts."""
    times = [float("inf")] * len(works)
    for _ in range(repeats):
        for index, work in enumerate(works):
            begin = time.process_time()
            work()
            times[index] = min(times[index], 1e3 * (time.process_time() - begin))
    return times


def row(shape: Shape) -> list[str]:
    torch.manual_seed(0)
    targets = torch.randint(1, shape.tokens, (SEQUENCES, shape.labels))
    frames, labels = [shape.frames] * SEQUENCES, [shape.labels] * SEQUENCES
    graphs = [ctc_graph(transcript) for transcript in targets.numpy()]
    supervision = pack_supervision(graphs, lengths=frames, num_pdfs=shape.tokens)
    denominator = chainlat.Denominator(bigram_graph(shape.tokens), exact=True)
    logits = torch.randn(SEQUENCES, shape.frames, shape.tokens)
    outputs, peaky = (y.log_softmax(2).requires_grad_() for y in (logits, 20 * logits))

    def ours(y: torch.Tensor) -> object:
        return torch.autograd.grad(chain_loss(y, supervision, denominator), y)

    def torchs() -> object:
        loss = torch.ctc_loss(outputs.transpose(0, 1), targets, frames, labels)
        return torch.autograd.grad(loss.sum(), outputs)

    def pack() -> object:
        return pack_supervision(graphs, lengths=frames, num_pdfs=shape.tokens)

    times = least_ms([lambda: ours(outputs), lambda: ours(peaky), torchs]) + least_ms([pack], 30)
    sizes = [shape.frames, shape.tokens, shape.labels, denominator.graph.num_arcs]
    return [shape.name, *(f"{n:,}" for n in sizes), *(f"{ms:.3g} ms" for ms in times)]


def main() -> None:
    argument_parser(__doc__, needs_kaldi=False).parse_args()
    torch.set_num_threads(1)
    print(f"\nCTC with a bigram denominator, on one core of {processor_name()}:\n")
    header = (
        "Units, Frames, Tokens, Labels, Arcs, Exact, Exact on peaky outputs, torch's CTC alone, "
        "Packing"
    )
    print_table(header.split(", "), [row(shape) for shape in SHAPES])


if __name__ == "__main__":
    main()
