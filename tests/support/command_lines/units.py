"""Command lines for test_every_command.py: estimating a language model."""

LINES = """
estimate-lm <text.txt >
"""


def prepare(folder, chainlat, sample):
    """The common corpus has all that it needs."""
