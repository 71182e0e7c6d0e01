"""Units: tokens, lexicons, and the graphs that transcripts give."""

import itertools
import json
import logging
import math
import pickle
import types
from collections import defaultdict
from pathlib import Path

import numpy as np
import pytest

import chainlat
from chainlat import Units

LEXICON = {"AN": "a n", "AND": "a n d", "DO": "d o", "NO": "n o"}
TEXTS = ["AN AND DO", "NO NO", "AND", "DO AN"]
TOPOLOGIES = ["biphone", "monophone", "ctc"]


def write(folder, name, text):
    (folder / name).write_bytes(text.encode())
    return folder / name


def saved_lexicon(folder, text):
    """The lexicon as it was understood."""
    path = write(folder, "given", text)
    Units.from_transcripts([""], lexicon=path, topology="monophone").save(folder / "units")
    return (folder / "units" / "lexicon.txt").read_text().splitlines()


def weights(graph, frames):
    """The total probability of each sequence of columns."""
    leaving = defaultdict(list)
    for arc in zip(graph.sources, graph.destinations, graph.labels, graph.costs, strict=True):
        leaving[arc[0]].append(arc[1:])
    reached = {(graph.start, ()): 1.0}
    for _ in range(frames):
        following = defaultdict(float)
        for (state, columns), weight in reached.items():
            for target, label, cost in leaving[state]:
                following[target, (*columns, label - 1)] += weight * math.exp(-cost)
        reached = following
    totals = defaultdict(float)
    for (state, columns), weight in reached.items():
        if math.isfinite(graph.final_costs[state]):
            totals[columns] += weight * math.exp(-graph.final_costs[state])
    return totals


def denominator_graph(units, folder):
    units.save(folder)
    return chainlat.Graph.read(folder / "den.fst")


def said(units, columns):
    """The units that a sequence of columns stands for, by the layout that the manual gives."""
    if units.topology == "ctc":
        names = [units.names[column] for column, _ in itertools.groupby(columns)]
        return " ".join(name for name in names if name != "<blk>")
    count, left, names = len(units.names), -1, []
    for frame, column in enumerate(columns):
        context, unit = divmod(column // 2, count)
        if column % 2 == 1:
            assert column // 2 == columns[frame - 1] // 2
            continue
        assert context == (left + 1 if units.topology == "biphone" else 0)
        names.append(units.names[left := unit])
    return " ".join(names)


def readings(units, transcript, frames):
    return {said(units, columns) for columns in weights(units.numerator(transcript), frames)}


def objectives(units, outputs, transcripts, lengths, keys=None):
    return chainlat.chain_objective(
        outputs, units.pack(transcripts, lengths, keys), units.denominator, leaky_hmm_coefficient=0
    )


@pytest.mark.parametrize("topology", TOPOLOGIES)
@pytest.mark.parametrize("order", [1, 2, 4])
def test_a_numerator_is_the_denominators_paths_for_its_words(topology, order, tmp_path):
    units = Units.from_transcripts(TEXTS, lexicon=LEXICON, topology=topology, lm_order=order)
    everything = weights(denominator_graph(units, tmp_path), 5)
    unseen = "NO DO"
    wanted = {"n o d o", "<sil> n o d o", "n o <sil> d o", "n o d o <sil>"}
    expected = {c: weight for c, weight in everything.items() if said(units, c) in wanted}
    assert len(expected) >= 7
    assert dict(weights(units.numerator(unseen), 5)) == pytest.approx(expected, rel=1e-4)


@pytest.mark.parametrize("order", [1, 2, 3, 4])
def test_the_units_lm_is_a_distribution(order, tmp_path):
    Units.from_transcripts(TEXTS, lexicon=LEXICON, topology="ctc", lm_order=order).save(tmp_path)
    lm = chainlat.Graph.read(tmp_path / "unit_lm.fst")
    totals = np.bincount(lm.sources, np.exp(-lm.costs)) + np.exp(-lm.final_costs)
    assert totals == pytest.approx(1, abs=1e-5)
    assert (lm.num_states == 1) == (order == 1)


@pytest.mark.parametrize("topology", TOPOLOGIES)
def test_no_sequence_outweighs_the_denominator_however_often_it_can_be_read(topology, tmp_path):
    lexicon = write(tmp_path, "lexicon", "X a\nX a b\nY b a\nY a\nPAUSE SIL\n")
    units = Units.from_transcripts(["X Y PAUSE", "Y X"], lexicon=lexicon, topology=topology)
    everything = weights(denominator_graph(units, tmp_path / "units"), 5)
    for transcript in ("X Y", "PAUSE", "X PAUSE PAUSE Y"):
        ratios = [w / everything[c] for c, w in weights(units.numerator(transcript), 5).items()]
        assert 0.4 < max(ratios) < 1.0001


def test_variants_keep_their_probabilities(tmp_path):
    lexicon = write(tmp_path, "lexicon", "X 1.0 a\nX 0.25 b\n")
    units = Units.from_transcripts(["X"], lexicon=lexicon, topology="monophone", silence=False)
    everything = weights(denominator_graph(units, tmp_path / "units"), 1)
    found = {said(units, c): w / everything[c] for c, w in weights(units.numerator("X"), 1).items()}
    assert found == pytest.approx({"a": 1, "b": 0.25})


@pytest.mark.parametrize(
    "text",
    [
        "A 0.5 x\nA 1.0 y z\nB 1.0 z\n",
        "A 0.5 x\nB 1 z\nA 1 y z\nA 0.5 x\n",
        "A\t0.5\t0.1\t1.0\t1.2\tx\nA\t1.0\t0.3\t1\t1\ty z\nB\tz\n",
        "\ufeff;;; CMU\r\nA  0.5 x # rare\r\n\r\nA(2)  y z\r\n# more\r\nB z",
    ],
)
def test_lexicons_of_every_form_agree(text, tmp_path):
    assert saved_lexicon(tmp_path, text) == ["A 0.5 x", "A 1 y z", "B 1 z"]


def test_phones_that_are_digits_are_not_probabilities(tmp_path):
    assert saved_lexicon(tmp_path, "A 1 2\nB 1\n") == ["A 1 1 2", "B 1 1"]
    assert saved_lexicon(tmp_path, "A 1 2\nB 0.5 1\n") == ["A 1 2", "B 0.5 1"]
    assert saved_lexicon(tmp_path, "A 1 x\nB 1 y\n") == ["A 1 x", "B 1 y"]


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("A x\nB\n", 'line 2: "B" has no phones'),
        ("A x\n\n#0 y\n", "line 3: #0 cannot be a word"),
        ("<eps> x\n", "line 1: <eps> cannot be a word"),
        ("A 1.5 x\n", "line 1: expected a probability"),
        ("A 0.5 0.5 x\n", "line 1: expected one or four numbers"),
        ("A 0.5 7\nB 1 2\nC 3\n", "line 2: .* a probability or a phone"),
        ("\n", "there are no words"),
    ],
)
def test_a_bad_lexicon_is_refused_by_line(text, message, tmp_path):
    with pytest.raises(chainlat.FormatError, match=f"given.*{message}"):
        saved_lexicon(tmp_path, text)


