"""arpa2fst, arpa-to-const-arpa and rescoring: against the definition of back-off, and Kaldi."""

import gzip
import itertools
import math
import struct

import pytest

from support.dictionaries import Model, labels_of
from support.transducers import Transducer, assert_same_costs

WORDS = {"<eps>": 0, "a": 1, "b": 2, "c": 3, "<unk>": 4, "d": 5, "#0": 6, "<s>": 7, "</s>": 8}
GRAMMAR = ("--disambig-symbol=#0", "--read-symbol-table=words.txt")
MARKS = ("--bos-symbol=7", "--eos-symbol=8")


def sausage(words, length):
    """A lattice of every sentence of up to `length` words. Some end by a wordless arc."""
    arcs = (f"{i} {i + 1} {WORDS[w]} 0.5,1,{i + 1}\n" for i in range(length) for w in words)
    finals = (f"{i} {length + 1} 0 0,0,\n" if i % 2 else f"{i}\n" for i in range(length + 1))
    return f"key\n{''.join(arcs)}{''.join(finals)}{length + 1}\n\n"


@pytest.fixture
def run(chainlat, tmp_path):
    (tmp_path / "words.txt").write_text("".join(f"{w} {label}\n" for w, label in WORDS.items()))
    (tmp_path / "in").write_text(sausage("abc", 4))
    return lambda *line, **options: chainlat(*line, cwd=tmp_path, **options)


def convert(run, model, *options):
    run("arpa2fst", *GRAMMAR, "-", "G.fst", stdin=model.text().encode())
    text = model.text(WORDS.get).encode()
    run("arpa-to-const-arpa", *MARKS, *options, "-", "G.carpa", stdin=text)


def paths_of(run, name):
    """Each sentence's graph cost, less the 0.5 a word that it had. The rest must be untouched."""
    lines = run("lattice-copy", f"ark:{name}", "ark,t:-").text.strip().splitlines()[1:]
    rows, names, found = [line.split() for line in lines], list(WORDS), {}
    pending = [(rows[0][0], (), 0.0, 0.0, "")]
    while pending:
        state, words, graph, acoustic, frames = pending.pop()
        for row in (row for row in rows if row[0] == state):
            weight = (row[-1] if len(row) % 2 == 0 else "0,0,").split(",")
            after = graph + float(weight[0]), acoustic + float(weight[1])
            ids = frames + weight[2].replace("_", "")
            if len(row) > 2:
                pending.append((row[1], (*words, names[int(row[2])]), *after, ids))
                continue
            assert words not in found
            assert (after[1], ids) == (pytest.approx(len(words)), "1234"[: len(words)])
            found[words] = after[0] - 0.5 * len(words)
    return found


def sentences(words, length):
    return [s for n in range(length + 1) for s in itertools.product(words, repeat=n)]


def project(path):
    """The text of G.fst with its output labels on both sides."""
    graph, lines, pending, seen = Transducer.from_file(path), [], [], set()
    pending.append(graph.start)
    while pending:
        if (state := pending.pop()) not in seen:
            seen.add(state)
            for _, word, cost, target in graph.arcs(state):
                lines.append(f"{state} {target} {word} {word} {cost}\n")
                pending.append(target)
            lines += [f"{state} {graph.final(state)}\n"] * (graph.final(state) < math.inf)
    return "".join(lines)


@pytest.mark.parametrize("order", [1, 2, 3, 4])
def test_back_off_is_exact(run, order):
    model = Model("abc", order, seed=order)
    convert(run, model)
    wanted = pytest.approx({s: 0.5 * model.cost(s) for s in sentences("abc", 4)}, abs=1e-4)
    run("lattice-lmrescore", "--lm-scale=0.5", "ark:in", "G.fst", "ark:out")
    assert paths_of(run, "out") == wanted
    for file in ("G.carpa", "cat G.carpa |"):
        run("lattice-lmrescore-const-arpa", "--lm-scale=0.5", "ark:in", file, "ark:out")
        assert paths_of(run, "out") == wanted


def test_out_and_in_again_changes_nothing(run):
    convert(run, Model("abc"))
    run("lattice-lmrescore", "--lm-scale=-1", "ark:in", "G.fst", "ark:bare")
    run("lattice-lmrescore-const-arpa", "ark:bare", "G.carpa", "ark:out")
    assert paths_of(run, "out") == pytest.approx(dict.fromkeys(sentences("abc", 4), 0), abs=1e-4)


