"""Makes denominator graphs like a given system's, but larger.

Phone sequences are drawn from its language model, and a model with more states is estimated from
them. So the graphs have the structure of real ones, with their uneven rows.
"""

import struct
import subprocess
from pathlib import Path

import numpy as np
from numpy.typing import NDArray

from synthetic_graph import ARC, header

SEQUENCES = 80_000
END = 0  # In place of a phone.


def _read_choices(path: Path) -> tuple[int, NDArray[np.void], NDArray[np.float64]]:
    """The start, each state's arcs and ending, and the state plus their cumulative probability."""
    data, at = path.read_bytes(), len(header(0))
    start, states = struct.unpack_from("<qq", data, at - 24)
    choices, bounds = [], []
    for state in range(states):
        final, count = struct.unpack_from("<fq", data, at)
        own = np.append(
            np.frombuffer(data, ARC, count, at + 12), np.array((END, END, final, 0), ARC)
        )
        at += 12 + count * ARC.itemsize
        sums = np.cumsum(np.exp(-own["cost"].astype(np.float64)))
        choices.append(own)
        bounds.append(state + sums / sums[-1])
    return start, np.concatenate(choices), np.concatenate(bounds)


def draw_phones(language_model: Path) -> bytes:
    """A text archive, the same every time."""
    start, choices, bounds = _read_choices(language_model)
    random = np.random.default_rng(0)
    sequences: list[list[int]] = [[] for _ in range(SEQUENCES)]
    unfinished, states = np.arange(SEQUENCES), np.full(SEQUENCES, start)
    while len(states) > 0:
        chosen = choices[np.searchsorted(bounds, states + random.random(len(states)), "right")]
        goes_on = chosen["input"] != END
        unfinished, states = unfinished[goes_on], chosen["next"][goes_on]
        for index, phone in zip(
            unfinished.tolist(), chosen["input"][goes_on].tolist(), strict=True
        ):
            sequences[index].append(phone)
    lines = (f"{key} {' '.join(map(str, phones))}\n" for key, phones in enumerate(sequences))
    return "".join(lines).encode()


def write_grown_graph(path: Path, chainlat: Path, system: Path, phones: bytes, extra: int) -> None:
    """`system` holds a tree and a transition model; `extra` is --num-extra-lm-states."""
    estimate = ["chain-est-phone-lm", f"--num-extra-lm-states={extra}", "ark:-", "-"]
    make = [
        "chain-make-den-fst",
        f"{system}/tree",
        f"{system}/0.trans_mdl",
        "-",
        str(path),
        "/dev/null",
    ]
    model = subprocess.run([chainlat, *estimate], input=phones, capture_output=True, check=True)
    subprocess.run([chainlat, *make], input=model.stdout, capture_output=True, check=True)
