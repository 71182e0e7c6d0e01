"""mkgraph and compile-train-graphs: against paths made by hand, and against Kaldi's graphs."""

import math
import os
import random
import shutil
import subprocess
from pathlib import Path

import pytest

from support.dictionaries import LEXICON, Model, labels_of, write_dictionary
from support.toy_system import ToySystem
from support.transducers import Transducer, assert_same_costs, graphs_of

KALDI_MKGRAPH = Path(__file__).resolve().parents[2] / "bench" / "kaldi_mkgraph.sh"
# Kaldi rounds each arc's cost to a multiple of 1/1024, in two minimisations.
KALDI_ROUNDING = 1e-3
CONTEXTS = [(1, 0), (2, 1), (2, 0), (3, 1), (3, 2), (4, 1)]
SYSTEMS = [
    (*context, topology)
    for context, topology in zip(CONTEXTS, ("returning", "chain", "skipping") * 2, strict=True)
] + [(3, 1, "chain"), (3, 1, "skipping"), (5, 2, "chain")]


class Setup:
    """A lang folder for LEXICON, whose phones are those of a toy system, with a G.fst."""

    def __init__(self, chainlat, folder, system=(3, 1, "returning"), options=(), order=3, **files):
        self.chainlat, self.folder, self.lang = chainlat, folder, folder / "lang"
        self.system = ToySystem(folder, *system)
        shutil.copyfile(self.system.model, folder / "final.mdl")
        dictionary = write_dictionary(folder / "dict", **files)
        plain = "--position-dependent-phones=false"
        chainlat("prepare-lang", plain, *options, dictionary, "<unk>", self.lang)
        self.words = labels_of(self.lang / "words.txt")
        self.model = Model(LEXICON, order)
        make_grammar(chainlat, "-", self.lang, stdin=self.model.text().encode())

    def mkgraph(self, *options, status=0):
        out = self.folder / "graph"
        log = self.chainlat("mkgraph", *options, self.lang, self.folder, out, status=status).log
        return log if status else Transducer.from_file(out / "HCLG.fst")

    def set_grammar(self, text):
        """`text` has {word} for a label."""
        (self.lang / "G.fst").write_text(text.format(**self.words))


def make_grammar(chainlat, arpa, lang, **options):
    table = f"--read-symbol-table={lang}/words.txt"
    return chainlat("arpa2fst", "--disambig-symbol=#0", table, arpa, lang / "G.fst", **options)


def kaldi_graph(kaldi, lang, model, out, self_loop_scale=0.1, transition_scale=1.0):
    env = {**os.environ, "PATH": f"{kaldi.folder}{os.pathsep}{os.environ['PATH']}"}
    scales = str(self_loop_scale), str(transition_scale)
    subprocess.run([KALDI_MKGRAPH, lang, model, out, *scales], env=env, check=True)
    return Transducer.from_file(out / "HCLG.fst")


def walk_hmms(rng, system, phones, transition_scale, self_loop_scale, reorder=True):
    """The transition-ids of a random way to say the phones, and its cost."""
    first_ids, next_id = {}, 1
    for _, state, pdf in sorted(
        (window[system.centre], state, pdf)
        for window, pdf in system.first_pdf.items()
        for state in range(len(system.states))
    ):
        first_ids[state, pdf] = next_id
        next_id += len(system.states[state][2])
    padded, ids, cost = (0,) * system.centre + tuple(phones) + (0,) * system.width, [], 0.0
    for place in range(len(phones)):
        state, pdf = 0, system.first_pdf[padded[place : place + system.width]]
        while state < len(system.states):
            targets = system.states[state][2]
            chance = {
                to: 2 * (i + 1) / len(targets) / (len(targets) + 1) for i, to in enumerate(targets)
            }
            target = rng.choice([to for to in targets if to != state])
            leaving = 1 - chance.get(state, 0)
            cost -= transition_scale * math.log(chance[target] / leaving)
            cost -= self_loop_scale * math.log(leaving)
            loops = [state] * rng.randrange(3) if state in targets else []
            cost -= sum(self_loop_scale * math.log(chance[state]) for _ in loops)
            steps = [target, *loops] if reorder else [*loops, target]
            ids += [first_ids[state, pdf] + targets.index(to) for to in steps]
            state = target
    return ids, cost


def say(rng, sentence):
    """Phones for the words. No silence is beside <unk>, which could then be said in two ways."""
    phones = ["SIL"] * rng.randrange(2 - ("<unk>" in sentence))
    for word in sentence:
        phones += [*rng.choice(LEXICON[word]), *["SIL"] * rng.randrange(2 - ("<unk>" in sentence))]
    return [1 + ("SIL", "A", "B").index(phone) for phone in phones]


