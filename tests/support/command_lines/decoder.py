"""Command lines for test_every_command.py: language models and decoding."""

from support.ctc_outputs import ANIMALS, LETTERS, frames, text_archive

# The graphs of latgen may be a table or a file, so leaving out their "ark:" is no fault in itself.
LINES = """
compile-lm <animals.txt >
decode --tokens=<letters.txt --lm=<animals.txt --boost=<boost.txt --boost-by-key=<keyed-boost.txt
  --scores=ark:> --ctm=> --lattices=ark:> --write-words=> ark:<letter-outputs.txt PRINTS
latgen-faster-mapped --lattice-beam=0.1 <model <loop.txt ark:<outputs ark:> ark:> ark:>
latgen-faster-mapped-parallel --lattice-beam=0.1 <model ark,t:<loops.txt ark:<outputs ark:>
"""


def prepare(folder, chainlat, sample):
    (folder / "animals.txt").write_text(ANIMALS)
    (folder / "letters.txt").write_text("".join(f"{t} {i}\n" for i, t in enumerate(LETTERS)))
    (folder / "boost.txt").write_text("THE BAT 2\nCOW\n")
    (folder / "keyed-boost.txt").write_text("two HAT\n")
    matrices = {"one": frames("T H E | C/B A T"), "two": frames("C/H A T _")}
    (folder / "letter-outputs.txt").write_text(text_archive(matrices))
    loop = "0 0 1 0 0.5\n0 0 2 1 9\n0\n"
    (folder / "loop.txt").write_text(loop)
    keys = [line.split()[0] for line in (folder / "weights.txt").read_text().splitlines()]
    (folder / "loops.txt").write_text("".join(f"{key}\n{loop}\n" for key in keys))
