"""Timing, confidence, scoring and drawing commands, on made-up lattices and the sample."""

import itertools
import math
import re
import shutil
from pathlib import Path
from xml.etree import ElementTree

import pytest

from support import timing

# Word 1 then word 3 with probability 0.75, or word 2 then word 3.
FORK = timing.lattice_text(
    "fork",
    [
        (0, 1, 1, -math.log(0.75), 0, (1, 1)),
        (0, 1, 2, 0, -math.log(0.25), (2, 1)),
        (1, 2, 3, 0, 0, (4,)),
        (2, None, 0, 0, 0, ()),
    ],
).encode()

EMPTY = "bad \n\n"
NO_PATH = "bad \n0 1 2 1,1,2\n\n"
CYCLE = "bad \n0 1 2 1,1,2\n1 0 2 1,1,2\n1\n\n"
NAN = "bad \n0 1 2 nan,1,2\n1\n\n"
UNKNOWN_ID = "bad \n0 1 2 1,1,99999\n1\n\n"
HUGE = "bad \n0 1 2 1e30,0,2\n0 1 2 1e30,0,2\n1\n\n"
# Beside the last cost, a double cannot tell the first two apart.
SWAMPED = "bad \n0 1 2 1,0,2\n0 1 3 2,0,1\n1 2 2 -3e38,0,2\n2\n\n"
UNEVEN = "bad \n0 1 2 1,1,2\n0 1 3 1,1,2_1\n1\n\n"


@pytest.fixture(scope="module")
def system(sample):
    return timing.sample_system(sample)


@pytest.fixture(scope="module")
def lattices(sample):
    return timing.compact_lattices((sample / "lat.txt").read_text())


@pytest.fixture(scope="module")
def run(chainlat, system, tmp_path_factory):
    """Runs a per-lattice command on a text archive, with its main output as text."""
    references = tmp_path_factory.mktemp("timing") / "references"
    references.write_bytes(timing.reference_ids(system) + b"bad 2\n")
    arguments = {
        "lattice-align-words": [system.boundaries, system.model, "ark:-", "ark,t:-"],
        "lattice-align-phones": [system.model, "ark:-", "ark,t:-"],
        "lattice-to-ctm-conf": ["--confidence-digits=5", "ark:-", "-"],
        "lattice-mbr-decode": ["ark:-", "", "", "ark,t:-"],
        "lattice-oracle": ["ark:-", f"ark:{references}", "ark,t:-"],
        "score": ["-", system.words, system.text],
    }

    def run_command(command, text, *options, status=0):
        args = arguments.get(command, ["ark:-", "ark,t:-"])
        return chainlat(command, *options, *args, stdin=text.encode(), status=status)

    return run_command


def archive(lattices):
    return "".join(itertools.starmap(timing.lattice_text, lattices.items()))


ALIGNERS = ["lattice-align-words", "lattice-align-phones"]
TIMED = ["lattice-to-post", "lattice-mbr-decode", "lattice-to-ctm-conf", "lattice-depth"]
PER_LATTICE = [*ALIGNERS, *TIMED, "lattice-oracle", "score"]


@pytest.mark.parametrize("command", PER_LATTICE)
def test_threads_and_dead_ends_change_nothing(run, lattices, command):
    expected = run(command, archive(lattices)).text
    assert expected
    assert run(command, archive(lattices), "--num-threads=3").text == expected
    spoilt = {}
    for key, arcs in lattices.items():
        extra = 1 + max(arc[0] for arc in arcs)
        spoilt[key] = [*arcs, (0, extra, 2, -50, 0, (2, 1)), (extra + 1, 0, 3, 0, 0, (2,))]
    assert run(command, archive(spoilt)).text == expected


@pytest.mark.parametrize(
    ("command", "bad", "cause"),
    [
        *itertools.product(PER_LATTICE[:-1], [EMPTY, NO_PATH], ["empty"]),
        *itertools.product(PER_LATTICE[:-1], [NAN], ["NaN"]),
        *itertools.product(ALIGNERS + TIMED, [CYCLE], ["cycle"]),
        *itertools.product(ALIGNERS, [UNKNOWN_ID], ["transition-id 99999"]),
        *itertools.product(TIMED[:-1], [HUGE, SWAMPED], ["too large"]),
        *itertools.product(["lattice-to-post", "lattice-depth"], [UNEVEN], ["frames meet"]),
    ],
)
def test_a_bad_lattice_costs_only_itself(run, lattices, command, bad, cause):
    good = archive(dict(list(lattices.items())[:3]))
    result = run(command, bad + good)
    assert result.text == run(command, good).text
    assert any("key bad" in line and cause in line for line in result.log.splitlines())
    run(command, bad, status=0 if command == "lattice-oracle" else 1)


