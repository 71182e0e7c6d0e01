"""prepare-lang: against a folder that Kaldi's script made, and on awkward dictionaries."""

import math

import pytest

from support.dictionaries import labels_of, write_dictionary
from support.transducers import Transducer, assert_same_costs

PLAIN = "--position-dependent-phones=false"


@pytest.fixture
def prepare(chainlat, tmp_path):
    """Makes tmp_path/lang from the arguments of write_dictionary, and gives the log."""

    def run(*options, oov="<unk>", status=0, **files):
        folder = write_dictionary(tmp_path / "dict", **files)
        line = [*options, folder, oov, "scratch", "lang"]
        return chainlat("prepare-lang", *line, status=status, cwd=tmp_path).log

    return run


@pytest.fixture
def lang(tmp_path):
    return tmp_path / "lang"


def cost_of(lang, phones, words, name="L_disambig.fst"):
    inputs, outputs = labels_of(lang / "phones.txt"), labels_of(lang / "words.txt")
    return Transducer.from_file(lang / name).cost(
        [inputs[phone] for phone in phones.split()], [outputs[word] for word in words.split()]
    )


def contents(folder):
    files = (path for path in folder.rglob("*") if path.is_file())
    return {str(path.relative_to(folder)): path.read_bytes() for path in files}


def test_the_folder_is_the_one_that_kaldi_made(chainlat, shared, lang):
    data = shared / "public/digits/data"
    chainlat("prepare-lang", data / "local/dict", "<UNK>", lang)
    ours, theirs = contents(lang), contents(data / "lang")
    del theirs["G.fst"]
    for name in ("L.fst", "L_disambig.fst"):
        assert len(ours.pop(name)) == len(theirs.pop(name))
        graphs = (Transducer.from_file(folder / name) for folder in (lang, data / "lang"))
        assert_same_costs(*graphs, per_label=1e-6)
    assert ours == theirs


def test_ambiguous_pronunciations_get_symbols(prepare, lang):
    prepare(PLAIN, "--sil-prob", "0.25")
    assert (lang / "phones.txt").read_text().split()[::2] == [
        "<eps>",
        "SIL",
        "A",
        "B",
        "#0",
        "#1",
        "#2",
        "#3",
    ]
    assert (lang / "oov.int").read_text() == "1\n"
    assert not (lang / "phones/word_boundary.int").exists()
    free, silent = -math.log(0.75), -math.log(0.25)
    assert cost_of(lang, "A B #1 A B #2", "ab abe") == pytest.approx(3 * free)
    assert cost_of(lang, "A #1 SIL #3 #0 SIL", "a #0 <unk>") == pytest.approx(2 * free + silent)
    assert cost_of(lang, "A B B A", "abba") == pytest.approx(2 * free)
    assert cost_of(lang, "A B", "ab") == math.inf
    assert cost_of(lang, "SIL A B", "abe", "L.fst") == pytest.approx(free + silent)


def test_positions_and_sets(prepare, lang):
    prepare(
        "--share-silence-phones",
        "true",
        silence="SIL\nSPN\n",
        speech="A A2\nB\n",
        extra_questions="B A2\n",
    )
    silences = "SIL SIL_B SIL_E SIL_I SIL_S SPN SPN_B SPN_E SPN_I SPN_S"
    assert (lang / "phones/roots.txt").read_text().splitlines() == [
        f"not-shared not-split {silences}",
        "shared split A_B A_E A_I A_S A2_B A2_E A2_I A2_S",
        "shared split B_B B_E B_I B_S",
    ]
    questions = (lang / "phones/extra_questions.int").read_text().splitlines()
    assert questions[:2] == ["19 20 21 22 15 16 17 18", "11 15 19"]
    assert (lang / "phones/align_lexicon.txt").read_text().splitlines()[:4] == [
        "<eps> <eps> SIL",
        "<unk> <unk> SIL_S",
        "a a A_S",
        "a a B_B A_E",
    ]
    assert "12 end\n" in (lang / "phones/word_boundary.int").read_text()


def test_no_silence_and_pronunciation_probabilities(prepare, lang):
    prepare(PLAIN, "--sil-prob=0", lexiconp="<unk> 1 SIL\nx 0.5 A B\nx 0.25 B\n")
    assert cost_of(lang, "A B B", "x x") == pytest.approx(math.log(8))
    assert cost_of(lang, "SIL B", "x", "L.fst") == math.inf


def test_a_silence_model(prepare, lang):
    prepare(
        PLAIN,
        lexiconp_silprob="<unk> 1 0.5 1 1 SIL\nx 0.5 0.2 3 0.7 A B\n",
        silprob="<s> 0.9\n</s>_s 1.5\n</s>_n 0.4\noverall 0.2\n",
    )
    wanted = 0.9 * (0.5 * 3) * 0.8 * (0.5 * 0.7) * 0.2 * 1.5
    assert cost_of(lang, "SIL A B #1 A B SIL", "x x") == pytest.approx(-math.log(wanted))
    wanted = 0.1 * (0.5 * 0.7) * 0.8 * 0.4
    assert cost_of(lang, "A B", "x", "L.fst") == pytest.approx(-math.log(wanted))


