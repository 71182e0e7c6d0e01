"""Command lines for test_every_command.py: the commands that combine and reshape lattices."""

LINES = """
lattice-determinize-phone-pruned --word-determinize=false <model ark:<lattices ark:>
"""


def prepare(folder, chainlat, sample):
    """The common corpus has all that these need."""
