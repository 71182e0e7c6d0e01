"""A shell line for each lattice and scoring command, which runs under Kaldi and under chainlat.

With Kaldi's programs first in PATH, `python tests/support/lattice_cases.py` stores their results.
"""

import json
import lzma
import os
import subprocess
import tempfile
from pathlib import Path

ROOT = Path(__file__).resolve().parents[2]
SAMPLE = ROOT / "data" / "sample"
STORED = ROOT / "tests" / "data" / "lattices" / "kaldi_results.json.xz"

VARIABLES = {
    "L": f"ark:{SAMPLE}/lat.ark",
    "S": str(SAMPLE),
    "MODEL": f"{SAMPLE}/0.trans_mdl",
    "LEXICON": f"{STORED.parent}/align_lexicon.int",
    "SCALE": "--acoustic-scale=0.1",
}

# These make the inputs that the sample lacks, with commands that are checked below too.
PREPARATION = """
lattice-to-nbest --n=3 $SCALE $L ark:nbest
nbest-to-linear ark:nbest ark:nbest.ali ark:nbest.words ark:nbest.lm ark:nbest.ac
lattice-best-path $SCALE $L ark,t:best ark:ali
lattice-align-words $S/word_boundary.int $MODEL $L ark:aligned
lattice-1best $SCALE ark:aligned ark:aligned.best
lattice-prune --beam=3 $SCALE $L ark:- | lattice-scale --lm-scale=0.5 ark:- ark:other
lattice-copy --write-compact=false ark:aligned ark:frames
for name in backoff bias; do
  echo G $name.fst >list
  lattice-to-fst --lm-scale=1 --rm-eps=false ark:$name.txt scp:list
done
"""

# The output must be Kaldi's, byte for byte.
IDENTICAL = """
lattice-copy --write-compact=false $L ark,t:-
lattice-scale --inv-acoustic-scale=7 --lm-scale=0.3 $L ark,t:-
lattice-add-penalty --word-ins-penalty=0.7 $L ark,t:-
lattice-rmali $L ark,t:-
lattice-prune --beam=4 $SCALE $L ark,t:-
lattice-to-fst --lm-scale=1 $SCALE --rm-eps=false $L ark,t:-
lattice-best-path $SCALE $L ark,t:- ark,t:/dev/null
lattice-best-path $SCALE $L ark:/dev/null ark,t:-
nbest-to-ctm --frame-shift=0.03 ark:aligned.best -
lattice-align-words $S/word_boundary.int $MODEL $L ark,t:-
lattice-align-words --silence-label=-1 $S/word_boundary.int $MODEL $L ark,t:-
lattice-align-phones --replace-output-symbols $MODEL $L ark,t:-
ali-to-phones --write-lengths $MODEL ark:ali ark,t:-
lattice-depth $L ark,t:-
lattice-oracle $L ark:references ark:/dev/null ark,t:-
compute-wer --text ark:references ark:best
"""

# The same fields, with numbers that differ by no more than rounding.
ROUNDED = """
lattice-1best --word-ins-penalty=0.5 $SCALE $L ark,t:-
lattice-to-nbest --n=3 $SCALE $L ark,t:-
nbest-to-linear ark:nbest ark,t:a ark,t:b ark,t:c ark,t:d && cat a b c d
linear-to-nbest ark:nbest.ali ark:nbest.words ark:nbest.lm ark:nbest.ac ark,t:-
nbest-to-lattice ark:nbest ark,t:-
lattice-to-post $SCALE $L ark,t:a ark,t:b && cat a b
lattice-mbr-decode $SCALE $L ark,t:a ark,t:b ark,t:c ark,t:d && cat a b c d
lattice-to-ctm-conf $SCALE --confidence-digits=5 ark:aligned -
"""

