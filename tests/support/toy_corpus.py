"""Utterances for a toy system, and the commands that make examples of them."""

import itertools

from support.toy_system import ToySystem

PHONES = (1, 2, 3, 2, 1, 3)  # An utterance says them over and over, for six input frames each.


def matrix(key, rows):
    """Each row holds its own number."""
    return f"{key} [\n" + "\n".join(map(str, range(rows))) + " ]\n"


def training_graph(key, num_phones):
    """Says phone 1 over and over, with a word on an epsilon. It does not start at state 0."""
    arcs = "".join(f"{s - 1} {s} 2 0\n{s} {s} 1 0\n" for s in range(1, num_phones + 1))
    return f"{key} \n{num_phones + 1} 0 0 7 0.5\n{arcs}{num_phones}\n\n"


class Corpus:
    """Utterances of the given lengths, with a toy system and its normalisation FST."""

    def __init__(self, chainlat, folder, lengths):
        self.chainlat, self.folder, self.lengths = chainlat, folder, lengths
        self.system, self.norm = ToySystem(folder), folder / "norm.fst"
        self.learn(PHONES * 3)

    def table(self, name, text):
        (self.folder / name).write_text(text)
        return f"ark:{self.folder / name}"

    def learn(self, phones):
        lm, text = self.folder / "lm.fst", f"u {' '.join(map(str, phones))}\n"
        self.chainlat("chain-est-phone-lm", "--ngram-order=2", self.table("phones", text), lm)
        self.chainlat("chain-make-den-fst", *self.system.files, lm, "/dev/null", self.norm)

    def supervision(self, *options):
        said = {key: (PHONES * n)[: n // 6] for key, n in self.lengths.items()}
        text = "".join(f"{k} {' ; '.join(f'{p} 6' for p in v)}\n" for k, v in said.items())
        tables = (self.table("alignments", text), f"ark,t:{self.folder}/supervision")
        options += ("--frame-subsampling-factor=3", "--left-tolerance=3", "--right-tolerance=3")
        self.chainlat("chain-get-supervision", *options, *self.system.files, *tables)
        return tables[1]

    def features(self, **lengths):
        text = "".join(itertools.starmap(matrix, {**self.lengths, **lengths}.items()))
        return self.table("features", text)

    def egs(self, *options, norm=False, unconstrained=False, status=0, **lengths):
        supervision = self.supervision(f"--convert-to-pdfs={str(not unconstrained).lower()}")
        options += (f"--transition-model={self.system.model}",) * unconstrained
        return self.chainlat(
            "nnet3-chain-get-egs",
            *("--frame-subsampling-factor=3", "--compress=false", *options, *[self.norm] * norm),
            *(self.features(**lengths), supervision, "ark,t:-"),
            status=status,
        )

    def normalize(self, text, *options, status=0):
        arguments = (*options, self.norm, self.table("egs", text), "ark,t:-")
        return self.chainlat("nnet3-chain-normalize-egs", *arguments, status=status)
