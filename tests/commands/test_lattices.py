"""The n-best and editing commands on small lattices whose answers are known."""

import random
import re
import struct
import subprocess
from pathlib import Path

import pytest

from support.timing import compact_lattices, concatenate, lattice_text, ranked_paths, rows

# Three paths: words 1 3 cost 1+4, words 2 3 cost 3+1.5, and word 4 costs 6+0.
GOOD = "good \n0 1 1 1,3,7_8\n0 1 2 3,0.5,9_9\n0 2 4 6,0,5_5_5\n1 2 3 0,1,6\n2 0,0,4\n\n"
PATH = "good-1 \n0 1 1 1,3,7_8\n1 2 0 0,0,5\n2 3 3 0,1,6_6_6\n3\n\n"

# Each command that reads lattices and writes one table or file, with an input that suits it.
COMMANDS = {
    "lattice-best-path": GOOD,
    "lattice-1best": GOOD,
    "lattice-to-nbest --n=3": GOOD,
    "lattice-to-nbest --n=3 --unique": GOOD,
    "lattice-to-nbest --n=3 --random": GOOD,
    "lattice-prune": GOOD,
    "lattice-determinize-pruned": GOOD,
    "lattice-determinize-pruned --minimize --write-compact=false": GOOD,
    "lattice-to-fst": GOOD,
    "lattice-push": GOOD,
    "nbest-to-linear": PATH,
    "nbest-to-ctm": PATH,
}
COPYING = {
    "lattice-copy": GOOD,
    "lattice-scale --lm-scale=2": GOOD,
    "lattice-add-penalty --word-ins-penalty=1": GOOD,
    "lattice-rmali": GOOD,
    "nbest-to-lattice": PATH,
}


@pytest.fixture
def run(chainlat):
    """Pipes a text archive through a command. The result's `out` has spaces for tabs."""

    def run_command(line, archive, status=0):
        name, *options = line.split()
        output = "-" if name == "nbest-to-ctm" else "ark,t:-"
        result = chainlat(name, *options, "ark:-", output, stdin=archive.encode(), status=status)
        result.out = result.text.replace("\t", " ")
        return result

    return run_command


def warnings(result):
    return [line for line in result.log.splitlines() if line.startswith("WARNING")]


def sentences(text):
    """The words of each linear lattice."""
    return [[arc[2] for arc in arcs if arc[2]] for arcs in compact_lattices(text).values()]


def test_binary_lattices_give_the_text_that_kaldi_wrote(chainlat, sample):
    ours = chainlat("lattice-copy", f"ark:{sample}/lat.ark", "ark,t:-").text
    theirs = (sample / "lat.txt").read_text()
    assert set(theirs.split("\n\n")) <= set(ours.split("\n\n"))


def test_the_two_kinds_convert_into_each_other(run):
    expanded = run("lattice-copy --write-compact=false", "u \n0 1 5 1,2,7_8\n1 3,0,9\n\n").out
    assert expanded == "u \n0 2 7 5 1,2\n1 3 9 0 3,0\n2 1 8 0\n3\n\n"
    assert run("lattice-copy", expanded).out == "u \n0 1 5 4,2,7_8_9\n1\n\n"


@pytest.mark.parametrize(
    "typed",
    [GOOD.replace("\n", "\r\n"), GOOD.replace("\n", " \t\n"), GOOD.rstrip(), "\ufeff" + GOOD],
)
def test_the_way_text_was_typed_makes_no_difference(run, typed):
    assert run("lattice-copy", typed).out == GOOD


@pytest.mark.parametrize(
    ("line", "arc"),
    [
        ("lattice-scale --lm-scale=2 --acoustic-scale=0.5", "0 1 1 2,1.5,7_8"),
        ("lattice-scale --inv-acoustic-scale=4", "0 1 1 1,0.75,7_8"),
        ("lattice-scale --acoustic2lm-scale=1 --lm2acoustic-scale=-1", "0 1 1 4,2,7_8"),
        ("lattice-add-penalty --word-ins-penalty=-0.5", "0 1 1 0.5,3,7_8"),
        ("lattice-rmali", "0 1 1 1,3,"),
        ("lattice-to-fst", "0 1 1 1"),
        ("lattice-to-fst --lm-scale=1 --acoustic-scale=0.5", "0 1 1 1 2.5"),
    ],
)
def test_weights_are_edited(run, line, arc):
    assert run(line, GOOD).out.splitlines()[1] == arc


