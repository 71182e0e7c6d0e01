"""Writes a denominator graph of any size, with the structure of those that Kaldi makes.

Each state has a self-loop and is entered by one pdf. States that stand for one phone history draw
their successors from a common pool. The states are numbered at random.
"""

import argparse
import struct
from pathlib import Path

import numpy as np

ARC = np.dtype([("input", "<i4"), ("output", "<i4"), ("cost", "<f4"), ("next", "<i4")])
STATES_IN_A_HISTORY = 20


def header(states: int) -> bytes:
    magic, version, flags, properties, start, unknown = 2125659606, 2, 0, 3, 0, 0
    names = b"".join(struct.pack("<i", len(name)) + name for name in (b"vector", b"standard"))
    numbers = struct.pack("<iiQqqq", version, flags, properties, start, states, unknown)
    return struct.pack("<i", magic) + names + numbers


def write_graph(path: Path, states: int, pdfs: int, arcs_per_state: int = 28) -> None:
    """The same arguments give the same graph."""
    random = np.random.default_rng(states)
    entry_labels, loop_labels = random.integers(1, pdfs + 1, (2, states))
    pools = random.integers(0, states, (states // STATES_IN_A_HISTORY + 1, 2 * arcs_per_state))
    pool_of_state = pools[random.permutation(states) // STATES_IN_A_HISTORY]
    successors = random.permuted(pool_of_state, axis=1)[:, :arcs_per_state]
    successors[:, 0] = np.arange(states)

    records = np.zeros(states, [("final", "<f4"), ("count", "<i8"), ("arcs", ARC, arcs_per_state)])
    records["count"] = arcs_per_state
    arcs = records["arcs"]
    arcs["next"] = successors
    arcs["input"] = entry_labels[successors]
    arcs["input"][:, 0] = loop_labels
    arcs["output"] = arcs["input"]
    arcs["cost"] = -np.log(random.dirichlet(np.ones(arcs_per_state), states))
    path.write_bytes(header(states) + records.tobytes())


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--states", type=int, required=True)
    parser.add_argument("--pdfs", type=int, required=True)
    parser.add_argument("--arcs-per-state", type=int, default=28)
    parser.add_argument("path", type=Path)
    args = parser.parse_args()
    write_graph(args.path, args.states, args.pdfs, args.arcs_per_state)


if __name__ == "__main__":
    main()
