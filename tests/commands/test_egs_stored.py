"""Each egs and preparation command against what Kaldi 5.5.1172 made of the sample.

With Kaldi, `CHAINLAT_RECORD=1 pytest -k stored_results_are` writes the stored results again.
test_prepare.py has the phone LM and the denominator, whose results are in the sample itself.
"""

import gzip
import hashlib
import os
from pathlib import Path

import pytest

from support.acceptors import (
    GRAPH,
    assert_close_costs,
    assert_same_sequences,
    graphs_of,
    log_plus,
    without_graphs,
)
from support.egs import records
from support.toy_corpus import matrix

DATA = Path(__file__).resolve().parents[1] / "data"
STORED = DATA / "egs" / "kaldi"

SUPERVISE = "chain-get-supervision --left-tolerance=3 --right-tolerance=3"
FACTOR = "--frame-subsampling-factor=3"
CUT = f"{FACTOR} --left-context=2 --right-context=1 --compress=false --num-frames"

# Graphs may number their states differently. A case may use the stored result of an earlier one.
MAKING = {
    "supervision": f"{SUPERVISE} {FACTOR} tree 0.trans_mdl ark:lengths",
    "transitions": f"{SUPERVISE} {FACTOR} --convert-to-pdfs=false tree 0.trans_mdl ark:lengths",
    "from-lattices": f"{SUPERVISE} --lattice-input --lm-scale=0.5 tree 0.trans_mdl ark:lattices",
    "raw": f"nnet3-chain-get-egs {CUT}=-1 ark:features ark:supervision",
    "chunks": f"nnet3-chain-get-egs {CUT}=30 normalization.fst ark:features ark:supervision",
    "unconstrained": f"nnet3-chain-get-egs {CUT}=-1 --transition-model=0.trans_mdl "
    "normalization.fst ark:features ark:transitions",
    "end-to-end": f"nnet3-chain-e2e-get-egs {CUT}=60 normalization.fst ark:features ark:graphs "
    "0.trans_mdl",
    "normalized": "nnet3-chain-normalize-egs normalization.fst ark:raw",
}

# These give Kaldi's bytes, so a digest is enough. Orders and minibatch numbers may differ.
CARRYING = {
    f"{family}-{verb}": f"nnet3-{family}-{verb}-egs {options} ark:{table}"
    for family, table in {"chain": "egs.ark", "discriminative": "degs.ark"}.items()
    for verb, options in {
        "copy": "--frame-shift=1",
        "shuffle": "--buffer-size=3",
        "subset": "--n=100",
        "merge": "--minibatch-size=1:5",
    }.items()
}


def stored(name):
    return gzip.decompress((STORED / f"{name}.txt.gz").read_bytes()).decode()


@pytest.fixture
def folder(sample, tmp_path):
    """Two utterances of ten phones and 60 frames, and whatever else the cases read."""
    for path in sample.iterdir():
        (tmp_path / path.name).symlink_to(path)
    (tmp_path / "degs.ark").symlink_to(DATA / "discriminative" / "egs.ark")
    rows = [line.split() for line in (sample / "phones.ark").read_text().splitlines()]
    said = {key: phones[:10] for key, *phones in [row for row in rows if len(row) > 10][:2]}
    files = {
        "lengths": "".join(f"{k} {' ; '.join(f'{p} 6' for p in v)}\n" for k, v in said.items()),
        "features": "".join(matrix(key, 60) for key in said),
        "lattices": "a\n0 1 7 3,9,1_1\n0 1 12 1,0,1_1\n1 2 1 4,0,1_1_1\n2 2,0,\n\n",
    }
    files |= {name: stored(name) for name in MAKING if (STORED / f"{name}.txt.gz").exists()}
    graphs = zip(said, GRAPH.findall(files.get("transitions", "")), strict=False)
    files["graphs"] = "".join(f"{key} \n{graph}\n" for key, graph in graphs)
    for name, text in files.items():
        (tmp_path / name).write_text(text)
    return tmp_path


def result_of(toolkit, folder, name):
    text = toolkit(*(MAKING | CARRYING)[name].split(), "ark,t:-", cwd=folder).text
    if name in MAKING:
        return text
    parts = [body if "merge" in name else f"{key} {body}" for key, body in records(text)]
    ordered = parts if "copy" in name else sorted(parts)
    return f"{len(parts)} records, {hashlib.sha256(''.join(ordered).encode()).hexdigest()}\n"


def assert_is_stored(text, name):
    expected = stored(name)
    assert without_graphs(text) == without_graphs(expected)
    if name in MAKING:
        pairs = list(zip(graphs_of(text).values(), graphs_of(expected).values(), strict=True))
        assert pairs
        for a, b in pairs:
            assert_same_sequences(a, b)
            assert_close_costs(a, b, 2e-4, log_plus, draws=5)


@pytest.mark.parametrize("name", [*MAKING, *CARRYING])
def test_results_are_the_stored_ones(chainlat, folder, name):
    assert_is_stored(result_of(chainlat, folder, name), name)


@pytest.mark.parametrize("name", [*MAKING, *CARRYING])
def test_stored_results_are_kaldis(kaldi, folder, name):
    text = result_of(kaldi, folder, name)
    if os.environ.get("CHAINLAT_RECORD"):
        (STORED / f"{name}.txt.gz").write_bytes(gzip.compress(text.encode(), mtime=0))
    assert_is_stored(text, name)