def test_word_graphs_lose_their_epsilons_unless_asked(run):
    assert run("lattice-to-fst --lm-scale=1", PATH).out == "good-1 \n0 1 1 1 1\n1 2 3 3\n2\n\n"
    assert "\n1 2 0 0\n" in run("lattice-to-fst --rm-eps=false", PATH).out


@pytest.mark.parametrize(
    ("options", "words"),
    [("", "2 3"), ("--acoustic-scale=0.1", "1 3"), ("--lm-scale=0", "4")],
)
def test_scales_choose_the_best_path(run, options, words):
    assert run(f"lattice-best-path {options}", GOOD).out == f"good {words} \n"


def test_best_path_gives_alignment_and_words(chainlat, tmp_path):
    (tmp_path / "words.txt").write_text("<eps> 0\ntwo 2\nthree 3\n")
    args = ("--word-symbol-table=words.txt", "ark:-", "", "ark,t:-")
    result = chainlat("lattice-best-path", *args, stdin=GOOD.encode(), cwd=tmp_path)
    assert result.text == "good 9 9 6 4 \n"
    assert "\ngood two three \n" in result.log
    assert "graph cost 3 + acoustic cost 1.5 = 4.5 in 4 frames" in result.log


@pytest.mark.parametrize(
    ("options", "path"),
    [
        ("--word-ins-penalty=2 --lm-scale=0.7", "0 1 4 6,0,5_5_5\n1 0,0,4"),
        ("--word-ins-penalty=-9 --lm-scale=0.1", "0 1 2 3,0.5,9_9\n1 2 3 0,1,6\n2 0,0,4"),
    ],
)
def test_one_best_writes_the_original_costs(run, options, path):
    assert run(f"lattice-1best {options}", GOOD).out == f"good \n{path}\n\n"


def test_nbest_entries_keep_every_part_of_their_weights(run):
    assert run("lattice-to-nbest --n=9 --acoustic-scale=0.3", GOOD).out == (
        "good-1 \n0 1 0\n1 2 1 1,3,7_8\n2 3 3 0,1,6_4\n3\n\n"
        "good-2 \n0 1 0\n1 2 2 3,0.5,9_9\n2 3 3 0,1,6_4\n3\n\n"
        "good-3 \n0 1 0\n1 2 4 6,0,5_5_5_4\n2\n\n"
    )


@pytest.mark.parametrize("cycle", ["", "1 1 9 0 0.25,0\n"])
def test_unique_passes_over_other_alignments_of_the_same_words(run, cycle):
    lattice = f"u \n0 1 7 1 1,0\n0 1 8 1 2,0\n0 1 8 2 3,0\n{cycle}1\n\n"
    assert sentences(run("lattice-to-nbest --n=2", lattice).out) == [[1], [1]]
    assert sentences(run("lattice-to-nbest --n=5 --unique", lattice).out) == [[1], [2]]


def test_random_paths_depend_on_the_seed_and_have_no_costs(run):
    first, again, other = (
        run(f"lattice-to-nbest --n=30 --random --srand={seed}", GOOD).out for seed in (1, 1, 2)
    )
    assert first == again != other
    assert set(map(tuple, sentences(first))) == {(1, 3), (2, 3), (4,)}
    assert {arc[3:5] for arcs in compact_lattices(first).values() for arc in arcs} == {(0, 0)}


