"""A tree and a transition model in text, with pdfs of its own for every context of three phones."""

import itertools
import math

PHONES = (1, 2, 3)

# For each emitting state: the forward and self-loop pdf classes, and the destinations.
TOPOLOGIES = {
    "chain": [(0, 1, [0, 1])],
    "skipping": [(0, 0, [1, 2]), (1, 1, [1, 2])],
    "returning": [(0, 0, [0, 1]), (1, 2, [1, 0, 2])],
}


class ToySystem:
    def __init__(self, folder, width=2, centre=1, topology="chain"):
        self.width, self.centre, self.states = width, centre, TOPOLOGIES[topology]
        self.num_classes = 1 + max(max(state[:2]) for state in self.states)
        windows = [w for w in itertools.product((0, *PHONES), repeat=width) if w[centre]]
        self.first_pdf = {window: i * self.num_classes for i, window in enumerate(windows)}
        self.tree, self.model = folder / "tree", folder / "model"
        self.files = (self.tree, self.model)
        self.tree.write_text(
            f"ContextDependency {width} {centre} ToPdf\n{self.subtree(())}\nEndContextDependency\n"
        )
        self.model.write_text(self.model_text())

    def subtree(self, window):
        if len(window) < self.width:
            children = " ".join(self.subtree((*window, phone)) for phone in (0, *PHONES))
            return f"TE {len(window)} {1 + len(PHONES)} ( {children} )\n"
        if window not in self.first_pdf:
            return "NULL"
        leaves = " ".join(f"CE {self.first_pdf[window] + c}" for c in range(self.num_classes))
        return f"TE -1 {self.num_classes} ( {leaves} )"

    def model_text(self):
        states = "".join(
            f"<State> {i} <ForwardPdfClass> {forward} <SelfLoopPdfClass> {loop} "
            + "".join(f"<Transition> {target} {1 / len(targets)} " for target in targets)
            + "</State>\n"
            for i, (forward, loop, targets) in enumerate(self.states)
        )
        tuples = sorted(
            (window[self.centre], i, first + forward, first + loop)
            for window, first in self.first_pdf.items()
            for i, (forward, loop, _) in enumerate(self.states)
        )
        log_probs = [0.0]
        for _, i, _, _ in tuples:
            shares = range(1, 1 + len(self.states[i][2]))
            log_probs += [math.log(share / sum(shares)) for share in shares]
        rows = "\n".join(" ".join(map(str, row)) for row in tuples)
        # Kaldi knows the two kinds of pdf class only where some state tells them apart.
        tag = "Tuples" if any(state[0] != state[1] for state in self.states) else "Triples"
        if tag == "Triples":
            rows = "\n".join(" ".join(map(str, row[:3])) for row in tuples)
        return (
            f"<TransitionModel>\n<Topology>\n<TopologyEntry>\n<ForPhones> 1 2 3 </ForPhones>\n"
            f"{states}<State> {len(self.states)} </State>\n</TopologyEntry>\n</Topology>\n"
            f"<{tag}> {len(tuples)}\n{rows}\n</{tag}>\n"
            f"<LogProbs> [ {' '.join(map(str, log_probs))} ]\n</LogProbs>\n</TransitionModel>\n"
        )

    def labels(self, phones, durations):
        """The pdf + 1 of each frame, with the chain topology."""
        padded = (0,) * self.centre + tuple(phones) + (0,) * self.width
        firsts = [self.first_pdf[padded[i : i + self.width]] + 1 for i in range(len(phones))]
        return tuple(
            first + (t > 0)
            for first, duration in zip(firsts, durations, strict=True)
            for t in range(duration)
        )
