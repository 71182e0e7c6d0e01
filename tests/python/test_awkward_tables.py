"""Tables as other tools leave them, named as users name them."""

import ctypes
import gzip
import json
import os
import subprocess

import numpy as np
import pytest

import chainlat
from chainlat._abi.egs import SupervisionInfo
from chainlat._library import lib

MATRIX = np.arange(12, dtype=np.float32).reshape(4, 3)


@pytest.mark.parametrize("padding", [1, 512, 200_000])
def test_gzip_may_be_padded_with_zeros(tmp_path, padding):
    path, zeros = tmp_path / "a.gz", bytes(padding)
    path.write_bytes(gzip.compress(b"a 1\n") + zeros + gzip.compress(b"b 2\n") + zeros)
    assert [key for key, _ in chainlat.read_table(path, chainlat.ALIGNMENT)] == ["a", "b"]
    path.write_bytes(gzip.compress(b"a 1\n") + zeros + b"rubbish")
    with pytest.raises(chainlat.FormatError, match="gzip data is damaged"):
        list(chainlat.read_table(path, chainlat.ALIGNMENT))


@pytest.mark.parametrize("text", ["1:2, 0:2", " 1: 2", "1 : 2 , : ", "1:2,\t0:2 "])
def test_a_range_may_hold_spaces(tmp_path, text):
    chainlat.write_table(tmp_path / "m", chainlat.MATRIX, {"m": MATRIX})
    (tmp_path / "a.scp").write_text(f"a {tmp_path}/m:2[{text}]\n")
    assert np.array_equal(
        chainlat.TableLookup(tmp_path / "a.scp", chainlat.MATRIX)["a"], MATRIX[1:3]
    )


@pytest.mark.parametrize("text", ["1 1:2", "1:", " :2", " "])
def test_spaces_do_not_excuse_a_bad_range(tmp_path, text):
    chainlat.write_table(tmp_path / "m", chainlat.MATRIX, {"m": MATRIX})
    (tmp_path / "a.scp").write_text(f"a {tmp_path}/m:2[{text}]\n")
    with pytest.raises(chainlat.FormatError, match="is not a range"):
        list(chainlat.read_table(tmp_path / "a.scp", chainlat.MATRIX))


@pytest.mark.parametrize("name", [str, os.fsencode, lambda path: path])
def test_plain_paths_name_tables(tmp_path, name):
    path = tmp_path / "run:one.ark"
    chainlat.write_table(name(path), chainlat.MATRIX, {"m": MATRIX})
    assert np.array_equal(dict(chainlat.read_table(f"ark:{path}", chainlat.MATRIX))["m"], MATRIX)
    assert np.array_equal(dict(chainlat.read_table(name(path), chainlat.MATRIX))["m"], MATRIX)
    assert "m" in chainlat.TableLookup(name(path), chainlat.MATRIX)


def test_a_supervision_takes_the_path_of_its_graph(sample):
    assert chainlat.Supervision(sample / "den.fst", 5, 72).graphs[0].num_arcs == 558


NAMES = [
    b"caf\xc3\xa9\xf0\x9f\x8e\xa4",
    b"caf\xe9",
    b'"\\\x01',
    b"\xc0\x80",
    b"\xed\xa0\x80",
    b"\xf4\x90\x80\x80",
    b"\xe2\x82",
]


def test_a_trace_is_json_whatever_its_names(tmp_path):
    with chainlat.profile.trace(tmp_path / "trace"):
        for name in NAMES:
            with chainlat.profile.scope(os.fsdecode(name)):
                pass
    events = json.loads((tmp_path / "trace").read_bytes().decode())["traceEvents"]
    assert [os.fsencode(event["name"]) for event in events if event["ph"] == "X"] == NAMES


def test_a_handle_of_the_wrong_type_is_refused(sample):
    graph = chainlat.Graph.read(sample / "den.fst")
    with pytest.raises(ctypes.ArgumentError, match="handle of Supervision, not Fst"):
        lib.chl_supervision_get_info(SupervisionInfo(), graph._handle)
    with pytest.raises(TypeError, match="handle of Example, not Fst"):
        chainlat.Example._copy_of(graph._handle)


@pytest.mark.parametrize(("declared", "compiles"), [("chl_fst", True), ("chl_example", False)])
def test_the_compiler_refuses_an_object_of_the_wrong_type(sample, declared, compiles):
    source = f"#include <chainlat/objects.h>\nvoid f({declared} *x) {{ chl_graph_free(x); }}\n"
    include = f"-I{sample.parents[1]}/include"
    command = [os.environ.get("CC", "cc"), "-fsyntax-only", "-Werror", include, "-xc", "-"]
    result = subprocess.run(command, input=source, text=True, capture_output=True, check=False)
    assert (result.returncode == 0) == compiles, result.stderr