def test_a_phone_that_the_model_lacks_is_named(tmp_path):
    lexicon = write(tmp_path, "lexicon", "A a\nB a q\n")
    with pytest.raises(chainlat.InvalidError, match=r'lexicon\), line 2, word "B".* no unit "q"'):
        Units.from_tokens(["<blk>", "a"], lexicon=lexicon)


NAMES = ("<pad>", " ", "é", "😀", '"', "7")


@pytest.mark.parametrize(
    "text",
    [
        '<pad>\n \né\n😀\n"\n7\n',
        '\ufeff<pad> 0\r\n  1\r\n\r\n7\t5\r\né 2\r\n😀 3\r\n" 4\r\n#0 6\r\n#1 7',
        json.dumps({name: NAMES.index(name) for name in sorted(NAMES)}, indent=2),
        json.dumps({name: number for number, name in enumerate(NAMES)}, ensure_ascii=False),
    ],
)
def test_tokens_of_every_form_agree(text, tmp_path):
    units = Units.from_tokens(write(tmp_path, "tokens", text))
    assert units.names == NAMES
    assert pickle.loads(pickle.dumps(units)).names == NAMES


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("a 0\nb 2\n", '"b" has the number 2'),
        ("a 0\nb 0\n", 'number 0 is both "a" and "b"'),
        ("a\nb\na\n", '"a" is both token 0 and token 2'),
        ("a 0\nb\n", '"b" has no number'),
        ("a 0\nb c 1\n", "line 2.*expected a token"),
        ("a 0\rb 1\r", "a carriage return inside the line"),
        ('{"eng": {"a": 0}}', "one vocabulary alone"),
        ('{"a": 0, "b', "ends early"),
        ("", "at least two tokens"),
    ],
)
def test_bad_tokens_are_refused(text, message, tmp_path):
    with pytest.raises(chainlat.Error, match=f"tokens.*{message}"):
        Units.from_tokens(write(tmp_path, "tokens", text))


