"""Small dictionary folders and ARPA files, and the plain definition of an n-gram model's costs."""

import itertools
import math
import random

# With homophones, a pronunciation that begins another, and a word that is pronounced as silence.
LEXICON = {
    "<unk>": [("SIL",)],
    "a": [("A",), ("B", "A")],
    "ab": [("A", "B")],
    "abe": [("A", "B")],
    "abba": [("A", "B", "B", "A")],
    "b": [("B",)],
}


def write_dictionary(folder, lexicon=None, silence="SIL\n", speech="A\nB\n", **other_files):
    """`other_files` are by name, without .txt."""
    if lexicon is None:
        lexicon = "".join(
            f"{word} {' '.join(phones)}\n" for word, ways in LEXICON.items() for phones in ways
        )
    files = {
        "lexicon": lexicon,
        "silence_phones": silence,
        "nonsilence_phones": speech,
        "optional_silence": silence.split()[0] + "\n",
        **other_files,
    }
    folder.mkdir(exist_ok=True)
    for name, text in files.items():
        (folder / f"{name}.txt").write_bytes(text.encode())
    return folder


def labels_of(table):
    return {name: int(label) for name, label in map(str.split, table.read_text().splitlines())}


class Model:
    """A random back-off model, in which backing off is often cheaper than an n-gram.

    `ngrams` maps words to a log-probability and a back-off weight, in base 10.
    """

    def __init__(self, words, order=3, seed=0):
        rng = random.Random(seed)
        self.words, self.order, self.ngrams = list(words), order, {}
        level = [(word,) for word in ("</s>", "<s>", *words)]
        for _ in range(order):
            longer = [
                (*history, word)
                for history, word in itertools.product(level, ("</s>", *words))
                if history[-1] != "</s>" and len(history) < order and rng.random() < 0.4
            ]
            for ngram in level:
                backs_off = any(other[:-1] == ngram for other in longer)
                self.ngrams[ngram] = -rng.randint(1, 20) / 10, backs_off * rng.randint(-8, 2) / 10
            level = longer

    def text(self, spell=str):
        orders = [[g for g in self.ngrams if len(g) == n + 1] for n in range(self.order)]
        lines = ["\\data\\", *(f"ngram {n}={len(o)}" for n, o in enumerate(orders, 1))]
        for n, ngrams in enumerate(orders, 1):
            lines += ["", f"\\{n}-grams:"]
            for ngram in ngrams:
                logarithm, backoff = self.ngrams[ngram]
                words = " ".join(str(spell(word)) for word in ngram)
                lines.append(f"{logarithm}\t{words}" + (f"\t{backoff}" if backoff else ""))
        return "\n".join([*lines, "", "\\end\\", ""])

    def logarithm(self, history, word):
        if (*history, word) in self.ngrams:
            return self.ngrams[(*history, word)][0]
        return self.ngrams.get(history, (0, 0))[1] + self.logarithm(history[1:], word)

    def cost(self, sentence):
        """With exact back-off."""
        words = ("<s>", *sentence, "</s>")
        return -math.log(10) * sum(
            self.logarithm(words[max(0, i + 1 - self.order) : i], words[i])
            for i in range(1, len(words))
        )