@pytest.mark.parametrize("scale", [1, -1])
def test_epsilons_are_taken_wherever_they_are_cheaper(run, tmp_path, scale):
    model = Model("abc")
    convert(run, model)
    text = project(tmp_path / "G.fst")
    graph = Transducer.from_text(text)
    best = {s: graph.cost(*[[WORDS[w] for w in s]] * 2) for s in sentences("abc", 4)}
    assert any(cost < model.cost(s) - 0.1 for s, cost in best.items())
    (tmp_path / "projected").write_text(text)
    # With an arc twice it is no back-off model, and goes the plain way.
    (tmp_path / "general").write_text(text.splitlines(keepends=True)[0] + text)
    for line in ("ark:in projected", "ark:in general", "--backoff=best ark:in G.fst"):
        run("lattice-lmrescore", f"--lm-scale={scale}", *line.split(), "ark:out")
        wanted = {s: scale * cost for s, cost in best.items()}
        assert paths_of(run, "out") == pytest.approx(
            wanted, abs=2e-3 if "general" in line else 2e-4
        )
    run("lattice-lmrescore", "--backoff=exact", "ark:in", "projected", "ark:out")
    assert paths_of(run, "out") == pytest.approx({s: model.cost(s) for s in best}, abs=1e-4)
    line = ("--backoff=exact", "ark:in", "general", "ark:out")
    assert "general: exact back-off needs" in run("lattice-lmrescore", *line, status=1).log


def test_a_word_that_the_model_lacks(run, tmp_path):
    model = Model(["a", "<unk>"])
    (tmp_path / "in").write_text(sausage("ad", 3))
    convert(run, model)
    for command, file in (
        ("lattice-lmrescore", "G.fst"),
        ("lattice-lmrescore-const-arpa", "G.carpa"),
    ):
        log = run(command, "ark:in", file, "ark:out").log
        assert f"key key: dropped the paths with words that the model ({file}) lacks" in log
        assert "such as word 5" in log
        assert set(paths_of(run, "out")) == set(sentences("a", 3))
        log = run(command, "ark:-", file, "ark:out", stdin=b"k\n0 1 5 0,0,\n1\n\n", status=1).log
        assert "no path is left: the model lacks word 5" in log
    convert(run, model, "--unk-symbol=4")
    run("lattice-lmrescore-const-arpa", "ark:in", "G.carpa", "ark:out")
    wanted = {s: model.cost([w.replace("d", "<unk>") for w in s]) for s in sentences("ad", 3)}
    assert paths_of(run, "out") == pytest.approx(wanted, abs=1e-4)


def test_a_scale_of_zero_copies(run):
    convert(run, Model("a"))
    copy = run("lattice-copy", "ark:in", "ark:-").stdout
    assert run("lattice-lmrescore", "--lm-scale=0", "ark:in", "G.fst", "ark:-").stdout == copy


def test_far_records_are_followed_and_damage_is_found(run, tmp_path):
    model = Model("abc")
    convert(run, model)
    data = bytearray((tmp_path / "G.carpa").read_bytes())
    cells = data.index(b"<LmStates> ") + 20
    (start,) = struct.unpack_from("<q", data, data.index(b"<LmUnigram> ") + 17 + 8 * WORDS["<s>"])
    (count,) = struct.unpack_from("<i", data, cells + 4 * (start + 1))
    links = (cells + 4 * (start + 3 + 2 * i) for i in range(count))
    at = next(at for at in links if data[at] % 2)
    address = start + struct.unpack_from("<i", data, at)[0] // 2
    struct.pack_into("<i", data, at, -1)
    table = b"<LmOverflow> \4" + struct.pack("<iq", 1, address)
    (tmp_path / "far").write_bytes(data.replace(b"<LmOverflow> \4\0\0\0\0", table))
    run("lattice-lmrescore-const-arpa", "ark:in", "far", "ark:out")
    wanted = {s: model.cost(s) for s in sentences("abc", 4)}
    assert paths_of(run, "out") == pytest.approx(wanted, abs=1e-4)
    (tmp_path / "far").write_bytes(data)
    log = run("lattice-lmrescore-const-arpa", "ark:in", "far", "ark:out", status=1).log
    assert "the model (far) is damaged" in log


ARPA = """\\data\\
ngram 1=4
ngram 2=2

\\1-grams:
-1\t</s>
-99\t<s>\t-0.5
-0.5\ta\t-0.25
-2\tb

\\2-grams:
-0.125\t<s> a
-0.75\ta b

\\end\\
"""
THREE = ARPA.replace("2=2\n", "2=2\nngram 3=N\n").replace("\\end", "\\3-grams:\nMORE\\end")


