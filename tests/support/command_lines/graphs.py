"""Command lines for test_every_command.py: Kaldi's graphs, and rescoring."""

LINES = """
compile-train-graphs --read-disambig-syms=<disambig.txt <tree <model <L.fst ark:<best.txt ark:>
"""
EXEMPT = {"mkgraph"}


def prepare(folder, chainlat, sample):
    words = range(1, len((sample / "words.txt").read_text().splitlines()))
    (folder / "L.fst").write_text("".join(f"0 0 {word} {word}\n" for word in words) + "0\n")
    (folder / "disambig.txt").write_text("1000\n")