@pytest.mark.parametrize("system", SYSTEMS, ids=str)
def test_a_path_costs_what_its_parts_do(chainlat, tmp_path, system):
    setup = Setup(chainlat, tmp_path, system)
    graph = setup.mkgraph("--transition-scale", "0.7", "--self-loop-scale", "0.3")
    grammar, rng = Transducer.from_file(setup.lang / "G.fst"), random.Random(0)
    best_cost = Transducer(
        grammar.start,
        lambda state: [(arc[1], *arc[1:]) for arc in grammar.arcs(state)],
        grammar.final,
    ).cost
    for length in [*range(6)] * 5:
        sentence = rng.choices(list(LEXICON), k=length)
        ids, cost = walk_hmms(rng, setup.system, say(rng, sentence), 0.7, 0.3)
        words = [setup.words[word] for word in sentence]
        cost += best_cost(words, words) + (length + 1) * math.log(2)
        assert graph.cost(ids, words) == pytest.approx(cost, abs=1e-4 * (len(ids) + 1))


@pytest.mark.parametrize("reorder", [True, False])
@pytest.mark.parametrize("system", SYSTEMS[:5], ids=str)
def test_a_training_graph_has_the_paths_of_its_words(chainlat, tmp_path, system, reorder):
    setup, rng = Setup(chainlat, tmp_path, system), random.Random(0)
    sentences = [[], ["b"] * 6, ["a", "abba", "abe"], ["<unk>", "ab"]]
    words = [[setup.words[word] for word in sentence] for sentence in sentences]
    text = "".join(f"{i} {' '.join(map(str, labels))}\n" for i, labels in enumerate(words))
    for lexicon in ("L.fst", "L_disambig.fst"):
        archive = chainlat(
            "compile-train-graphs",
            *("--transition-scale=0.5", "--self-loop-scale=2", f"--reorder={str(reorder).lower()}"),
            f"--read-disambig-syms={setup.lang}/phones/disambig.int",
            *(*setup.system.files, setup.lang / lexicon, "ark:-", "ark,t:-"),
            stdin=text.encode(),
        ).text
        # Chain training refuses a graph in which a word has no frame.
        arcs = [row for row in map(str.split, archive.splitlines()) if len(row) > 3]
        assert not [arc for arc in arcs if arc[2] == "0" and arc[3] != "0"]
        for sentence, labels, graph in zip(
            sentences, words, graphs_of(archive).values(), strict=True
        ):
            assert graph.draw(rng)[1] == labels
            ids, cost = walk_hmms(rng, setup.system, say(rng, sentence), 0.5, 2, reorder)
            cost += (len(labels) + 1) * math.log(2)
            assert graph.cost(ids, labels) == pytest.approx(cost, abs=1e-4 * (len(ids) + 1))


def test_a_transcript_with_an_unknown_word_fails_alone(chainlat, tmp_path):
    setup = Setup(chainlat, tmp_path)
    files = (*setup.system.files, setup.lang / "L.fst", "ark:-", "ark,t:-")
    text = b"".join(b"k%d 2 %d\n" % (i, 99 if i == 1 else 1 + i % 6) for i in range(40))
    result = chainlat("compile-train-graphs", *files, stdin=text)
    assert len(graphs_of(result.text)) == 39
    assert "key k1: the lexicon lacks word 99" in result.log
    assert (
        chainlat("compile-train-graphs", "--num-threads=3", *files, stdin=text).text == result.text
    )


def test_the_folder_has_what_decoding_needs(chainlat, tmp_path):
    setup = Setup(chainlat, tmp_path, (1, 0, "chain"))
    (tmp_path / "frame_subsampling_factor").write_text("3\n")
    log = chainlat("mkgraph", "--mono", setup.lang, tmp_path, tmp_path / "new/graph").log
    assert "needs --self-loop-scale=1.0" in log
    assert (tmp_path / "new/graph/num_pdfs").read_text() == "6\n"
    for name in ("words.txt", "phones.txt", "phones/silence.csl", "phones/align_lexicon.int"):
        assert (tmp_path / "new/graph" / name).read_bytes() == (setup.lang / name).read_bytes()
    chainlat("mkgraph", setup.lang, tmp_path, setup.lang)
    assert labels_of(setup.lang / "words.txt") == setup.words