def test_entries_survive_splitting_and_joining(chainlat, run, tmp_path):
    tables = [f"ark:{tmp_path}/{name}" for name in ("ali", "words", "lm", "ac")]
    chainlat("nbest-to-linear", "ark:-", *tables, stdin=run("lattice-to-nbest --n=3", GOOD).stdout)
    entries = chainlat("linear-to-nbest", *tables, "ark,t:-").text.replace("\t", " ")
    assert entries.startswith("good-1 \n0 1 2 0,0,9\n1 2 3 0,0,9_6_4\n2 3,1.5,\n\n")
    joined = run("nbest-to-lattice", entries + entries.replace("good", "a-b")).out
    assert list(compact_lattices(joined)) == ["good", "a-b"]
    assert sentences(run("lattice-to-nbest --n=9", joined).out) == 2 * [[2, 3], [1, 3], [4]]

    missing = chainlat("linear-to-nbest", tables[0], "ark:/dev/null", "", "", "ark:-", status=1)
    assert "key good-1: it is not in ark:/dev/null" in missing.log
    assert "key good" in run("nbest-to-lattice", GOOD, status=1).log


def test_ctm_times(run):
    assert run("nbest-to-ctm", PATH).out == "good-1 1 0.000 0.020 1\ngood-1 1 0.030 0.030 3\n"
    result = run("nbest-to-ctm --frame-shift=0.03 --print-silence", PATH)
    assert result.out.splitlines()[1] == "good-1 1 0.06 0.03 0"
    no_length = run("nbest-to-ctm --precision=4", "u \n0 1 5 0,0,1\n1 2 6\n2\n\n")
    assert no_length.out.splitlines()[1] == "u 1 0.0100 0.0000 6"


@pytest.mark.parametrize("command", ["lattice-prune", "lattice-determinize-pruned"])
def test_the_beam_applies_after_scaling(run, command):
    for options, kept in (
        ("--beam=0.5", [[2, 3], [1, 3]]),
        ("--beam=1 --acoustic-scale=0.1", [[1, 3]]),
    ):
        pruned = run(f"{command} {options}", GOOD).out
        assert sentences(run("lattice-to-nbest --n=9", pruned).out) == kept


def test_state_level_output_has_each_frames_acoustic_cost(run):
    lattice = "u \n0 1 7 1 1,2\n0 2 8 1 5,1\n1 3 9 0 0,3\n2 3 9 0 0,3\n3\n\n"
    result = run("lattice-determinize-pruned --write-compact=false", lattice)
    assert result.out == "u \n0 1 7 1 1,2\n1 2 9 0 0,3\n2\n\n"


@pytest.mark.parametrize("compact", ["true", "false"])
def test_lists_select_keys_from_an_unsorted_archive(run, tmp_path, compact):
    archive = "".join(GOOD.replace("good", key) for key in "czab")
    (tmp_path / "some").write_text("b more words\r\n\r\nc\r\n")
    (tmp_path / "none").write_text("")

    def keys(options, status=0):
        text = run(f"lattice-copy --write-compact={compact} {options}", archive, status).out
        return "".join(re.findall(r"^([a-z]) $", text, re.MULTILINE))

    assert keys(f"--include={tmp_path}/some") == "cb"
    assert keys(f"--exclude={tmp_path}/some") == "za"
    assert keys(f"--exclude={tmp_path}/none") == "czab"
    assert keys(f"--include={tmp_path}/none", status=1) == ""
    assert keys(f"--include={tmp_path}/none --ignore-missing") == ""


@pytest.mark.parametrize("line", [*COMMANDS, *COPYING])
@pytest.mark.parametrize(
    ("body", "cause"),
    [("", "empty"), ("0 1 1 BadNumber,0,\n1\n", "NaN"), ("0 -inf,0,\n", "infinite")],
)
def test_an_unusable_lattice_gets_a_warning_and_spares_the_rest(run, line, body, cause):
    good = (COMMANDS | COPYING)[line]
    result = run(line, f"bad-1 \n{body}\n{good}")
    assert result.out.endswith(run(line, good).out)
    assert re.search(f"key bad-1: .*{cause}", *warnings(result))


@pytest.mark.parametrize("line", COMMANDS)
def test_dead_ends_change_nothing(run, line):
    good = COMMANDS[line]
    extended = good[:-1] + "1 8 5 -99,0,1\n8 8 5 -1,0,\n9 2 5 -99,0,\n\n"
    assert run(line, extended).out == run(line, good).out


