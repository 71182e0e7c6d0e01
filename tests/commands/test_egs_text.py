"""Text examples, trees, models and tables give the same result however they were saved."""

import re

import pytest

from support import egs
from support.toy_corpus import Corpus, matrix, training_graph

CHUNKS = "--frame-subsampling-factor=3 --num-frames=12"
# Names in braces are the files below.
COMMANDS = [
    "nnet3-chain-copy-egs --weights=ark:{factors} --outputs=ark:{names} ark:{egs} ark:{out}",
    "nnet3-chain-merge-egs --minibatch-size=2 ark:{egs} ark:{out}",
    "nnet3-discriminative-merge-egs --minibatch-size=2 ark:{degs} ark:{out}",
    "nnet3-chain-normalize-egs {norm} ark:{egs} ark:{out}",
    "chain-est-phone-lm ark:{phones} {out}",
    "chain-make-den-fst {tree} {model} {lm} /dev/null {out}",
    "chain-get-supervision {tree} {model} ark:{alignments} ark:{out}",
    f"nnet3-chain-get-egs {CHUNKS} --deriv-weights-rspecifier=ark:{{weights}} "
    "--ivectors=ark:{ivectors} ark:{features} ark:{supervision} ark:{out}",
    f"nnet3-chain-e2e-get-egs {CHUNKS} ark:{{features}} ark:{{graphs}} {{model}} ark:{{out}}",
]
UNTIDY = {
    "windows": lambda text: "\ufeff" + text.replace("\n", "\r\n"),
    "tabs and spaces": lambda text: re.sub(r"(?<=\d) ", "\t", text).replace("\n", "  \n"),
    "blank lines": lambda text: f"\n\n{text}\n\n",
    "no last newline": str.rstrip,
}


@pytest.fixture
def files(chainlat, tmp_path):
    corpus = Corpus(chainlat, tmp_path, {"a": 12, "é": 12})
    corpus.table("egs", corpus.egs("--num-frames=12").text)
    corpus.table("degs", egs.archive(2, kind="discriminative").decode())
    corpus.table("factors", "a-0 0.5\né-0 2\n")
    corpus.table("names", "a-0 output-1\né-0 output-2\n")
    corpus.table("weights", "a [ 1 0.5 1 0 ]\né [ 1 1 1 0.25 ]\n")
    corpus.table("ivectors", matrix("a", 1) + matrix("é", 1))
    corpus.table("graphs", training_graph("a", 2) + training_graph("é", 1))
    return {"out": tmp_path / "out", **{path.stem: path for path in tmp_path.iterdir()}}


@pytest.mark.parametrize("line", COMMANDS, ids=lambda line: line.split()[0])
def test_untidy_text_gives_the_same_result(chainlat, files, line):
    def result():
        chainlat(*line.format(**files).split())
        return files["out"].read_bytes()

    expected = result()
    inputs = [files[name] for name in re.findall(r"{(\w+)}", line)[:-1]]
    texts = {path: path.read_text() for path in inputs if path.suffix != ".fst"}
    for name, spoil in UNTIDY.items():
        for path, text in texts.items():
            path.write_bytes(spoil(text).encode())
        assert result() == expected, name