def test_posteriors_depth_and_ctm_of_a_fork(chainlat):
    result = chainlat("lattice-to-post", "ark:-", "ark,t:-", stdin=FORK)
    assert result.text == "fork [ 1 0.75 2 0.25 ] [ 1 1 ] [ 4 1 ] \n"
    result = chainlat("lattice-to-post", "--acoustic-scale=0.5", "ark:-", "", "ark,t:-", stdin=FORK)
    assert float(result.text.split()[1]) == pytest.approx(math.log(0.75 + 0.5))

    overall = timing.log_line(chainlat("lattice-depth", "ark:-", stdin=FORK), "Overall")
    assert (overall[5], overall[7]) == ("1.66667", "3")

    result = chainlat("lattice-to-ctm-conf", "--frame-shift=0.5", "ark:-", "-", stdin=FORK)
    assert result.text == "fork 1 0.00 1.00 1 0.75\nfork 1 1.00 0.50 3 1.00\n"
    assert "file name" in chainlat("lattice-to-ctm-conf", "ark:-", "ark:-", status=1).log


def test_mbr_can_choose_words_that_are_not_the_best_path(chainlat):
    arcs = [(0, 1, 1, 0.9, 0, (1,)), (0, 2, 2, 0.5, 0, (1,)), (1, 3, 3, 0, 0, (1,))]
    arcs += [(2, 3, 4, 0.7, 0, (1,)), (2, 3, 3, 0.7, 0, (1,)), (3, None, 0, 0, 0, ())]
    text = timing.lattice_text("u", arcs).encode()
    assert chainlat("lattice-mbr-decode", "ark:-", "ark,t:-", stdin=text).text == "u 2 3 \n"
    ctm = chainlat("lattice-to-ctm-conf", "--decode-mbr=false", "ark:-", "-", stdin=text).text
    assert [line.split()[4] for line in ctm.splitlines()] == ["1", "3"]


@pytest.mark.parametrize("cost", [2, 200])
def test_a_given_word_keeps_its_own_times_however_unlikely(chainlat, cost, tmp_path):
    arcs = [(0, 1, 1, 0, 0, [1] * 80), (0, 2, 2, cost, 0, [1] * 30), (1, 3, 0, 0, 0, [1] * 20)]
    arcs += [(2, 3, 0, 0, 0, [1] * 70), (3, None, 0, 0, 0, ())]
    (tmp_path / "words").write_text("u 2\n")
    args = ["--decode-mbr=false", "ark:-", f"ark:{tmp_path}/words", "-"]
    result = chainlat("lattice-to-ctm-conf", *args, stdin=timing.lattice_text("u", arcs).encode())
    assert result.text == f"u 1 0.00 0.30 2 {1 / (1 + math.exp(cost)):.2f}\n"


@pytest.mark.parametrize("decode", ["true", "false"])
def test_words_of_no_length_get_times_in_order(chainlat, decode):
    lengths = [0, 0, 10, 0, 5, 0]
    arcs = [(i, i + 1, i + 1, 0, 0, [1] * length) for i, length in enumerate(lengths)]
    text = timing.lattice_text("u", [*arcs, (6, None, 0, 0, 0, ())]).encode()
    ctm = chainlat("lattice-to-ctm-conf", f"--decode-mbr={decode}", "ark:-", "-", stdin=text).text
    starts = itertools.accumulate(lengths, initial=0)
    assert ctm.splitlines() == [
        f"u 1 {start / 100:.2f} {length / 100:.2f} {i + 1} 1.00"
        for i, (start, length) in enumerate(zip(starts, lengths, strict=False))
    ]


def test_aligned_arcs_are_whole_words(chainlat, run, system, lattices):
    aligned = run("lattice-align-words", archive(lattices), "--silence-label=900", "--test").text
    arcs = [arc for arcs in timing.compact_lattices(aligned).values() for arc in arcs if arc[1]]
    frames = "".join(f"{i} {' '.join(map(str, arc[-1]))}\n" for i, arc in enumerate(arcs)).encode()
    phones = timing.rows(
        chainlat("ali-to-phones", system.model, "ark:-", "ark,t:-", stdin=frames).text
    )
    positions = timing.rows(system.boundaries.read_text())
    for arc, sequence in zip(arcs, phones.values(), strict=True):
        found = [positions[phone][0] for phone in sequence]
        word = (
            ["singleton"] if len(found) == 1 else ["begin", *["internal"] * (len(found) - 2), "end"]
        )
        assert found == (["nonword"] if arc[2] == 900 else word)
    before, after = (
        run("score", text, "--min-lmwt=17").text
        for text in (archive(lattices), aligned.replace("\t900\t", "\t0\t"))
    )
    assert before == after