@pytest.mark.parametrize("line", ["lattice-1best", "lattice-prune", "lattice-to-nbest"])
def test_dead_ends_do_not_split_the_words_of_a_state_level_lattice(run, line):
    result = run(line, "u \n0 1 7 5\n1 2 8 0\n1 3 9 0\n2\n\n")
    assert result.out.endswith(" \n0 1 5 0,0,7_8\n1\n\n")


@pytest.mark.parametrize(
    ("line", "body", "cause"),
    [
        ("nbest-to-ctm", "0 1 1\n0 1 2\n1", "branches at state 0"),
        ("nbest-to-linear", "0 1 1\n1 0 2\n1", "branches at state 1"),
        ("lattice-determinize-pruned", "0 1 1\n1 0 2 1,0,\n1", "has a cycle"),
        ("lattice-determinize-pruned --max-loop=1", "0 1 0\n1 2 0\n2 3 0\n3", "over 1 steps"),
        ("lattice-to-nbest --n=5", "0 1 1\n1 0 2 -1,0,\n1", "cycle of negative cost"),
        ("lattice-best-path", "0 0 1 1,-2,\n0", "cycle of negative cost"),
        ("lattice-prune", "0 0 1 1,-2,\n0", "cycle of negative cost"),
        ("lattice-1best", "0 1 1", "no path reaches a final state"),
    ],
)
def test_a_lattice_that_does_not_suit_the_command_is_named(run, line, body, cause):
    result = run(line, f"odd \n{body}\n\n", status=1)
    assert re.search(f"key odd: .*{cause}", *warnings(result))


@pytest.mark.parametrize(
    "line",
    [
        "lattice-1best --lm-scale=0",
        "lattice-to-nbest --n=0",
        "lattice-to-nbest --random --unique",
        "lattice-prune --acoustic-scale=0",
        "lattice-prune --beam=-1",
        "lattice-scale --acoustic-scale=2 --inv-acoustic-scale=2",
        "lattice-add-penalty --word-ins-penalty=inf",
        "lattice-copy --include=a --exclude=b",
        "lattice-to-post --acoustic-scale=0",
        "lattice-mbr-decode --lm-scale=inf",
    ],
)
def test_senseless_options_are_refused(run, line):
    option = line.split()[1].partition("=")[0]
    assert option in run(line, GOOD, status=1).log.splitlines()[-1]


@pytest.mark.parametrize("line", [*COMMANDS, *COPYING])
def test_threads_do_not_change_the_output(run, sample, line):
    archive = (sample / "lat.txt").read_text()
    if line.startswith("nbest"):
        archive = run("lattice-to-nbest --n=5", archive).out
    assert run(f"{line} --num-threads=3", archive).stdout == run(line, archive).stdout


def test_a_negative_transition_id_is_refused(chainlat, run):
    assert "key good" in run("lattice-copy", GOOD.replace("7_8", "7_-8"), status=1).log
    binary = chainlat("lattice-copy", "ark:-", "ark:-", stdin=GOOD.encode()).stdout
    damaged = binary.replace(struct.pack("<2i", 7, 8), struct.pack("<2i", 7, -8))
    result = chainlat("lattice-copy", "ark:-", "ark:-", stdin=damaged, status=1)
    assert re.search("key good, offset .*transition-id -8", result.log)


def tangled_lattice():
    """Sixty layers of eight states, fully joined: no memory could hold its deterministic form."""
    rng = random.Random(0)
    pairs = [(0, 1 + j) for j in range(8)]
    pairs += [(1 + 8 * t + i, 9 + 8 * t + j) for t in range(60) for i in range(8) for j in range(8)]
    arcs = [(*pair, rng.randint(1, 3), rng.random(), 0, (rng.randint(1, 50),)) for pair in pairs]
    return lattice_text("tangle", arcs + [(481 + j, None, 0, 0, 0, ()) for j in range(8)])