@pytest.mark.parametrize(
    ("tokens", "blank", "expected"),
    [
        (["<pad>", "<s>", "|", "a", "b"], None, "a b | b"),
        (["a", "b", " ", "<blank>"], None, "a b   b"),
        (["a", "b", "|", "0"], "0", "a b | b"),
        (["a", "b", "|", "~"], -1, "a b | b"),
        (["-", "▁a", "b", "▁"], None, "▁a b ▁ b"),
        (["-", "▁a", "▁ab", "▁b", "b"], None, "▁ab ▁b"),
    ],
)
def test_a_models_tokens_spell_words(tokens, blank, expected):
    units = Units.from_transcripts(["ab b"], tokens=tokens, blank=blank, topology="ctc", lm_order=0)
    assert list(units.names) == tokens
    (columns,) = weights(units.numerator("ab b"), expected.count(" ") + 1 - 1 * ("   " in expected))
    assert " ".join(tokens[column] for column in columns) == expected


def test_letters_are_code_points_and_doubles_need_a_blank():
    units = Units.from_transcripts(["été\u3000ll"], topology="ctc")
    assert units.names == ("<blk>", "l", "t", "é", "<space>", "<unk>")
    assert set(weights(units.numerator("ll"), 3)) == {(1, 0, 1)}


def test_sentence_pieces_are_those_of_the_model(tmp_path):
    sentencepiece = pytest.importorskip("sentencepiece")
    texts = [" ".join(words) for words in itertools.permutations(["the", "then", "hen", "net"])]
    sentencepiece.SentencePieceTrainer.train(
        sentence_iterator=iter(texts),
        model_prefix=tmp_path / "m",
        model_type="bpe",
        vocab_size=14,
        minloglevel=2,
    )
    processor = sentencepiece.SentencePieceProcessor(model_file=str(tmp_path / "m.model"))
    pieces = processor.encode("then net", out_type=str)
    for topology in ("ctc", "monophone"):
        units = Units.from_transcripts(texts, pieces=tmp_path / "m.model", topology=topology)
        assert readings(units, "then net", len(pieces)) == {" ".join(pieces)}
    assert Units.from_tokens(tmp_path / "m.vocab").names == units.names[:-1]


def test_unknown_words_are_counted_and_replaced(caplog):
    with caplog.at_level(logging.WARNING, "chainlat"):
        units = Units.from_transcripts([*TEXTS, "ZOO AN ZOO"], lexicon=LEXICON, silence=False)
    assert units.num_unknown_words == 2
    assert '2 of the transcripts\' 11 words are unknown, such as "ZOO"' in caplog.text
    assert readings(units, "NO WAY", 3) == {"n o <unk>"}
    own = Units.from_transcripts(TEXTS, lexicon={**LEXICON, "<UNK>": "spn"}, silence=False)
    assert readings(own, "WAY", 1) == {"spn"}
    assert readings(Units.from_transcripts(["a b [noise]"], silence=False), "[noise]", 1) == {
        "<unk>"
    }


def test_the_default_topology_suits_the_units(shared):
    model = shared / "public" / "sentencepiece" / "test_model.model"
    assert Units.from_transcripts(["the cat"], pieces=model).topology == "monophone"
    assert Units.from_transcripts(["a b"], tokens=["<pad>", "|", "a", "b"]).num_outputs == 4
    with pytest.raises(chainlat.LimitError, match="biphones take at most 600 units, not 1001"):
        Units.from_transcripts(["the cat"], pieces=model, topology="biphone")


def test_a_processor_gives_its_tokenizers_tokens():
    processor = types.SimpleNamespace(tokenizer={"a": 1, "<pad>": 0})
    assert Units.from_tokens(processor).names == ("<pad>", "a")


def test_a_difference_of_case_is_named():
    with pytest.raises(chainlat.InvalidError, match=r"8 of .* 8 words .* differ in case"):
        Units.from_transcripts([text.lower() for text in TEXTS], lexicon=LEXICON)


@pytest.mark.parametrize(("topology", "expected"), [("biphone", "<sil>"), ("ctc", "")])
def test_an_empty_transcript_is_all_silence(topology, expected):
    units = Units.from_transcripts(TEXTS, lexicon=LEXICON, topology=topology)
    assert readings(units, "", 3) == {expected}


@pytest.mark.parametrize("topology", TOPOLOGIES)
@pytest.mark.parametrize("frames", [0, 5])
def test_a_transcript_too_long_for_its_frames_fails_alone(topology, frames):
    units = Units.from_transcripts(TEXTS, lexicon=LEXICON, topology=topology)
    outputs = np.random.default_rng(0).normal(size=(2, 9, units.num_outputs)).astype(np.float32)
    with pytest.warns(
        RuntimeWarning, match=f"long will fail: .* needs 6 frames, but it has {frames}"
    ):
        both = objectives(units, outputs, ["NO", "AN DO NO"], [9, frames], ["short", "long"])
    alone = objectives(units, outputs[:1], [["NO"]], [9])
    assert both.status[0] == chainlat.SequenceStatus.OK != both.status[1]
    assert both.objective[0] == pytest.approx(alone.objective[0], rel=1e-6)
    assert both.objective[0] < 0


