"""Command lines for test_every_command.py: Kaldi's graphs, and rescoring."""

from support.dictionaries import Model, labels_of

LINES = """
compile-train-graphs --read-disambig-syms=<disambig.txt <tree <model <L.fst ark:<best.txt ark:>
arpa2fst --disambig-symbol=#0 --read-symbol-table=<words.txt --write-symbol-table=> <arpa.txt >
arpa-to-const-arpa --read-symbol-table=<words.txt <arpa.txt >
lattice-lmrescore ark:<lattices <G.fst ark:>
lattice-lmrescore-const-arpa ark:<lattices <G.carpa ark:>
"""
EXEMPT = {"prepare-lang", "mkgraph"}


def prepare(folder, chainlat, sample):
    labels = labels_of(sample / "words.txt")
    words = list(labels)[1 : labels["#0"]]
    loops = (f"0 0 {labels[word]} {labels[word]}\n" for word in words)
    (folder / "L.fst").write_text("".join(loops) + "0\n")
    (folder / "disambig.txt").write_text("1000\n")
    (folder / "arpa.txt").write_text(Model(words, order=2).text())
    table = "--read-symbol-table=words.txt"
    chainlat("arpa2fst", "--disambig-symbol=#0", table, "arpa.txt", "G.fst", cwd=folder)
    chainlat("arpa-to-const-arpa", table, "arpa.txt", "G.carpa", cwd=folder)