def test_the_unknown_word_can_be_removed(chainlat, tmp_path):
    setup, rng = Setup(chainlat, tmp_path), random.Random(0)
    whole, cut = setup.mkgraph(), setup.mkgraph("--remove-oov")
    paths = [whole.draw(rng) for _ in range(40)]
    assert 0 < sum(setup.words["<unk>"] in words for _, words in paths) < len(paths)
    for ids, words in paths:
        wanted = math.inf if setup.words["<unk>"] in words else whole.cost(ids, words)
        assert cut.cost(ids, words) == pytest.approx(wanted, abs=1e-3)


def test_paths_of_the_grammar_that_read_the_same_words_are_summed(chainlat, tmp_path):
    setup, rng = Setup(chainlat, tmp_path), random.Random(0)
    setup.set_grammar("0 1 {b} {b} 1\n0 2 0 0 0.5\n2 1 {b} {b} 0.25\n2 0 0 0 2\n1\n")
    graph = setup.mkgraph()
    probability = (math.exp(-1) + math.exp(-0.75)) / (1 - math.exp(-2.5)) / 4
    for phones in ([3], [1, 3]):
        ids, cost = walk_hmms(rng, setup.system, phones, 1, 0.1)
        wanted = cost - math.log(probability)
        assert graph.cost(ids, [setup.words["b"]]) == pytest.approx(wanted, abs=1e-3)


def test_faults_are_named_and_the_old_graph_stays(chainlat, tmp_path):
    setup = Setup(chainlat, tmp_path)
    setup.mkgraph()
    before = (tmp_path / "graph/HCLG.fst").read_bytes()
    lexicon = (setup.lang / "L_disambig.fst").read_bytes()
    shutil.copyfile(setup.lang / "L.fst", setup.lang / "L_disambig.fst")
    setup.set_grammar("0 0 {ab} {ab}\n0 0 {abe} {abe}\n0\n")
    assert "differ in the labels 3 and 5; does the lexicon lack" in setup.mkgraph(status=1)
    (setup.lang / "L_disambig.fst").write_text("0 0 77 3\n0\n")
    assert "final.mdl) lack phone 77" in setup.mkgraph(status=1)
    (setup.lang / "L_disambig.fst").write_bytes(lexicon)
    for grammar, message in [
        ("0 1 99 99\n1\n", "the graph is empty"),
        ("0 0 0 0 -1\n0\n", "a cycle with no input"),
        ("0 1 2 2 nan\n1\n", "NaN"),
        # Two loops of one word at different costs have no deterministic equivalent.
        ("0 1 2 2\n0 2 2 2\n1 1 2 2 1\n2 2 2 2 2\n1 3 3 3\n2 3 4 4\n3\n", "limit of 5000 states"),
    ]:
        setup.set_grammar(grammar)
        assert message in setup.mkgraph("--max-states=5000", status=1)
    (setup.lang / "G.fst").unlink()
    assert "G.fst" in setup.mkgraph(status=1)
    (setup.lang / "words.txt").unlink()
    assert "there is no words.txt" in setup.mkgraph(status=1)
    assert (tmp_path / "graph/HCLG.fst").read_bytes() == before


SILENCE_MODEL = {
    "lexiconp_silprob": "".join(
        f"{word} 0.{9 - i} 0.{len(word)} 1.{i} 0.8 {' '.join(phones)}\n"
        for word, ways in LEXICON.items()
        for i, phones in enumerate(ways)
    ),
    "silprob": "<s> 0.9\n</s>_s 1.5\n</s>_n 0.4\noverall 0.2\n",
}
# Epsilons, two paths for one sentence, and words that are written but not said.
GRAMMAR = """0 1 {a} {a} 1\n0 2 0 0 0.5\n2 1 {a} {a} 0.25\n1 3 0 {b} 1\n3 4 0 {ab}
4 0 {abba} {abe}\n4 5 {b} 0\n5 0.5\n"""


@pytest.mark.parametrize("case", ["wide", "silence model", "unknown word", "grammar"])
def test_paths_cost_what_they_do_in_kaldi(chainlat, kaldi, tmp_path, case):
    (tmp_path / "unk.txt").write_text("0 1 A A 1\n1 1 B B 0.5\n1 0 #1 #1 0.7\n1 2\n")
    arguments = {
        "wide": {"system": (5, 2, "skipping"), "order": 2},
        "silence model": SILENCE_MODEL,
        "unknown word": {"system": (2, 0, "chain"), "options": [f"--unk-fst={tmp_path}/unk.txt"]},
    }
    setup = Setup(chainlat, tmp_path, **arguments.get(case, {}))
    if case == "grammar":
        text = GRAMMAR.format(**setup.words).encode()
        (setup.lang / "G.fst").write_bytes(kaldi("fstcompile", stdin=text).stdout)
    theirs = kaldi_graph(kaldi, setup.lang, tmp_path, tmp_path / "kaldi", 0.3, 0.7)
    ours = setup.mkgraph("--self-loop-scale=0.3", "--transition-scale=0.7")
    assert_same_costs(ours, theirs, KALDI_ROUNDING)


