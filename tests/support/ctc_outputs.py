"""Made-up outputs of a CTC model, and small language models, for tests of decoding."""

import numpy as np

LETTERS = ["<pad>", "<s>", "|", *"ABCDEHLORTW"]


def frames(script, tokens=LETTERS, blank="<pad>"):
    """Log-probabilities with a frame for each field of the script, in which _ is the blank.

    "A/B" is a frame that is 60% A and 40% B. A token that is not named has about 1e-6.
    """
    fields = script.split() if isinstance(script, str) else script
    rows = np.full((len(fields), len(tokens)), 1e-6)
    for row, field in zip(rows, fields, strict=True):
        for name, share in zip(field.split("/"), (0.6, 0.4), strict=False):
            row[tokens.index(blank if name == "_" else name)] = share
    return np.log(rows / rows.sum(axis=1, keepdims=True)).astype(np.float32)


def arpa(*orders):
    """Each order is a dict from n-grams to their logarithms, in base 10."""
    orders = ({"<s>": -99, "</s>": -1} | orders[0], *orders[1:])
    text = "\\data\\\n" + "".join(f"ngram {n}={len(o)}\n" for n, o in enumerate(orders, 1))
    for n, order in enumerate(orders, 1):
        text += f"\n\\{n}-grams:\n" + "".join(f"{p}\t{words}\n" for words, p in order.items())
    return text + "\n\\end\\\n"


def text_archive(matrices):
    return "".join(
        f"{key} [\n" + "\n".join(" ".join(map(str, row)) for row in matrix) + " ]\n"
        for key, matrix in matrices.items()
    )


ANIMALS = arpa(
    {"THE": -1, "CAT": -1.5, "BAT": -2.5, "HELLO": -2, "WORLD": -2, "OLD": -2},
    {"OLD BAT": -0.1},
)