@pytest.mark.parametrize("command", ALIGNERS)
def test_the_wrong_order_of_self_loops_is_reported(run, lattices, command):
    result = run(
        command, archive(lattices), "--reorder=false", "--output-error-lats=false", status=1
    )
    assert "is the model or --reorder the wrong one?" in result.log
    assert result.text == ""


def test_max_expand_stops_a_lattice_that_has_lost_its_words(run, lattices):
    joined = timing.concatenate(lattices.values())
    wordless = [(source, destination, 0, *rest) for source, destination, _, *rest in joined]
    text = timing.lattice_text("u", wordless)
    result = run("lattice-align-words", text, "--max-expand=5", status=1)
    assert "it grew beyond --max-expand" in result.log


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("1 nonword\n2 start\n", "line 2"),
        ("1 nonword\n1 end\n", "already given"),
        ("SIL nonword\n", "line 1"),
        ("\n", "empty"),
        ("1 nonword\n", "not in the word-boundary file"),
    ],
)
def test_a_bad_word_boundary_file_is_explained(chainlat, system, text, message):
    args = ["-", system.model, system.lattices, "ark:/dev/null"]
    assert message in chainlat("lattice-align-words", *args, stdin=text.encode(), status=1).log


def test_oracle_with_wildcards_cycles_and_missing_references(chainlat, tmp_path):
    loop = b"loop \n0 1 5 1,1,2\n1 0 0 1,1,2\n1 1 0 0,0,\n1 2 3 1,1,2\n2\n\n"
    (tmp_path / "references").write_text("fork 2 9 8\nloop 5 5 9 5 4\n")
    (tmp_path / "words").write_text("".join(f"w{i} {i}\n" for i in range(10)))
    (tmp_path / "wild").write_text("w9\n")
    tables = ["ark:-", f"ark:{tmp_path}/references", "ark,t:-", f"ark,t:{tmp_path}/errors"]
    listed = [f"--word-symbol-table={tmp_path}/words", f"--wildcard-symbols-list={tmp_path}/wild"]
    for options in (["--wildcard-symbols=7:9"], listed):
        text = FORK + loop + FORK.replace(b"fork", b"other")
        paths = f"--write-lattices=ark,t:{tmp_path}/paths"
        result = chainlat("lattice-oracle", *options, paths, *tables, stdin=text)
        assert result.text == "fork 2 3 \nloop 5 5 5 3 \n"
        assert (tmp_path / "errors").read_text() == "fork 1 \nloop 1 \n"
        assert " ".join(timing.log_line(result, "Overall")[2:]) == (
            "Overall %WER 33.3333 [ 2 / 6, 0 insertions, 0 deletions, 2 substitutions ]"
        )
        assert "key other: there is no reference" in result.log
        path = timing.compact_lattices((tmp_path / "paths").read_text())["fork"]
        assert [(arc[2], arc[-1]) for arc in path] == [(2, (2, 1)), (3, (4,)), (0, ())]
    assert "fork (oracle) w2 w3 \nfork (reference) w2 w8 \n" in result.log


def test_ali_to_phones_warns_of_a_broken_phone(chainlat):
    """Phone 2 has transition-ids 3 to 6, and phone 3 has 7 to 10. The odd ones are self-loops."""
    model = Path(__file__).resolve().parent.parent / "data" / "models" / "triples.mdl"
    text = b"whole 4 3 6 5 8 10\nstray 4 3 6 9 8 10\ncut 4 6 8\n"
    result = chainlat("ali-to-phones", model, "ark:-", "ark,t:-", stdin=text)
    assert result.text == "whole 2 3 \nstray 2 3 \ncut 2 3 \n"
    assert re.findall(r"key (\w+): a phone is cut or broken", result.log) == ["stray", "cut"]


def test_compute_wer_modes(chainlat, tmp_path):
    (tmp_path / "truth").write_text("a één two three\nb four five\nc\n", encoding="utf-8")
    args, guesses = [f"ark:{tmp_path}/truth", "ark:-"], "c um\r\na één 2 three\r\n".encode()
    assert chainlat("compute-wer", "--mode=all", *args, stdin=guesses).text == (
        "%WER 80.00 [ 4 / 5, 1 ins, 2 del, 1 sub ] [PARTIAL]\n"
        "%SER 100.00 [ 3 / 3 ]\nScored 3 sentences, 1 not present in hyp.\n"
    )
    assert "[ 2 / 3," in chainlat("compute-wer", "--mode=present", *args, stdin=guesses).text
    old_mac = guesses.replace(b"\n", b"")
    assert "[ 2 / 3," in chainlat("compute-wer", "--mode=present", *args, stdin=old_mac).text
    assert "key b" in chainlat("compute-wer", *args, stdin=guesses, status=1).log