@pytest.mark.parametrize("model", ["mono", "tri"])
def test_the_digits_from_dictionary_to_graph(chainlat, shared, tmp_path, model):
    digits = shared / "public/digits"
    chainlat("prepare-lang", digits / "data/local/dict", "<UNK>", tmp_path)
    make_grammar(chainlat, digits / "data/local/tmp/lm.arpa", tmp_path)
    chainlat("mkgraph", tmp_path, digits / "exp" / model, tmp_path / "graph")
    files = tmp_path / "graph/HCLG.fst", digits / "exp" / model / "graph/HCLG.fst"
    assert_same_costs(*map(Transducer.from_file, files), KALDI_ROUNDING)
    assert files[0].stat().st_size <= files[1].stat().st_size


@pytest.mark.parametrize(
    ("lexicon", "arpa"),
    [("turtle/turtle.dic", "turtle/turtle.lm"), ("kalpy/test_sat.txt", "kalpy/test_lm.arpa")],
)
def test_other_peoples_dictionaries(chainlat, kaldi, shared, tmp_path, lexicon, arpa):
    text = (shared / "public" / lexicon).read_text()
    lines = [line.split() for line in text.splitlines()]
    phones = sorted({phone for line in lines for phone in line[1:] if not phone[0].isdigit()})
    dictionary = write_dictionary(tmp_path / "dict", text, "SILENCE\n", "\n".join(phones))
    lang = tmp_path / "lang"
    chainlat("prepare-lang", dictionary, lines[0][0], lang)
    assert not any(word.endswith("(2)") for word in labels_of(lang / "words.txt"))
    model = (shared / "public" / arpa).read_bytes()
    make_grammar(chainlat, "-", lang, stdin=model.lower())
    if "turtle" in arpa:
        expected = (lang / "G.fst").read_bytes()
        assert "differ in case" in make_grammar(chainlat, "-", lang, stdin=model).log
        assert (lang / "G.fst").read_bytes() == expected
    kaldi("gmm-init-mono", lang / "topo", 2, tmp_path / "final.mdl", tmp_path / "tree")
    chainlat("mkgraph", lang, tmp_path, tmp_path / "graph")
    theirs = kaldi_graph(kaldi, lang, tmp_path, tmp_path / "kaldi")
    assert_same_costs(Transducer.from_file(tmp_path / "graph/HCLG.fst"), theirs, KALDI_ROUNDING, 8)


def test_kaldi_decodes_an4_to_the_same_words(chainlat, kaldi, shared, tmp_path):
    an4 = shared / "an4"
    chainlat("mkgraph", "--self-loop-scale", "1.0", an4 / "lang", an4 / "model", tmp_path)
    ours, theirs = (
        kaldi(
            "latgen-faster-mapped",
            *(
                "--acoustic-scale=1",
                "--lattice-beam=1",
                an4 / "model/0.trans_mdl",
                folder / "HCLG.fst",
            ),
            *(f"ark:{an4}/outputs/test_loglikes.ark", "ark:/dev/null", "ark,t:-"),
        ).text
        for folder in (tmp_path, an4 / "model")
    )
    assert ours == theirs
    assert len(ours.splitlines()) == 130


@pytest.mark.parametrize(
    "options", ["--transition-scale=1 --self-loop-scale=0.1", "--reorder=false --self-loop-scale=1"]
)
def test_training_graphs_are_kaldis(chainlat, kaldi, shared, options):
    an4 = shared / "an4"
    files = an4 / "model/gmm/tree", an4 / "model/gmm/final.mdl", an4 / "lang/L.fst"
    text = b"empty\nshort 2\nlong 96 2 61 101 30 89 1 2 2\n"
    ours, theirs = (
        graphs_of(
            run(
                "compile-train-graphs", *options.split(), *files, "ark:-", "ark,t:-", stdin=text
            ).text
        )
        for run in (chainlat, kaldi)
    )
    assert list(ours) == list(theirs) == ["empty", "short", "long"]
    for key, graph in ours.items():
        assert_same_costs(graph, theirs[key], KALDI_ROUNDING, 5)