# Lattices with the same paths.
EQUIVALENT = """
lattice-determinize-pruned --beam=50 --minimize $SCALE ark:frames ark,t:-
lattice-determinize-phone-pruned --beam=50 $SCALE $MODEL ark:frames ark,t:-
lattice-determinize-phone-pruned --beam=50 --word-determinize=false $SCALE $MODEL $L ark,t:-
lattice-push $L ark,t:-
lattice-align-words-lexicon $LEXICON $MODEL $L ark,t:-
lattice-compose $L backoff.fst ark,t:-
lattice-compose --phi-label=99 $L backoff.fst ark,t:-
lattice-compose --rho-label=99 ark:frames bias.fst ark,t:-
lattice-compose --compose-with-fst=true $L ark:rewrite.graphs ark,t:-
lattice-compose $L ark:rewrite.lattices ark,t:-
lattice-union $L ark:other ark,t:-
lattice-combine --lat-weights=0.5:0.3:0.2 --lm-scale=0.9 $L ark:other ark:aligned ark,t:-
lattice-boost-ali --b=0.3 --silence-phones=1:5 --max-silence=0.5 $MODEL $L ark:ali ark,t:-
"""

CASES = {
    line: kind
    for kind, lines in (("identical", IDENTICAL), ("rounded", ROUNDED), ("equivalent", EQUIVALENT))
    for line in lines.strip().splitlines()
}
WORDS = range(1, 13)


def write_graphs(folder, keys, words=WORDS):
    """Graphs over the words, in text. Label 99 is for back-off, or for any other word."""
    low = [word for word in words if word < 99]
    unigrams = [f"0 {1 + word % 2} {word} {word % 7 / 4},0," for word in words]
    bigrams = [f"1 2 {word} {word % 5 / 2},0," for word in low[::2]]
    backoff = [*unigrams, *bigrams, "1 0 99 0.3,0,", "2 0 0 0.9,0,", "0 1.5,0,", "1 0.25,0,"]
    bias = [f"0 1 {low[3]} -1,0,", "0 0 99 0.1,0,", f"1 0 {low[6]} -2,0,", "1 0 99 1,0,", "0", "1"]
    for name, lines in (("backoff", backoff), ("bias", bias)):
        (folder / f"{name}.txt").write_text("\n".join(["G ", *lines, "\n"]))
    # Each word becomes the next, except that one is deleted and one gains another after it.
    arcs = [(0, int(word == low[4]), word, (word + 1) * (word != low[2])) for word in words]
    for name, cost in (("graphs", "0.5"), ("lattices", "0.5,2")):
        lines = [f"{a} {b} {c} {d} {cost}" for a, b, c, d in [*arcs, (1, 0, 0, 50)]]
        records = ("\n".join([f"{key} ", *lines, "0", "\n"]) for key in keys)
        (folder / f"rewrite.{name}").write_text("".join(records))


def run(line, folder, programs=None):
    path = os.pathsep.join(map(str, filter(None, [programs, os.environ["PATH"]])))
    command = ["bash", "-eo", "pipefail", "-c", line]
    env = {**os.environ, **VARIABLES, "PATH": path}
    result = subprocess.run(
        command, cwd=folder, env=env, capture_output=True, text=True, check=False
    )
    assert result.returncode == 0, result.stderr
    return result.stdout


def prepare(folder, programs=None):
    ids = dict(map(str.split, (SAMPLE / "words.txt").read_text().splitlines()))
    texts = {
        key: words for key, *words in map(str.split, (SAMPLE / "text").read_text().splitlines())
    }
    lines = (f"{key} {' '.join(ids[word] for word in words)}\n" for key, words in texts.items())
    (folder / "references").write_text("".join(lines))
    write_graphs(folder, texts)
    run(PREPARATION, folder, programs)


def run_all(folder, programs=None):
    prepare(folder, programs)
    return {line: run(line, folder, programs) for line in CASES}


def stored_results():
    return json.loads(lzma.decompress(STORED.read_bytes()))


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as scratch:
        STORED.write_bytes(lzma.compress(json.dumps(run_all(Path(scratch))).encode()))
