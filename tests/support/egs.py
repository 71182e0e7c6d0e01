"""Small random examples in Kaldi's text form, and readers for text archives of examples."""

import random
import re

LABEL_DIM = 6


def cost(rng):
    return f"{rng.random() * 4:.3f}"


def layers(rng, frames, first_width=1):
    """Arcs (source, destination) of a graph whose every path has `frames` arcs, and its ends."""
    arcs, current = [], list(range(first_width))
    for _ in range(frames):
        following = list(range(current[-1] + 1, current[-1] + 2 + int(rng.random() * 2.5)))
        count = max(len(current), len(following)) + 2
        arcs += [(current[i % len(current)], following[i % len(following)]) for i in range(count)]
        current = following
    return sorted(arcs, key=lambda arc: arc[0]), current


def acceptor_line(rng, source, destination):
    label = 1 + int(rng.random() * 3)
    return f"{source} {destination} {label} {label} {cost(rng)}\n"


def constrained_graph(rng, frames):
    """Has duplicate arcs and several final costs; every other one begins with epsilons."""
    shift = int(rng.random() * 2)
    arcs, ends = layers(rng, frames, first_width=1 + 2 * shift)
    text = "".join(f"0 {state} 0 0 {cost(rng)}\n" for state in (1, 2, 3) if shift)
    text += "".join(acceptor_line(rng, a + shift, b + shift) for a, b in arcs)
    return "\n" + text + "".join(f"{state + shift} {cost(rng)}\n" for state in ends) + "\n"


def cyclic_graph(rng):
    arcs = [(0, 1), (1, 1), (1, 2), (2, 2)]
    return "\n" + "".join(acceptor_line(rng, a, b) for a, b in arcs) + "2\n\n"


def lattice(rng, frames):
    arcs, ends = layers(rng, frames)
    text = "".join(
        f"{a} {b} {1 + int(rng.random() * 9)} {int(rng.random() * 2)} {cost(rng)},{cost(rng)}\n"
        for a, b in arcs
    )
    return "\n" + text + "".join(f"{state} {cost(rng)},0\n" for state in ends) + "\n"


def indexes(frames):
    return f"<I1V> {len(frames)} " + "".join(f"<I1> 0 {t} 0 " for t in frames)


def dense_input(rng, name, frames, dim):
    rows = "\n".join(" ".join(cost(rng) for _ in range(dim)) for _ in frames)
    return f"<NnetIo> {name} {indexes(frames)} [\n{rows} ]\n</NnetIo>\n"


def sparse_input(rng, name, frames):
    rows = "".join(f"dim=5 [ {int(rng.random() * 5)} {cost(rng)} ] " for _ in frames)
    return f"<NnetIo> {name} {indexes(frames)}rows={len(frames)} {rows}\n</NnetIo>\n"


def output(rng, kind, name, frames, weight, label_dim):
    head = f"{name} {indexes(range(0, 3 * frames, 3))}"
    counts = f"<Weight> {weight} <NumSequences> 1 <FramesPerSeq> {frames}"
    weights = " ".join(f"{rng.random():.2f}" for _ in range(frames))
    alignment = " ".join(str(1 + int(rng.random() * 5)) for _ in range(frames))
    if kind == "discriminative":
        return (
            f"<NnetDiscriminativeSup> {head}<DiscriminativeSupervision> {counts} "
            f"<NumAli> [ {alignment} ]\n<DenLat> {lattice(rng, frames)}"
            f"</DiscriminativeSupervision> <DW> [ {weights} ]\n</NnetDiscriminativeSup>\n"
        )
    if kind == "constrained":
        graphs = f"F {constrained_graph(rng, frames)}"
    else:
        graphs = f"T <Fsts> {cyclic_graph(rng)}</Fsts> "
        graphs += f"<AlignmentPdfs> [ {alignment} ]\n" if kind == "unconstrained" else ""
    return (
        f"<NnetChainSup> {head}<Supervision> {counts} <LabelDim> {label_dim} <End2End> {graphs}"
        f"</Supervision> <DW2> [ {weights} ]\n</NnetChainSup>\n"
    )


def example(key, kind="constrained", frames=3, weight=1, label_dim=LABEL_DIM, rich=False):
    """A record that its key fixes. A rich one has three inputs, out of order, and two outputs."""
    rng = random.Random(key)
    inputs = [dense_input(rng, "input", range(-2, 3 * frames), 2)]
    outputs = [output(rng, kind, "output", frames, weight, label_dim)]
    if rich:
        inputs = [dense_input(rng, "ivector", [0], 3), *inputs, sparse_input(rng, "aux", [0, 200])]
        outputs.append(output(rng, kind, "other", frames + 1, weight, label_dim))
    token = "Nnet3DiscriminativeEg" if kind == "discriminative" else "Nnet3ChainEg"
    return (
        f"{key} <{token}> <NumInputs> {len(inputs)}\n{''.join(inputs)}"
        f"<NumOutputs> {len(outputs)}\n{''.join(outputs)}</{token}>\n"
    )


def archive(count, prefix="eg", **settings):
    return "".join(example(f"{prefix}{i}", **settings) for i in range(count)).encode()


def command(kind, verb):
    return f"nnet3-{'discriminative' if kind == 'discriminative' else 'chain'}-{verb}-egs"


def records(text):
    """The (key, body) pairs of a text archive."""
    *parts, rest = re.split(r"</Nnet3\w+Eg> ", text)
    assert rest == ""
    return [tuple(part.split(" ", 1)) for part in parts]


def keys(text):
    return [key for key, _ in records(text)]


def bodies(text):
    return [body for _, body in records(text)]
