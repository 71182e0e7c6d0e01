"""Command lines for test_every_command.py: language models and decoding."""

LINES = """
compile-lm <letters.arpa >
"""

ARPA = (
    "\\data\\\nngram 1=4\nngram 2=1\n\n"
    "\\1-grams:\n-1\t</s>\n-99\t<s>\t-0.5\n-0.5\tAB\n-0.5\tBA\n\n"
    "\\2-grams:\n-0.1\t<s> AB\n\n\\end\\\n"
)


def prepare(folder, chainlat, sample):
    (folder / "letters.arpa").write_text(ARPA)