def test_determinization_at_its_limit_keeps_the_best_and_reports_its_beam(run):
    tangle = tangled_lattice()
    result = run("lattice-determinize-pruned --max-mem=3000000", tangle)
    beam = float(re.search(r"key tangle: .*effective beam was ([\d.]+)", *warnings(result))[1])
    wanted, got = (
        run("lattice-to-nbest --n=20 --unique", text).out for text in (tangle, result.out)
    )
    costs = [sum(arc[3] for arc in arcs) for arcs in compact_lattices(wanted).values()]
    assert costs[-1] - costs[0] < beam < 10
    assert sentences(got) == sentences(wanted)


def test_determinization_keeps_to_its_memory(build, tmp_path):
    if not Path("/usr/bin/time").exists() or b"__asan_init" in (build / "chainlat").read_bytes():
        pytest.skip("needs GNU time, and a build without AddressSanitizer")
    (tmp_path / "in").write_text(tangled_lattice())

    def peak(limit):
        command = [build / "chainlat", "lattice-determinize-pruned", f"--max-mem={limit}"]
        command = ["/usr/bin/time", "-f", "%M", *command, "ark:in", "ark:out"]
        result = subprocess.run(command, cwd=tmp_path, capture_output=True, check=True)
        return 1024 * int(result.stderr.split()[-1])

    assert 5_000_000 < peak(20_000_000) - peak(1) <= 20_000_000


@pytest.mark.slow
def test_a_lattice_for_an_hour_of_audio(chainlat, run, sample, tmp_path):
    text = (sample / "lat.txt").read_text()
    paths = compact_lattices(run("lattice-1best", text).out).values()
    repeats = 1 + 360_000 // sum(len(arc[5]) for arcs in paths for arc in arcs)
    words = repeats * [str(arc[2]) for arcs in paths for arc in arcs if arc[2]]
    hour = lattice_text("hour", concatenate(repeats * list(compact_lattices(text).values())))
    compact, expanded, result = (f"ark:{tmp_path}/{name}" for name in ("a", "b", "c"))
    chainlat("lattice-copy", "ark:-", compact, stdin=hour.encode())
    chainlat("lattice-prune", "--beam=20", compact, result)
    chainlat("lattice-copy", "--write-compact=false", result, expanded)
    for source, name, *options in (
        (expanded, "lattice-copy"),
        (expanded, "lattice-determinize-pruned", "--minimize"),
        (expanded, "lattice-to-nbest", "--n=3", "--unique"),
        (compact, "lattice-to-nbest", "--n=10"),
    ):
        chainlat(name, *options, source, result)
        first, *_ = rows(chainlat("lattice-best-path", result, "ark,t:-").text).values()
        assert first == words


def confusion_network(slots, spread):
    """Each slot has two words, or none."""
    rng = random.Random(0)
    words = [(i, word) for i in range(slots) for word in (0, *rng.sample(range(1, 999), 2))]
    arcs = [
        (i, i + 1, w, round(spread * rng.random(), 3), 0, (rng.randint(1, 50),)) for i, w in words
    ]
    return lattice_text("net", [*arcs, (slots, None, 0, 0, 0, ())])


@pytest.mark.parametrize("spread", [3, 0.001])
def test_a_long_confusion_network_is_determinized_within_its_memory(build, run, tmp_path, spread):
    network = confusion_network(4000, spread)
    (tmp_path / "in").write_text(network)
    sanitized = re.search(b"__[at]san_init", (build / "chainlat").read_bytes())
    limit = "" if sanitized else "ulimit -v 100000; "
    line = f"{limit}{build}/chainlat lattice-determinize-pruned --max-mem=20000000 ark:in ark,t:-"
    result = subprocess.run(
        line, shell=True, cwd=tmp_path, capture_output=True, text=True, check=True
    )
    beam = float(re.search(r"effective beam was ([\d.e-]+)", result.stderr)[1])
    assert (beam > 1) == (spread == 3)
    wanted, got = (
        ranked_paths(run("lattice-1best", text).out, 1)["net"][0]
        for text in (network, result.stdout)
    )
    assert got[0] == pytest.approx(wanted[0], abs=0.01)
    assert len(got[3]) == 4000