def test_a_graph_for_the_unknown_word(prepare, lang, tmp_path):
    (tmp_path / "unk.txt").write_text("5 7 A A 1\n7 7 B B 0.5\n7 2\n")
    prepare(PLAIN, "--sil-prob=0", "--unk-fst=unk.txt")
    assert cost_of(lang, "#1 A B B #3 A B #4", "<unk> ab") == pytest.approx(4)
    (tmp_path / "unk.txt").write_text("0 1 A A\n1 1 C C\n")
    assert 'unk.txt, line 2: there is no phone "C"' in prepare(PLAIN, "--unk-fst=unk.txt", status=1)


def test_symbols_of_the_grammar_pass_through(prepare, lang, tmp_path):
    (tmp_path / "symbols").write_text("#name\n")
    prepare(PLAIN, "--extra-word-disambig-syms=symbols", "--num-extra-phone-disambig-syms=2")
    assert (lang / "phones/disambig.txt").read_text().split() == [
        "#0",
        "#1",
        "#2",
        "#3",
        "#4",
        "#name",
    ]
    assert (lang / "phones/wdisambig_words.int").read_text() == "7\n10\n"
    assert cost_of(lang, "#name SIL", "#name <unk>") == pytest.approx(math.log(4))


def test_a_given_table_keeps_its_labels(prepare, lang, tmp_path):
    (tmp_path / "table").write_text("<eps> 0\nB 1\nC 2\nSIL 3\nA 4\n#0 7\n")
    prepare(PLAIN, "--phone-symbol-table=table")
    assert (lang / "phones.txt").read_text().startswith("<eps> 0\nB 1\nSIL 3\nA 4\n#0 7\n#1 8\n")
    log = prepare("--phone-symbol-table=table", status=1)
    assert 'lacks "SIL_B"; was it made with --position-dependent-phones=false?' in log


@pytest.mark.parametrize(
    "lexicon",
    [
        "\ufeff<unk>\tSIL\r\n\r\nx\tA B \r\nx\tB\r\n",
        "<unk> SIL\nx A B\nx(2) B\n",
        ";;; A comment\n<unk> SIL\nx A B # another\nx B\nx B\n",
        "<unk> 1.0 SIL\nx 1.0 A B\nx 1.0 B\n",
        "<unk> 1.0 0.1 1.0 1.0 SIL\nx 1.0 0.1 1.0 1.0 A B\nx 1.0 0.1 1.0 1.0 B\n",
    ],
)
def test_other_forms_of_a_lexicon_give_the_same_folder(prepare, lang, lexicon):
    prepare(lexicon="<unk> SIL\nx A B\nx B\n")
    wanted = contents(lang)
    prepare(lexicon=lexicon)
    assert contents(lang) == wanted


def test_phones_that_are_digits_are_no_probabilities(prepare, lang):
    prepare(PLAIN, "--sil-prob=0", silence="0\n", speech="1\n2\n", lexicon="<unk> 1 0\nx 1 2\n")
    assert cost_of(lang, "1 2", "x") == 0


@pytest.mark.parametrize(
    ("files", "message"),
    [
        ({"lexicon": "<unk> SIL\nx\n"}, 'lexicon.txt, line 2: "x" has no phones'),
        ({"lexicon": "<unk> SIL\nx A C\n"}, 'lexicon.txt, line 2: the phone "C" is in neither'),
        ({"lexicon": "<unk> SIL\n#0 A\n"}, "lexicon.txt, line 2: #0 cannot be a word"),
        ({"lexicon": "<unk> SIL\n<eps> A\n"}, "lexicon.txt, line 2: <eps> cannot be a word"),
        ({"lexicon": "<unk> SIL\n</s> SIL\n"}, "lexicon.txt, line 2: </s> cannot be a word"),
        ({"lexicon": "x A\n"}, 'lacks "<unk>"'),
        (
            {"speech": "A\nB SIL\n"},
            'nonsilence_phones.txt, line 2: the phone "SIL" is listed twice',
        ),
        ({"speech": "A\nB\n#1\n"}, "line 3: #1 cannot be a phone"),
        ({"silence": "SIL A_B\n"}, '"A_B" would have two meanings'),
        ({"optional_silence": "A\n"}, '"A" is not in silence_phones.txt'),
        ({"extra_questions": "A C\n"}, 'extra_questions.txt, line 1: the phone "C"'),
        ({"lexiconp_silprob": "<unk> 1 0.5 1 1 SIL\n", "silprob": "<s> 0.5\n"}, "must give"),
        ({"nonterminals": "#nonterm:x\n"}, "nonterminals.txt is not supported"),
    ],
)
def test_a_fault_is_named_and_nothing_is_written(prepare, lang, files, message):
    assert message in prepare(status=1, **files)
    assert not lang.exists()


@pytest.mark.parametrize(("silence", "speech"), [(1, 1), (3, 2), (4, 3)])
def test_kaldi_accepts_the_topology(prepare, kaldi, lang, tmp_path, silence, speech):
    prepare(PLAIN, f"--num-sil-states={silence}", f"--num-nonsil-states={speech}")
    sets = f"--shared-phones={lang}/phones/sets.int"
    kaldi("gmm-init-mono", sets, lang / "topo", 2, "model", "tree", cwd=tmp_path)
    assert f"num-pdfs {silence + 2 * speech}\n" in kaldi("tree-info", tmp_path / "tree").text