def test_many_units_keep_the_denominator_small(tmp_path):
    letters = [chr(0x4E00 + number) for number in range(3000)]
    units = Units.from_transcripts([" ".join(letters)], topology="monophone")
    assert denominator_graph(units, tmp_path).num_arcs == 4 * len(units.names)
    with pytest.raises(chainlat.LimitError, match="use monophones"):
        Units.from_transcripts([" ".join(letters)])


def same_graph(a, b):
    return pickle.dumps(a) == pickle.dumps(b)


@pytest.mark.parametrize("topology", TOPOLOGIES)
def test_a_folder_gives_the_same_units_back(topology, tmp_path):
    units = Units.from_transcripts([*TEXTS, "ZOO"], lexicon=LEXICON, topology=topology)
    units.save(tmp_path / "deep" / "units")
    for copy in (Units.load(tmp_path / "deep" / "units"), pickle.loads(pickle.dumps(units))):
        assert (copy.names, copy.topology, copy.num_unknown_words) == (units.names, topology, 1)
        assert same_graph(copy.numerator("AND NO WAY"), units.numerator("AND NO WAY"))


def test_a_folder_of_version_1_opens():
    stored = Units.load(Path(__file__).parents[1] / "data" / "units" / "version-1")
    assert (stored.names, stored.num_outputs) == (("a", "n", "o", "<sil>", "<unk>"), 60)
    assert readings(stored, "on an", 5) == {
        "o n a n",
        "<sil> o n a n",
        "o n <sil> a n",
        "o n a n <sil>",
    }


def test_a_damaged_or_newer_folder_is_refused(tmp_path):
    Units.from_transcripts(TEXTS, lexicon=LEXICON).save(tmp_path)
    text = (tmp_path / "units.txt").read_text()
    for changed, message in [
        (text.replace("units 1", "units 2"), "version 2"),
        (text.removesuffix("end\n"), "ends early"),
        (text.replace("end\n", "unit text q\nend\n"), "unit_lm.fst: state 0"),
    ]:
        (tmp_path / "units.txt").write_text(changed)
        with pytest.raises(chainlat.Error, match=message):
            Units.load(tmp_path)


def test_a_string_is_no_list_of_transcripts():
    with pytest.raises(TypeError, match="list of transcripts"):
        Units.from_transcripts("AN AND")
    with pytest.raises(ValueError, match="2 transcripts but 1 lengths"):
        Units.from_transcripts(TEXTS).pack(TEXTS[:2], [9])


def read_texts(path):
    return {key: words for key, *words in map(str.split, path.read_text().splitlines())}


def test_numerators_give_the_objective_of_kaldis_end_to_end_egs(shared):
    an4 = shared / "an4"
    files = [
        an4 / name
        for name in ("model/tree", "model/final.mdl", "lang/phones.txt", "corpus/lexicon.txt")
    ]
    units = Units.from_kaldi(*files, denominator=an4 / "model/e2e/den.fst")
    units = pickle.loads(pickle.dumps(units))
    texts = read_texts(an4 / "corpus/train/text")
    kaldis = read_texts(an4 / "outputs/e2e.objf.txt")
    for key, outputs in chainlat.read_table(f"ark:{an4}/outputs/e2e.output.ark", chainlat.MATRIX):
        packed = units.pack([texts[key.removesuffix("-0")]], [len(outputs)])
        result = chainlat.chain_objective(
            outputs[None], packed, units.denominator, leaky_hmm_coefficient=0.1
        )
        assert result.objective[0] == pytest.approx(
            float(kaldis.pop(key)[0]), abs=2e-4 * len(outputs)
        )
    assert not kaldis


def test_a_triphone_tree_gets_a_denominator_from_transcripts(shared):
    digits = shared / "public" / "digits"
    (lexicon,) = (digits / "data" / "local").rglob("lexicon.txt")
    words = [line.split()[0] for line in lexicon.read_text().splitlines()][2:]
    texts = [" ".join(pair) for pair in itertools.product(words, repeat=2)]
    files = [
        digits / name for name in ("exp/tri/tree", "exp/tri/final.mdl", "data/lang/phones.txt")
    ]
    units = Units.from_kaldi(*files, lexicon, transcripts=texts)
    outputs = np.random.default_rng(0).normal(size=(3, 50, units.num_outputs)).astype(np.float32)
    result = objectives(units, outputs, texts[:3], [50] * 3)
    assert not result.status.any()
    assert (result.objective < 0).all()