@pytest.mark.parametrize("asked", [10, 1e9, "inf"])
def test_a_narrowed_beam_has_all_its_sentences(run, asked):
    network = confusion_network(300, 3)
    result = run(f"lattice-determinize-pruned --beam={asked} --max-mem=2000000", network)
    beam = float(re.search(r"effective beam was ([\d.]+)", result.log)[1])
    wanted, got = (
        run("lattice-to-nbest --n=31 --unique", text).out for text in (network, result.out)
    )
    costs = [path[0] for path in ranked_paths(wanted, 1)["net"]]
    assert costs[-1] - costs[0] < beam < float(asked)
    assert [path[0] for path in ranked_paths(got, 1)["net"]] == pytest.approx(costs, abs=2e-3)


def test_epsilons_stay_where_removing_them_would_multiply_the_arcs(run):
    small = run("lattice-to-fst", confusion_network(20, 3))
    assert not warnings(small)
    assert not re.search(r"^\d+ \d+ 0 0", small.out, re.M)

    # The last epsilon is the only way into its state.
    network = confusion_network(4000, 3).replace("\n4000 0,0,\n", "\n4000 4001 0 2,0,\n4001\n")
    result = run("lattice-to-fst --lm-scale=1", network)
    assert re.search("key net: some epsilons stay", *warnings(result))
    wanted = run("lattice-to-fst --lm-scale=1 --rm-eps=false", network).out.splitlines()
    assert sorted(result.out.splitlines()) == sorted([*wanted[:-3], "4000 2", ""])


@pytest.mark.parametrize(
    ("body", "cause"),
    [
        (
            "0 1 5 1,2",
            'line 1 .*weight "1,2" lacks its second comma, or the arc lacks an output label',
        ),
        ("0 1 5 1,2,\n1 2 5 1,2", 'line 2 .*weight "1,2" lacks its second comma'),
        ("0 1 5 5 1,2,3", 'line 1 .*weight "1,2,3" has a comma too many'),
        ("0\n0 1 5 1,2,\n1 2 5 5 1,2", "line 3 .*state-level lattice, but line 2 is not"),
        ("0 1 -1 5 1,2", 'expected a label, not "-1"'),
    ],
)
def test_a_mistyped_line_is_explained(run, body, cause):
    assert re.search(cause, run("lattice-copy", f"u\n{body}\n1\n\n", status=1).log)


def test_word_minus_one_is_a_word_like_any_other(chainlat, run):
    """Kaldi's users give it to silence."""
    lattice = "u \n0 1 -1 1,0,7\n0 1 0 2,0,8\n0 1 -1 3,0,9\n1 2 5 0,0,6\n2\n\n"
    for line in ("lattice-copy --write-compact=false", "lattice-determinize-pruned --minimize"):
        result = run(line, lattice).out
        assert sentences(run("lattice-to-nbest --n=9 --unique", result).out) == [[-1, 5], [5]]
    binary = chainlat("lattice-1best", "ark:-", "ark:-", stdin=lattice.encode()).stdout
    assert chainlat("nbest-to-ctm", "ark:-", "-", stdin=binary).text.split()[4] == "-1"


def test_pushing_moves_what_it_is_asked_to(run):
    lattice = "u \n0 1 1 1,0,7\n1 2 2 1,2,8_5\n1 2 3 4,1,8_6\n2 1,0,9\n\n"
    for options, wanted in (
        ("", "0 1 1 3,2,7_8\n1 2 2 0,0,5_9\n1 2 3 3,-1,6_9\n2"),
        ("--push-strings=false", "0 1 1 3,2,7\n1 2 2 0,0,8_5\n1 2 3 3,-1,8_6\n2 0,0,9"),
        ("--push-weights=false", "0 1 1 1,0,7_8\n1 2 2 1,2,5_9\n1 2 3 4,1,6_9\n2 1,0,"),
    ):
        assert run(f"lattice-push {options}", lattice).out == f"u \n{wanted}\n\n"