@pytest.mark.slow
def test_score_warns_when_the_mbr_band_cannot_widen(chainlat, tmp_path):
    """The band is then 64 slots wide, and one path skips 200 words."""
    states, words = 2**20 + 1, 200
    arcs = "".join(f"{i} {i + 1} {int(i < words)} 0,0,\n" for i in range(states))
    text = f"far \n{arcs}0 {words} 0 0.5,0,\n{states}\n\n".encode()
    (tmp_path / "words").write_text("<eps> 0\nyes 1\n")
    (tmp_path / "text").write_text("far yes\n")
    args = ["--decode-mbr", "--min-lmwt=1", "--max-lmwt=1", "--word-ins-penalty=0"]
    result = chainlat("score", *args, "-", tmp_path / "words", tmp_path / "text", stdin=text)
    assert "key far: the lattice strays far from its hypothesis" in result.log


def test_score_marks_the_best_and_accounts_for_every_reference(chainlat, tmp_path):
    # The graph prefers "yes" by 1 and the acoustics "no um" by 10.5, less one more penalty.
    text = b"u \n0 2 1 0,10.5,\n0 1 2 1,0,\n1 2 3 0,0,\n2\n\nv \n\n"
    (tmp_path / "words").write_text("<eps> 0\nyes 1\nno 2\num 3\n")
    (tmp_path / "text").write_text("u yes\nv unheard-of um\n")
    args = ["--min-lmwt=10", "--max-lmwt=11", "--word-ins-penalty=0,-1"]
    files = ["-", tmp_path / "words", tmp_path / "text"]
    assert chainlat("score", *args, *files, stdin=text).text == (
        "LM weight         penalty 0        penalty -1\n"
        "       10        200.00 (2)        200.00 (2)\n"
        "       11        * 0.00 (0)        200.00 (2)\n\n"
        "* Best: LM weight 11, penalty 0\n"
        "%WER 0.00 [ 0 / 1, 0 ins, 0 del, 0 sub ] [PARTIAL]\n"
        "%SER 0.00 [ 0 / 1 ]\nScored 1 sentences, 1 not present in hyp.\n"
    )
    table = chainlat("score", *args, "--mode=all", "--ignore-words=um", *files, stdin=text).text
    assert "100.00 (2)" in table
    assert "[ 1 / 2, 0 ins, 1 del, 0 sub ]" in table
    assert "for v" in chainlat("score", "--mode=strict", *files, stdin=text, status=1).log
    assert "repeated" in chainlat("score", *files, stdin=text + text, status=1).log
    (tmp_path / "words").write_text("yes 1\n")
    assert "word 2 is not in" in chainlat("score", *files, stdin=text, status=1).log


@pytest.mark.parametrize(
    ("name", "weight", "result"), [("chain", 10, "[ 85 / 773,"), ("punjabi", 17, "[ 7 / 2236,")]
)
def test_published_error_rates(chainlat, shared, name, weight, result, tmp_path):
    system = timing.shared_system(shared, name)
    table = chainlat("score", system.lattices, system.words, system.text).text
    assert f"Best: LM weight {weight}, penalty 0\n" in table
    assert result in table
    (tmp_path / "text").write_bytes(timing.reference_ids(system))
    best = f"ark:lattice-best-path --lm-scale={weight} '{system.lattices}' ark,t:- |"
    assert result in chainlat("compute-wer", f"ark:{tmp_path}/text", best).text


