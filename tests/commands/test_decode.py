"""decode and compile-lm."""

import gzip
import json
from pathlib import Path

import numpy as np
import pytest

from support.ctc_outputs import ANIMALS, LETTERS, arpa, frames, text_archive

STORED = Path(__file__).resolve().parents[1] / "data" / "decoding"
UTTERANCES = {
    "cat": frames("_ T H E | B/C A T _"),
    "bat": frames("O L D | C/B A T"),
    "new": frames("_ _ H E L L _ L O | _ C O W A R D"),
}
TEXT = "cat THE CAT\nbat OLD BAT\nnew HELLO COWARD\n"


@pytest.fixture
def run(chainlat, tmp_path):
    """Runs a command in a folder that has tokens, an LM and outputs."""
    (tmp_path / "tokens").write_text("".join(f"{t} {i}\n" for i, t in enumerate(LETTERS)))
    (tmp_path / "lm").write_text(ANIMALS)
    (tmp_path / "outputs").write_text(text_archive(UTTERANCES))
    return lambda line, **options: chainlat(*line.split(), cwd=tmp_path, **options)


DECODE = "decode --tokens=tokens --lm=lm ark:outputs"


def with_options(options):
    return DECODE.replace("decode", f"decode {options}")


def test_every_form_of_lm_and_tokens_gives_the_same(run, tmp_path):
    (tmp_path / "lm.gz").write_bytes(gzip.compress(ANIMALS.encode()))
    (tmp_path / "vocab.json").write_text(json.dumps({t: i for i, t in enumerate(LETTERS)}))
    run("compile-lm lm.gz compiled")
    (tmp_path / "compiled.gz").write_bytes(gzip.compress((tmp_path / "compiled").read_bytes()))
    for lm in ("lm", "lm.gz", "compiled", "compiled.gz"):
        assert run(f"decode --tokens=vocab.json --lm={lm} ark:outputs").text == TEXT
    assert run(with_options("--num-threads=3")).text == TEXT
    plain = run("decode --tokens=tokens ark:outputs").text
    assert plain == "cat THE BAT\nbat OLD CAT\nnew HELLO COWARD\n"


def test_version_1_of_the_compiled_form_is_still_written_and_read(run, tmp_path):
    run(f"compile-lm {STORED / 'small.arpa'} fresh")
    run(f"compile-lm {STORED / 'small.lm'} copied")
    stored = (STORED / "small.lm").read_bytes()
    assert (tmp_path / "fresh").read_bytes() == (tmp_path / "copied").read_bytes() == stored


def test_bad_utterances_fail_alone(run, tmp_path):
    broken = UTTERANCES["cat"].copy()
    broken[3, 2] = np.nan
    matrices = {"nan": broken, "none": [], "narrow": broken[:2, :5], "cat": UTTERANCES["cat"]}
    (tmp_path / "outputs").write_text(text_archive(matrices))
    result = run(DECODE)
    assert result.text == "none\ncat THE CAT\n"
    assert "key nan: the outputs have NaN at frame 3, column 2" in result.log
    assert "key narrow: the outputs have 5 columns, but the tokens (tokens) need 14" in result.log
    (tmp_path / "outputs").write_text(text_archive({"nan": broken}))
    assert "no utterance was decoded" in run(DECODE, status=1).log


def test_a_partial_result_is_flagged(run, tmp_path):
    (tmp_path / "outputs").write_text(text_archive({"cut": frames("T H E | W O R")}))
    result = run(with_options("--unknown-cost=inf"))
    assert result.text == "cut THE\n"
    assert "key cut: no hypothesis ends a sentence" in result.log


def test_the_lattice_commands_agree_with_every_other_output(run, tmp_path):
    options = "--nbest=2 --scores=ark,t:scores --ctm=ctm --lattices=ark:lat --write-words=words"
    nbest = run(with_options(options)).text.splitlines()
    assert nbest[:4] == ["cat-1 THE CAT", "cat-2 THE BAT", "bat-1 OLD BAT", "bat-2 OLD CAT"]
    scores = dict(map(str.split, (tmp_path / "scores").read_text().splitlines()))
    margin = float(scores["cat-1"]) - float(scores["cat-2"])
    assert margin == pytest.approx(0.65 * np.log(10) + np.log(0.4 / 0.6), abs=1e-3)

    names = dict(line.split()[::-1] for line in (tmp_path / "words").read_text().splitlines())
    best = run("lattice-best-path ark:lat ark,t:-").text.splitlines()
    assert [[key, *map(names.get, ids)] for key, *ids in map(str.split, best)] == [
        line.split() for line in TEXT.splitlines()
    ]
    ours = [line.split() for line in (tmp_path / "ctm").read_text().splitlines()]
    assert ours[1][:5] == ["cat", "1", "0.100", "0.060", "CAT"]
    assert float(ours[1][5]) == pytest.approx(1 / (1 + np.exp(-margin)), abs=1e-3)
    theirs = run("lattice-to-ctm-conf --frame-shift=0.02 ark:lat -").text.splitlines()
    for line, other in zip(ours, map(str.split, theirs), strict=True):
        assert line[4] == names[other[4]]
        for field in (2, 3, 5):
            assert float(line[field]) == pytest.approx(float(other[field]), abs=0.006)