@pytest.mark.parametrize(
    ("text", "warning"),
    [
        ("A title\n\n" + ARPA, None),
        ("\ufeff" + ARPA.replace("\n", "\r\n"), None),
        (ARPA.replace("\t", " ").replace("\n\n", "\n").replace("=", "=   "), None),
        (ARPA.replace("-2\tb", "-2\tb\t0"), None),
        (THREE.replace("N", "0").replace("MORE", ""), None),
        (THREE.replace("N", "1").replace("MORE", "-1 b a b\n"), "1 n-grams whose history is not"),
        (THREE.replace("N", "1").replace("MORE", "-1 a </s> b\n"), "1 n-grams with <s> or </s>"),
        (
            ARPA.replace("2=2", "2=3").replace("a b\n", "a b\n-3 a b\n"),
            "1 n-grams that are repeated",
        ),
        (
            ARPA.replace("a\t", "A\t")
            .replace("a\n", "A\n")
            .replace("a b", "A B")
            .replace("\tb", "\tB"),
            "in case",
        ),
        (ARPA.replace("2=2", "2=7"), "announces 7 2-grams, but there are 2"),
        (ARPA.replace("1=4", "1=5").replace("-2\tb", "-2 b\n-1 zz"), 'lacks, such as "zz"'),
    ],
)
def test_awkward_files_give_the_same_models(run, text, warning):
    def models(arpa):
        grammar = run("arpa2fst", *GRAMMAR, "-", stdin=arpa.encode())
        run("arpa-to-const-arpa", GRAMMAR[1], "-", "G.carpa", stdin=arpa.encode())
        lattice = run("lattice-lmrescore-const-arpa", "ark:in", "G.carpa", "ark:-").stdout
        return grammar.log, (grammar.stdout, lattice)

    log, made = models(text)
    assert made == models(ARPA)[1]
    assert log.count("WARNING") == (warning is not None)
    assert warning is None or warning in log


def test_gzip_and_odd_probabilities(run, tmp_path):
    text = ARPA.replace("-2\tb", "-inf\tb").replace("-0.75", "0.75")
    (tmp_path / "lm.gz").write_bytes(gzip.compress(text.encode()))
    assert run("arpa2fst", *GRAMMAR, "lm.gz", "G.fst").log.count("WARNING") == 1
    run("lattice-lmrescore", "ark:in", "G.fst", "ark:out")
    paths = paths_of(run, "out")
    assert paths["a", "b"] == pytest.approx(math.log(10) * (0.125 - 0.75 + 1), abs=1e-5)
    assert ("b",) not in paths


@pytest.mark.parametrize(
    ("text", "message"),
    [
        (ARPA[:-12], "cut short"),
        ("iARPA\n" + ARPA, "compile-lm --text=yes"),
        (ARPA.replace("-2\tb", "-2 A\n-2 B\n-2 C"), 'has both "a" and "A"'),
        (ARPA.replace("a\t", "x\t").replace("\tb", "\ty"), "has none of the model's words"),
        (ARPA.replace("<s>", "c"), "lacks the symbol that begins a sentence"),
        (ARPA.replace("</s>", "c"), "lacks the symbol that ends a sentence"),
        (ARPA.replace("\tb", "\t#0"), 'the word "#0" is the disambiguation symbol'),
        (ARPA.replace("\tb", "\t<eps>"), 'the word "<eps>" is epsilon'),
    ],
)
def test_a_faulty_model_is_refused(run, tmp_path, text, message):
    (tmp_path / "G.fst").write_text("old")
    assert message in run("arpa2fst", *GRAMMAR, "-", "G.fst", stdin=text.encode(), status=1).log
    assert (tmp_path / "G.fst").read_text() == "old"


def test_words_that_only_the_table_has_are_counted(run):
    log = run("arpa2fst", *GRAMMAR, "-", stdin=ARPA.encode()).log
    assert 'lacks 3 words of the symbol table (words.txt), such as "c", "<unk>", "d"' in log


def test_const_arpa_needs_labels(run):
    log = run("arpa-to-const-arpa", *MARKS, "-", "out", stdin=ARPA.encode(), status=1).log
    assert 'words must be numbers, but one is "</s>"' in log
    assert "give --bos-symbol" in run("arpa-to-const-arpa", "-", "out", status=1).log


def test_sentence_marks_are_words_without_a_disambiguation_symbol(run, tmp_path):
    text = ARPA.replace("<s>", "BEGIN").encode()
    run("arpa2fst", "--bos-symbol=BEGIN", "--write-symbol-table=made", "-", "G.fst", stdin=text)
    assert labels_of(tmp_path / "made") == {"<eps>": 0, "BEGIN": 1, "</s>": 2, "a": 3, "b": 4}
    cost = Transducer.from_file(tmp_path / "G.fst").cost([1, 3, 4, 2], [1, 3, 4, 2])
    assert cost == pytest.approx(math.log(10) * (0.125 + 0.75 + 1))


