"""Command lines for test_every_command.py: the commands that combine and reshape lattices."""

import shutil
from pathlib import Path

LINES = """
lattice-determinize-phone-pruned --word-determinize=false <model ark:<lattices ark:>
lattice-align-words-lexicon <align_lexicon.txt <model ark:<lattices ark:>
lattice-push ark:<lattices ark:>
lattice-compose ark:<lattices <word-loop.fst ark:>
lattice-union ark:<lattices ark:<one ark:>
lattice-combine ark:<lattices ark:<one ark:>
lattice-boost-ali --silence-phones=1 <model ark:<lattices ark:<alignments ark:>
"""


def prepare(folder, chainlat, sample):
    stored = Path(__file__).resolve().parents[2] / "data" / "lattices"
    shutil.copyfile(stored / "align_lexicon.int", folder / "align_lexicon.txt")
    loop = "".join(f"0 0 {word} {word},0,\n" for word in range(1, 13))
    (folder / "word-loop.scp").write_text("loop word-loop.fst\n")
    output = "scp:word-loop.scp"
    chainlat("lattice-to-fst", "ark:-", output, stdin=f"loop\n{loop}0\n\n".encode(), cwd=folder)
