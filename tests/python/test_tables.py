"""Tables and graphs."""

import pickle
from functools import partial

import numpy as np
import pytest
from numpy.testing import assert_array_equal

import chainlat

ARRAYS = {
    "matrix": (chainlat.MATRIX, np.arange(12.0).reshape(3, 4).T / 4, np.zeros((0, 0))),
    "vector": (chainlat.VECTOR, np.array([0.5, -2, 1e10], np.float32), np.zeros(0)),
    "alignment": (chainlat.ALIGNMENT, np.array([3, 3, 2**31 - 1]), np.zeros(0, int)),
}


@pytest.mark.parametrize("mode", ["ark", "ark,t"])
@pytest.mark.parametrize("kind", ARRAYS)
def test_arrays_survive_an_archive_and_its_script(tmp_path, kind, mode):
    record_type, *values = ARRAYS[kind]
    records = dict(zip(["a", "naïve"], values, strict=True))
    chainlat.write_table(f"{mode},scp:{tmp_path}/x.ark,{tmp_path}/x.scp", record_type, records)
    read = dict(chainlat.read_table(f"ark:{tmp_path}/x.ark", record_type))
    assert list(read) == list(records)
    with chainlat.TableLookup(f"scp:{tmp_path}/x.scp", record_type) as table:
        for key, value in records.items():
            assert_array_equal(read[key], value)
            assert_array_equal(table[key], value)
            assert read[key].dtype == (np.int32 if kind == "alignment" else np.float32)
        assert "a" in table
        assert "b" not in table
        with pytest.raises(KeyError):
            table["b"]
    with pytest.raises(ValueError, match="closed"):
        table["a"]


@pytest.mark.parametrize(
    ("name", "record_type"),
    [("output.ark", chainlat.MATRIX), ("egs.ark", chainlat.EXAMPLE)],
)
def test_kaldis_archives_are_copied_byte_for_byte(sample, tmp_path, name, record_type):
    records = pickle.loads(
        pickle.dumps(list(chainlat.read_table(f"ark:{sample / name}", record_type)))
    )
    chainlat.write_table(f"ark:{tmp_path / name}", record_type, records)
    assert (tmp_path / name).read_bytes() == (sample / name).read_bytes()


def test_lattices_are_written_as_kaldis_text(sample, tmp_path):
    records = pickle.dumps(list(chainlat.read_table(f"ark:{sample}/lat.ark", chainlat.LATTICE)))
    chainlat.write_table(f"ark,t:{tmp_path}/lat.txt", chainlat.LATTICE, pickle.loads(records))
    assert (tmp_path / "lat.txt").read_text() == (sample / "lat.txt").read_text()


def test_a_looked_up_object_outlives_its_table(sample):
    key, first = next(chainlat.read_table(f"ark:{sample}/lat.ark", chainlat.LATTICE))
    with chainlat.TableLookup(f"ark:{sample}/lat.ark", chainlat.LATTICE) as table:
        found = table[key]
    assert_array_equal(found.acoustic_costs, first.acoustic_costs)


def test_failures_are_exceptions_with_the_c_message(sample, tmp_path):
    with pytest.raises(OSError, match=r"absent\.ark"):
        next(chainlat.read_table(f"ark:{tmp_path}/absent.ark", chainlat.MATRIX))
    (tmp_path / "cut.ark").write_bytes((sample / "egs.ark").read_bytes()[:3000])
    key, _ = next(chainlat.read_table(f"ark:{sample}/egs.ark", chainlat.EXAMPLE))
    with pytest.raises(chainlat.FormatError, match=rf"cut\.ark.*{key}.*offset"):
        list(chainlat.read_table(f"ark:{tmp_path}/cut.ark", chainlat.EXAMPLE))
    with pytest.raises(chainlat.StreamError, match="space"):
        chainlat.write_table("ark:/dev/full", chainlat.VECTOR, {"a": np.ones(3)})


def test_a_failed_command_is_an_error():
    with pytest.raises(chainlat.StreamError, match="3"):
        list(chainlat.read_table("ark:exit 3 |", chainlat.ALIGNMENT, allow_commands=True))


def read_all(table, **leave):
    return list(chainlat.read_table(table, chainlat.ALIGNMENT, **leave))


def look_up(table, **leave):
    with chainlat.TableLookup(table, chainlat.ALIGNMENT, **leave) as records:
        return records["a"]


READERS = {
    "0.trans_mdl": chainlat.TransitionModel,
    "den.fst": chainlat.Graph.read,
    "word_boundary.int": chainlat.WordBoundaries,
    "words.txt": chainlat.SymbolTable,
}


def calls_that_run(command, sample, folder):
    """Every way to name a command, each as a function of `allow_commands`."""
    (folder / "list").write_text(f"a {command}; echo 1 2 |\n")
    integers, graph = chainlat.ALIGNMENT, chainlat.Graph.read(sample / "den.fst")
    sink, archive = f"| {command}; cat >/dev/null", f"ark:{command}; echo a 1 2 |"
    yield from (
        partial(read, f"{command}; cat {sample / name} |") for name, read in READERS.items()
    )
    yield partial(graph.write, sink)
    yield partial(chainlat.write_table, f"ark:{sink}", integers, {"a": [1]})
    for table in (archive, f"scp:{folder}/list"):
        yield from (partial(read_all, table), partial(look_up, table))


def test_no_call_runs_a_command_without_leave(sample, tmp_path):
    ran = tmp_path / "ran"
    for call in calls_that_run(f"touch {ran}", sample, tmp_path):
        with pytest.raises(chainlat.UnsupportedError, match="allow_commands=True"):
            call()
        assert not ran.exists()
        call(allow_commands=True)
        ran.unlink()


