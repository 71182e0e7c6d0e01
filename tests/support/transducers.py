"""Tropical transducers read from files and text archives, compared along random paths."""

import math
import random
import struct
from collections import defaultdict

ARC = struct.Struct("<iifi")


class Transducer:
    """`arcs(state)` lists (input, output, cost, next), and `final(state)` gives a cost."""

    def __init__(self, start, arcs, final):
        self.start, self.arcs, self.final = start, arcs, final

    @classmethod
    def from_text(cls, text):
        rows = [line.split() for line in text.splitlines() if line.strip()]
        arcs, finals = defaultdict(list), defaultdict(lambda: math.inf)
        for row in rows:
            cost = float(row[-1]) if len(row) in (2, 5) else 0.0
            if len(row) > 2:
                arcs[int(row[0])].append((int(row[2]), int(row[3]), cost, int(row[1])))
            else:
                finals[int(row[0])] = cost
        return cls(int(rows[0][0]), arcs.__getitem__, finals.__getitem__)

    @classmethod
    def from_file(cls, path):
        """A `vector` or `const` graph with no symbol tables."""
        data = path.read_bytes()
        is_const = data[8:13] == b"const"
        head = struct.Struct(f"<{25 if is_const else 26}xiiQqqq")
        version, _, _, start, num_states, _ = head.unpack_from(data)
        at = head.size + (-head.size % 16 if version == 1 else 0)
        if is_const:
            first_arc = at + 20 * num_states + (-20 * num_states % 16 if version == 1 else 0)

            def locate(state):
                final, index, count = struct.unpack_from("<fII", data, at + 20 * state)
                return final, first_arc + 16 * index, count
        else:
            states = []
            for _ in range(num_states):
                final, count = struct.unpack_from("<fq", data, at)
                states.append((final, at + 12, count))
                at += 12 + 16 * count
            locate = states.__getitem__

        def arcs(state):
            _, begin, count = locate(state)
            return list(ARC.iter_unpack(data[begin : begin + 16 * count]))

        return cls(start, arcs, lambda state: locate(state)[0])

    def draw(self, rng):
        """The input and output labels of a random path."""
        state, inputs, outputs = self.start, [], []
        while True:
            arcs = self.arcs(state)
            if self.final(state) < math.inf and (not arcs or rng.random() < 0.2):
                return inputs, outputs
            # Back-off arcs are few among many, so they are favoured.
            silent = [arc for arc in arcs if not arc[0]]
            read, written, _, state = rng.choice(silent if silent and rng.random() < 0.3 else arcs)
            inputs += [read] if read else []
            outputs += [written] if written else []

    def cost(self, inputs, outputs):
        """That of the best path with these labels."""
        best, pending, total = {}, [(self.start, 0, 0, 0.0)], math.inf
        while pending:
            state, i, o, cost = pending.pop()
            if cost >= best.get((state, i, o), math.inf):
                continue
            best[state, i, o] = cost
            if i == len(inputs) and o == len(outputs):
                total = min(total, cost + self.final(state))
            may_read, may_write = (0, *inputs[i : i + 1]), (0, *outputs[o : o + 1])
            pending += [
                (target, i + bool(read), o + bool(written), cost + weight)
                for read, written, weight, target in self.arcs(state)
                if read in may_read and written in may_write
            ]
        return total


def graphs_of(archive):
    """The transducers of a text archive, by key."""
    records = (record.partition("\n") for record in archive.strip().split("\n\n"))
    return {key.strip(): Transducer.from_text(lines) for key, _, lines in records}


def assert_same_costs(a, b, per_label, draws=20):
    """Random paths of each are in the other, at a cost within `per_label` for each input label."""
    rng = random.Random(0)
    for graph in (a, b) * draws:
        inputs, outputs = graph.draw(rng)
        costs = a.cost(inputs, outputs), b.cost(inputs, outputs)
        assert abs(costs[0] - costs[1]) <= per_label * (len(inputs) + 1), (costs, inputs, outputs)
