"""Tropical acceptors read from files and text archives, and plain ways to compare them."""

import math
import random
import re
import struct
from collections import defaultdict


class Acceptor:
    """`arcs[state]` lists (label, next, cost). Only the start may have epsilons."""

    def __init__(self, start, arcs, finals):
        self.start, self.arcs, self.finals = start, arcs, finals

    @classmethod
    def from_text(cls, text):
        rows = [line.split() for line in text.splitlines() if line.strip()]
        arcs, finals = defaultdict(list), {}
        for row in rows:
            cost = float(row[-1]) if len(row) in (2, 5) else 0.0
            if len(row) > 2:
                arcs[int(row[0])].append((int(row[2]), int(row[1]), cost))
            else:
                finals[int(row[0])] = cost
        return cls(int(rows[0][0]), arcs, finals)

    @classmethod
    def from_file(cls, path):
        data = path.read_bytes()
        head = struct.Struct("<i4x6s4x8siiQqqq")
        _, kind, _, _, _, _, start, num_states, _ = head.unpack_from(data)
        assert kind == b"vector"
        at, arcs, finals = head.size, {}, {}
        for state in range(num_states):
            final, count = struct.unpack_from("<fq", data, at)
            rows = struct.iter_unpack("<iifi", data[at + 12 : at + 12 + 16 * count])
            arcs[state] = [(label, target, cost) for label, _, cost, target in rows]
            if final < math.inf:
                finals[state] = final
            at += 12 + 16 * count
        return cls(start, arcs, finals)

    @property
    def size(self):
        return len(self.arcs), sum(map(len, self.arcs.values()))

    def initial(self):
        jumps = {target: cost for label, target, cost in self.arcs[self.start] if label == 0}
        return {self.start: 0.0, **jumps}

    def moves(self, states):
        targets = defaultdict(set)
        for state in states:
            for label, target, _ in self.arcs[state]:
                if label:
                    targets[label].add(target)
        return {label: frozenset(found) for label, found in targets.items()}

    def cost(self, labels, plus=min):
        """Of a label sequence: that of its best path or, with `log_plus`, of all."""
        costs = self.initial()
        for wanted in labels:
            reached = {}
            for state, so_far in costs.items():
                for label, target, cost in self.arcs[state]:
                    if label == wanted:
                        reached[target] = plus(reached.get(target, math.inf), so_far + cost)
            costs = reached
        total = math.inf
        for state, so_far in costs.items():
            total = plus(total, so_far + self.finals.get(state, math.inf))
        return total

    def draw(self, rng, length=0):
        """The labels of a random path, which ends before `length` only if it must."""
        state, labels = self.start, []
        while self.arcs[state]:
            if state in self.finals and len(labels) >= length and rng.random() < 0.3:
                break
            label, state, _ = rng.choice(self.arcs[state])
            labels += [label] if label else []
        return labels

    def sequences(self):
        """Every label sequence of an acyclic graph."""
        found, pending = set(), [((), frozenset(self.initial()))]
        while pending:
            labels, states = pending.pop()
            if states & self.finals.keys():
                found.add(labels)
            pending += [((*labels, label), to) for label, to in self.moves(states).items()]
        return found


def log_plus(a, b):
    low, high = sorted((a, b))
    return low if high == math.inf else low - math.log1p(math.exp(low - high))


def assert_same_sequences(a, b):
    """Walks the subset automata of two connected graphs side by side."""
    pending = [(frozenset(a.initial()), frozenset(b.initial()))]
    seen = set(pending)
    while pending:
        in_a, in_b = pending.pop()
        assert bool(in_a & a.finals.keys()) == bool(in_b & b.finals.keys())
        from_a, from_b = a.moves(in_a), b.moves(in_b)
        assert from_a.keys() == from_b.keys()
        new = {(from_a[label], from_b[label]) for label in from_a} - seen
        seen |= new
        pending += new


def assert_close_costs(a, b, per_label, plus=min, draws=1, length=0, per_path=0):
    rng = random.Random(0)
    for graph in (a, b) * draws:
        labels = graph.draw(rng, length)
        difference = a.cost(labels, plus) - b.cost(labels, plus)
        assert abs(difference) <= per_label * len(labels) + per_path, labels


GRAPH = re.compile(r"<End2End> (?:F|T <Fsts>) ?\n(.*?\n)\n", re.S)


def graphs_of(text):
    """The graph of each supervision or unmerged example in a text archive, by key."""
    token = "<Nnet3ChainEg>" if "<Nnet3ChainEg>" in text else "<Supervision>"
    keys = re.findall(rf"(\S+) {token}", text)
    return dict(zip(keys, map(Acceptor.from_text, GRAPH.findall(text)), strict=True))


def without_graphs(text):
    """A text archive less its graphs and their random alignments."""
    return re.sub(r"<AlignmentPdfs> \[.*?\]", "", GRAPH.sub("", text), flags=re.S)