def test_a_denominator_says_how_to_read_it_from_a_command(sample):
    with pytest.raises(chainlat.UnsupportedError, match=r"allow_commands=True to Graph\.read"):
        chainlat.Denominator(f"cat {sample / 'den.fst'} |")


def test_keys_never_reach_a_shell(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    records = {key: [1] for key in ("$(>ran)", "`>ran`", ";>ran|")}
    chainlat.write_table("ark:| cat >table", chainlat.ALIGNMENT, records, allow_commands=True)
    with chainlat.TableLookup("ark:cat table |", chainlat.ALIGNMENT, allow_commands=True) as table:
        assert all(key in table for key in records)
    assert not (tmp_path / "ran").exists()


@pytest.mark.parametrize(
    ("record_type", "key", "value", "error"),
    [
        (chainlat.ALIGNMENT, "a", [1.5], TypeError),
        (chainlat.ALIGNMENT, "a", [2**31], ValueError),
        (chainlat.MATRIX, "a", [1.0], ValueError),
        (chainlat.LATTICE, "a", chainlat.Graph([], [], [], final_costs={0: 0}), TypeError),
        (chainlat.VECTOR, "two words", [1.0], ValueError),
        (chainlat.VECTOR, "a\0b", [1.0], ValueError),
    ],
)
def test_a_bad_record_is_refused_whole(tmp_path, record_type, key, value, error):
    with chainlat.TableWriter(f"ark:{tmp_path}/x", record_type) as writer, pytest.raises(error):
        writer[key] = value
    assert (tmp_path / "x").read_bytes() == b""


def test_a_graph_from_arcs_in_any_order(tmp_path):
    graph = chainlat.Graph([1, 0, 1], [2, 1, 1], [7, 8, 9], [0.5, 1.5, 2.5], final_costs={2: 0.25})
    graph.write(tmp_path / "graph.fst")
    for same in (graph, chainlat.Graph.read(tmp_path / "graph.fst")):
        assert (same.num_states, same.num_arcs, same.start) == (3, 3, 0)
        arcs = zip(same.sources, same.destinations, same.labels, same.costs, strict=True)
        assert list(arcs) == [(0, 1, 8, 1.5), (1, 2, 7, 0.5), (1, 1, 9, 2.5)]
        assert same.final_costs.tolist() == [np.inf, np.inf, 0.25]
        assert not same.costs.flags.writeable


def test_a_graph_rebuilt_from_its_arrays_is_the_same(sample):
    graph = chainlat.Graph.read(sample / "den.fst")
    arcs = (graph.sources, graph.destinations, graph.labels, graph.costs)
    rebuilt = chainlat.Graph(*arcs, final_costs=graph.final_costs, start=graph.start)
    assert (graph.num_states, graph.num_arcs) == (137, 558)
    assert pickle.dumps(rebuilt) == pickle.dumps(graph)


@pytest.mark.parametrize(
    ("change", "message"),
    [
        ({"destinations": [2]}, "arc 0: destination 2 is not among the 2 states"),
        ({"sources": [-1]}, "source -1"),
        ({"labels": [-1]}, "negative"),
        ({"labels": [1, 2]}, "need 1 input labels, not 2"),
        ({"costs": [np.nan]}, "NaN"),
        ({"start": 5}, "start 5"),
        ({"final_costs": {-1: 0}}, "negative"),
    ],
)
def test_bad_arcs_are_explained(change, message):
    good = {"sources": [0], "destinations": [1], "labels": [1], "final_costs": [np.inf, 0]}
    with pytest.raises(ValueError, match=message):
        chainlat.Graph(**good | change)


def write_until(error, wspecifier, count):
    def records():
        yield from ((f"key{i}", [i]) for i in range(count))
        raise error

    with pytest.raises(type(error)):
        chainlat.write_table(wspecifier, chainlat.ALIGNMENT, records(), allow_commands=True)


def keys_of(rspecifier):
    return [key for key, _ in chainlat.read_table(rspecifier, chainlat.ALIGNMENT)]


@pytest.mark.parametrize("error", [KeyboardInterrupt(), ZeroDivisionError(), SystemExit(1)])
@pytest.mark.parametrize("count", [0, 3, 10_000])
@pytest.mark.parametrize("form", ["ark:{}", "ark,t:{}", "ark,f:{}", "ark,t:| gzip -c >{}"])
def test_a_table_left_by_an_exception_is_unfinished(tmp_path, form, count, error):
    path = tmp_path / "out"
    write_until(error, form.format(path), count)
    with pytest.raises(chainlat.Error, match="is unfinished"):
        keys_of(f"ark:{path}")
    assert keys_of(f"ark,p:{path}") == [f"key{i}" for i in range(count)]


def test_so_is_its_list(tmp_path):
    write_until(KeyboardInterrupt(), f"ark,scp:{tmp_path}/a.ark,{tmp_path}/a.scp", 3)
    with pytest.raises(chainlat.Error, match="is unfinished"):
        keys_of(tmp_path / "a.scp")


@pytest.mark.parametrize("error", [SystemExit(), SystemExit(0), GeneratorExit()])
def test_a_table_left_by_an_orderly_exit_is_finished(tmp_path, error):
    write_until(error, tmp_path / "out", 1)
    assert keys_of(tmp_path / "out") == ["key0"]


def test_closing_inside_the_block_finishes_the_table(tmp_path):
    writer = chainlat.TableWriter(tmp_path / "out", chainlat.ALIGNMENT)
    writer["a"] = [1]
    with pytest.raises(ValueError, match="closed"), writer:  # noqa: PT012
        writer.close()
        writer["b"] = [2]
    assert keys_of(tmp_path / "out") == ["a"]