@pytest.mark.slow
def test_an_hour_long_lattice_gives_what_its_parts_give(chainlat, system, lattices, tmp_path):
    def results(text, references):
        (tmp_path / "references").write_text(references)
        align = ["lattice-align-words", system.boundaries, system.model, "ark:-", "ark:-"]
        aligned = chainlat(*align, stdin=text.encode()).stdout
        ctm = chainlat("lattice-to-ctm-conf", "--acoustic-scale=0.1", "ark:-", "-", stdin=aligned)
        oracle = chainlat(
            "lattice-oracle", "ark:-", f"ark:{tmp_path}/references", "", stdin=aligned
        )
        post = chainlat("lattice-to-post", "ark:-", "ark:/dev/null", stdin=aligned)
        words = [line.split()[4] for line in ctm.text.splitlines()]
        return (
            words,
            int(timing.log_line(oracle, "Overall")[6]),
            int(timing.log_line(post, "Overall")[8]),
        )

    truth = timing.rows(timing.reference_ids(system).decode())
    once = timing.concatenate(lattices.values())
    said = " ".join(word for key in lattices for word in [*truth[key], "99"]) + " "
    words, errors, frames = results(timing.lattice_text("u", once), f"u {said}\n")
    assert errors >= len(lattices)
    repeats = math.ceil(3600 / 0.03 / frames)
    hour = timing.lattice_text("u", timing.concatenate([once] * repeats))
    assert results(hour, f"u {said * repeats}\n") == (
        words * repeats,
        errors * repeats,
        frames * repeats,
    )


def test_drawing_stresses_the_best_path_and_needs_no_graphviz(chainlat, tmp_path):
    result = chainlat(
        "lattice-draw", "ark:-", stdin=EMPTY.encode() + FORK, env={"PATH": str(tmp_path)}
    )
    assert "not on the PATH" in result.log
    edges = {
        line.split('"')[1]: "Bold" in line for line in result.text.splitlines() if "->" in line
    }
    assert edges == {"1 0.75": True, "2 0.25": False, "3 1.00": True}
    wider = FORK.replace(b"\n1 2", b"\n0 1 7 9,0,1_1\n1 2")
    small = chainlat("lattice-draw", "--format=dot", "--max-arcs=1", "ark:-", stdin=wider).text
    assert "3 of 4 arcs" in small
    assert 'label="7 ' not in small
    missing = chainlat("lattice-draw", "--key=spoon", "ark:-", stdin=FORK, status=1)
    assert "there is no lattice spoon" in missing.log


def test_only_the_beginning_of_a_long_lattice_is_drawn(chainlat):
    fork = timing.compact_lattices(FORK.decode())["fork"]
    text = timing.lattice_text("long", timing.concatenate([fork] * 1000)).encode()
    picture = chainlat("lattice-draw", "--format=dot", "ark:-", stdin=text).text
    assert "long (the beginning)\\l360 of 4000 arcs" in picture
    everything = chainlat("lattice-draw", "--format=dot", "--max-arcs=0", "ark:-", stdin=text).text
    assert everything.count("->") == 4000


@pytest.mark.skipif(shutil.which("dot") is None, reason="Graphviz is not installed")
def test_any_word_is_drawn_as_text(chainlat, tmp_path):
    words = [
        '"];a->b[label="',
        "<b>&amp;</b>",
        "\\",
        "\\N\\l",
        "$(touch${IFS}x)",
        "ਪੰਜ",
        "&#65;",
        "{a|b}",
    ]
    shown = {word.encode(): word for word in words} | {b"\xff\x01\xc0\x80": r"\xff\x01\xc0\x80"}
    table = b"".join(b"%s %d\n" % (word, i + 1) for i, word in enumerate(shown))
    (tmp_path / "words").write_bytes(table)
    arcs = [(i, i + 1, i + 1, 0, 0, (1,)) for i in range(len(shown))]
    text = timing.lattice_text('<"key\\', [*arcs, (len(arcs), None, 0, 0, 0, ())]).encode()
    chainlat(
        "lattice-draw", "--word-symbol-table=words", "ark:-", "it's.svg", stdin=text, cwd=tmp_path
    )
    texts = {node.text for node in ElementTree.parse(tmp_path / "it's.svg").iterfind(".//{*}text")}
    assert texts >= {'<"key\\', *(f"{word} 1.00" for word in shown.values())}
    assert sorted(path.name for path in tmp_path.iterdir()) == ["it's.svg", "words"]


def test_paths_of_different_lengths_are_decoded(chainlat):
    """Word 5 has more probability in all than word 6, which is on the best path."""
    union = b"u\n0 1 5 1,0,1_1_1\n0 2 6 0.8,0,2_2\n0 3 5 1,0,3_3\n1\n2\n3\n\n"
    assert chainlat("lattice-mbr-decode", "ark:-", "ark,t:-", stdin=union).text == "u 5 \n"
    meeting = b"u\n0 1 5 1,0,1_1_1_1\n0 1 5 1,0,3_3\n1 2 7 0,0,4\n2\n\n"
    ctm = chainlat("lattice-to-ctm-conf", "--frame-shift=1", "ark:-", "-", stdin=meeting).text
    assert ctm == "u 1 0.00 3.00 5 1.00\nu 1 4.00 1.00 7 1.00\n"