def test_boosts_for_all_and_for_one(run, tmp_path):
    (tmp_path / "all").write_text("THE BAT\n\nlater 2nd\n")
    (tmp_path / "some").write_text("bat OLD CAT 6\nabsent HAT\n")
    result = run(with_options("--boost=all --boost-by-key=some"))
    assert result.text == "cat THE BAT\nbat OLD CAT\nnew HELLO COWARD\n"
    assert (
        result.log.count('left out 1 boosted entries that the tokens cannot spell, such as "l') == 1
    )
    assert run(with_options("--boost=all --boost-weight=0")).text == TEXT
    (tmp_path / "all").write_text("CAT\nBAT 1e9\n")
    assert "all, line 2: a boost's weight" in run(with_options("--boost=all"), status=1).log


@pytest.mark.parametrize(
    ("option", "message"),
    [
        ("--lm-weight=-1", "the LM weight must be"),
        ("--beam=wide", "--beam needs a number"),
        ("--max-active=0", "must be positive"),
        ("--word-bonus=1e9", "the word bonus must be"),
    ],
)
def test_bad_options_are_refused(run, option, message):
    assert message in run(with_options(option), status=1).log


def test_an_lm_in_the_other_case_is_read_in_the_models(run, tmp_path):
    options = "--scores=ark,t:scores --write-words=words --lattices=ark:lattices"
    run(with_options(options))
    expected = [(tmp_path / name).read_bytes() for name in ("scores", "words", "lattices")]
    (tmp_path / "lm").write_text(ANIMALS.lower())
    result = run(with_options(options))
    assert result.text == TEXT
    assert "the LM (lm) is in small letters and the tokens (tokens) in capitals" in result.log
    assert [(tmp_path / name).read_bytes() for name in ("scores", "words", "lattices")] == expected


def test_case_is_matched_beyond_ascii(run, tmp_path):
    tokens = ["<pad>", "|", *"äöü"]
    (tmp_path / "tokens").write_text("\n".join(tokens))
    (tmp_path / "lm").write_text(arpa({"ÄÖ": -1, "ÄÜ": -3}))
    (tmp_path / "outputs").write_text(text_archive({"a": frames("ä ü/ö", tokens)}))
    assert run(DECODE).text == "a äö\n"


def test_stray_capitals_among_word_pieces_do_not_hide_the_case(run, tmp_path):
    tokens = ["<pad>", "▁", "▁the", "▁cat", "▁bat", "▁hello", "▁world", *"THECAB"]
    (tmp_path / "tokens").write_text("\n".join(tokens))
    (tmp_path / "outputs").write_text(text_archive({"a": frames("▁the ▁bat/▁cat", tokens)}))
    assert run(DECODE).text == "a the cat\n"
    (tmp_path / "boost").write_text("BAT\n")
    assert run(with_options("--boost=boost")).text == "a the bat\n"


def test_an_lm_with_a_word_in_both_cases_is_refused(run, tmp_path):
    (tmp_path / "lm").write_text(arpa({"the": -1, "cat": -1, "The": -1}))
    assert 'in capitals, but the LM (lm) has both "The" and "the"' in run(DECODE, status=1).log


def test_boosted_words_may_be_in_any_case(run, tmp_path):
    (tmp_path / "boost").write_text("the Bat 20\n")
    assert run(with_options("--boost=boost")).text == TEXT.replace("THE CAT", "THE BAT")


def test_the_turtles_dictionary_and_lm(run, tmp_path, shared):
    """The dictionary is in small letters, and the LM in capitals."""
    folder = shared / "public" / "turtle"
    lines = (folder / "turtle.dic").read_text().splitlines()
    phones = ["<pad>", *sorted({phone for line in lines for phone in line.split()[1:]})]
    (tmp_path / "tokens").write_text("\n".join(phones))
    said = frames("G OW F AO R W ER T _ T EH N M IY T ER Z", phones)
    (tmp_path / "outputs").write_text(text_archive({"a": said}))
    files = f"--lexicon={folder}/turtle.dic --lm={folder}/turtle.lm"
    assert run(f"decode --tokens=tokens {files} ark:outputs").text == "a go forward ten meters\n"


def word_errors(chainlat, text, reference):
    report = chainlat("compute-wer", "--text", f"ark:{reference}", "ark:-", stdin=text).text
    return float(report.split()[1])


def test_real_outputs_beat_greedy_search_and_gain_from_boosting(chainlat, shared):
    folder = shared / "lvcsr"
    common = (f"--tokens={folder}/tokens.txt", f"--lm={folder}/pruned.arpa.gz")

    def rate(outputs, *options):
        text = chainlat("decode", *common, *options, f"ark:{folder}/{outputs}.ark").stdout
        return word_errors(chainlat, text, folder / "text")

    # Kaldi's search with this LM has 10.2% and 22.4%.
    assert rate("noisy") < 22.4
    assert rate("clean", f"--boost={folder}/boost.txt") + 1 < rate("clean") <= 10.2
