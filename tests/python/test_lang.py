"""Symbol tables and transition models."""

import copy
import pickle

import numpy as np
import pytest

import chainlat as cl


@pytest.fixture
def table(tmp_path):
    (tmp_path / "words.txt").write_bytes(b"<eps> 0\nYES 7\nY 1\nE 2\nS 3\ncaf\xe9 900\n")
    return cl.SymbolTable(tmp_path / "words.txt")


def test_a_string_is_looked_up_by_word(table):
    assert table.ids("YES") == [7]
    assert table.ids(" YES\tS\n") == [7, 3]
    assert table.ids(list("YES")) == [1, 2, 3]
    with pytest.raises(KeyError, match="NO"):
        table.ids("YES NO")
    with pytest.warns(RuntimeWarning, match="spelled"):
        assert table.ids("SEE") == [3, 2, 2]


def test_a_table_is_a_container(table):
    assert (len(table), repr(table)) == (6, "<SymbolTable of 6 symbols>")
    assert (table["YES"], table[7], table[np.int32(3)]) == (7, "YES", "S")
    assert list(table)[:3] == ["<eps>", "YES", "Y"]
    assert all(key in table for key in ("YES", 0, 900, table[900]))
    assert not any(key in table for key in ("yes", "YES\0", 4, -1, 2**32 + 7, None, 7.0))
    for key in ("yes", 4):
        with pytest.raises(KeyError):
            table[key]


def test_a_table_is_pickled_whole(table, tmp_path):
    stored = pickle.dumps(table)
    (tmp_path / "words.txt").unlink()
    assert pickle.loads(stored).items() == copy.deepcopy(table).items() == table.items()


def test_a_model_shows_itself(chainlat, sample):
    model = cl.TransitionModel(sample / "0.trans_mdl")
    assert repr(model) == "<TransitionModel of 81 phones, 72 pdfs and 354 transition-ids>"
    key, lattice = next(cl.read_table(f"ark:{sample}/lat.ark", cl.LATTICE))
    alignment = lattice.best_path().alignment
    args = ("--per-frame", sample / "0.trans_mdl", "ark:-", "ark,t:-")
    phones = chainlat(
        "ali-to-phones", *args, stdin=f"{key} {' '.join(map(str, alignment))}\n".encode()
    )
    assert model.phones[alignment].tolist() == list(map(int, phones.text.split()[1:]))
    path = lattice.pruned(0)
    assert model.pdfs[alignment].tolist() == path.frame_posteriors(model).ids.tolist()


def test_a_pickled_model_is_kaldis_file(sample, kaldi):
    wanted = kaldi("copy-transition-model", "--binary=true", sample / "0.trans_mdl", "-").stdout
    assert cl.TransitionModel(sample / "0.trans_mdl").__getstate__() == wanted


@pytest.mark.parametrize("name", ["triples.txt", "tuples.mdl"])
def test_a_model_survives_pickling(sample, name):
    model = cl.TransitionModel(sample.parents[1] / "tests/data/models" / name)
    again = pickle.loads(pickle.dumps(model))
    assert repr(again) == repr(model)
    assert (again.pdfs.tolist(), again.phones.tolist()) == (
        model.pdfs.tolist(),
        model.phones.tolist(),
    )