@pytest.mark.parametrize("symbol", ["#0", ""])
@pytest.mark.parametrize(
    "name",
    [
        "public/turtle/turtle.lm",
        "public/kalpy/test_lm.arpa",
        "public/kaldi-lm/missing_backoffs.arpa",
        "public/digits/data/local/tmp/lm.arpa",
        "an4/corpus/an4.arpa",
    ],
)
def test_grammars_are_kaldis(chainlat, kaldi, shared, tmp_path, name, symbol):
    for prefix, program in (("ours", chainlat), ("theirs", kaldi)):
        options = f"--disambig-symbol={symbol}", f"--write-symbol-table={prefix}.txt"
        program("arpa2fst", *options, shared / name, prefix, cwd=tmp_path)
    assert (tmp_path / "ours.txt").read_text() == (tmp_path / "theirs.txt").read_text()
    graphs = (Transducer.from_file(tmp_path / prefix) for prefix in ("ours", "theirs"))
    assert_same_costs(*graphs, per_label=1e-5)


def test_a_public_model_without_a_start_is_refused(chainlat, shared):
    log = chainlat("arpa2fst", shared / "public/kaldi-lm/missing_bos.arpa", status=1).log
    assert "missing_bos.arpa: the model lacks the symbol that begins a sentence" in log


def test_openfst_reads_the_stored_symbols(run, kaldi):
    graph = run("arpa2fst", "-", stdin=ARPA.encode()).stdout
    assert "\t</s>\t</s>\t2.30258" in kaldi("fstprint", stdin=graph).text


def test_const_arpa_files_go_both_ways(run, kaldi, tmp_path):
    model = Model("abc", 4)
    convert(run, model)
    kaldi(
        "arpa-to-const-arpa", *MARKS, "-", tmp_path / "theirs", stdin=model.text(WORDS.get).encode()
    )
    assert (tmp_path / "theirs").stat().st_size == (tmp_path / "G.carpa").stat().st_size
    wanted = pytest.approx({s: model.cost(s) for s in sentences("abc", 4)}, abs=2e-3)
    run("lattice-lmrescore-const-arpa", "ark:in", "theirs", "ark:out")
    assert paths_of(run, "out") == wanted
    kaldi("lattice-lmrescore-const-arpa", "ark:in", "G.carpa", "ark:out", cwd=tmp_path)
    assert paths_of(run, "out") == wanted


@pytest.mark.parametrize(
    ("lattices", "words"),
    [
        ("an4/lattices/lat.1.gz", "an4/lang/words.txt"),
        ("public/punjabi/lat.1.gz", "public/punjabi/words.txt"),
    ],
)
def test_real_lattices_are_rescored_as_by_kaldi(chainlat, kaldi, shared, tmp_path, lattices, words):
    labels = labels_of(shared / words)
    model = Model([word for word in labels if word not in ("<eps>", "#0", "<s>", "</s>")], 2)
    table, text = f"--read-symbol-table={shared / words}", model.text().encode()
    chainlat("arpa2fst", GRAMMAR[0], table, "-", tmp_path / "G.fst", stdin=text)
    carpa = "--bos-symbol=200", "--eos-symbol=201", "-", tmp_path / "G.carpa"
    labels |= {"<s>": 200, "</s>": 201}
    chainlat("arpa-to-const-arpa", *carpa, stdin=model.text(labels.get).encode())
    kaldi("fstproject", "--project_type=output", "G.fst", "projected", cwd=tmp_path)
    chainlat(
        "lattice-prune", "--beam=50", f"ark:{shared / lattices}", "ark,scp:all,scp", cwd=tmp_path
    )
    chainlat("lattice-copy", "scp:head -n 4 scp |", "ark:few", cwd=tmp_path)
    for command, scale, file in (
        ("lattice-lmrescore", -1, "projected"),
        ("lattice-lmrescore-const-arpa", 0.5, "G.carpa"),
    ):
        for name, program in (("ours", chainlat), ("theirs", kaldi)):
            program(command, f"--lm-scale={scale}", "ark:few", file, f"ark:{name}", cwd=tmp_path)
        log = kaldi(
            "lattice-equivalent", "--delta=0.01", "ark:ours", "ark:theirs", cwd=tmp_path
        ).log
        assert " 0 were not; for 0," in log
