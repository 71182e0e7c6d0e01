"""lattice-align-words-lexicon on ambiguous lexicons, against every way to divide a path."""

import random

import pytest

from support import timing

# In the sample's model, each of these phones has a transition-id that leaves it, and then a loop.
FRAMES = {1: (2, 1), 2: (4, 3), 3: (6, 5)}


@pytest.fixture
def align(chainlat, sample, tmp_path):
    def run(lexicon, archive, *options, status=0):
        (tmp_path / "lexicon").write_text(lexicon)
        args = (*options, tmp_path / "lexicon", sample / "0.trans_mdl", "ark:-", "ark,t:-")
        return chainlat("lattice-align-words-lexicon", *args, stdin=archive.encode(), status=status)

    return run


def frames_of(phones):
    return tuple(frame for phone in phones for frame in FRAMES[phone])


def divisions(entries, words, phones):
    """Every list of (word, frames) that spells both."""
    if not words and not phones:
        yield ()
    for word, output, *spelling in entries:
        if phones[: len(spelling)] == spelling and (word == 0 or words[:1] == [word]):
            for rest in divisions(entries, words[word != 0 :], phones[len(spelling) :]):
                yield ((output, frames_of(spelling)), *rest)


def paths_of(arcs, state=0):
    for source, destination, word, _, _, frames in arcs:
        if source == state and destination is None:
            yield ()
        elif source == state:
            yield from (((word, frames), *rest) for rest in paths_of(arcs, destination))


def linear(key, words, frames, cuts):
    """Word i lies on the frames from cuts[i - 1] to cuts[i]."""
    bounds = [0, *cuts]
    arcs = [(i, i + 1, w, 1, 1, frames[bounds[i] : bounds[i + 1]]) for i, w in enumerate(words)]
    return timing.lattice_text(key, [*arcs, (len(words), None, 0, 0, 0, frames[bounds[-1] :])])


def test_every_division_comes_out_once_wherever_the_labels_lie(align):
    entries = [[0, 0, 1], [0, 9, 1, 1], [4, 4, 2], [4, 4, 2, 1], [5, 5, 1, 3], [5, 5, 3], [6, 0]]
    entries += [[6, 6, 2, 3, 2], [7, 8, 1]]
    draw, archive, wanted = random.Random(0), "", {}
    for i in range(300):
        chosen = draw.choices(entries, k=draw.randint(1, 5))
        words = [entry[0] for entry in chosen if entry[0]]
        phones = [phone for entry in chosen for phone in entry[2:]]
        labels = list(words)
        for _ in range(draw.randrange(3)):
            labels.insert(draw.randint(0, len(labels)), 0)
        cuts = sorted(draw.randint(0, 2 * len(phones)) for _ in labels)
        archive += linear(f"u{i}", labels, frames_of(phones), cuts)
        wanted[f"u{i}"] = sorted(divisions(entries, words, phones))
    lexicon = "".join(" ".join(map(str, entry)) + "\n" for entry in entries)
    result = align(lexicon, archive, "--test")
    assert "WARNING" not in result.log
    got = {
        key: sorted(paths_of(arcs)) for key, arcs in timing.compact_lattices(result.text).items()
    }
    assert got == wanted
    assert max(map(len, wanted.values())) > 3


LEXICON = "0 0 1\n4 4 2 3\n"


@pytest.mark.parametrize(("words", "label"), [([4, 4], 4), ([4], 77)])
def test_a_path_that_stops_inside_a_word_keeps_its_frames(align, words, label):
    lattice = linear("u", words, frames_of([2, 3, 1, 2]), [0] * len(words))
    result = align(LEXICON, lattice, "--partial-word-label=77", status=1)
    assert "key u: no path ends with a whole word" in result.log
    wanted = ((4, frames_of([2, 3])), (0, frames_of([1])), (label, frames_of([2])))
    assert list(paths_of(timing.compact_lattices(result.text)["u"])) == [wanted]
    assert align(LEXICON, lattice, "--output-error-lats=false", status=1).text == ""


def test_a_word_that_the_lexicon_lacks_does_not_vanish_in_silence(align):
    rest = "1 2 4 0,0,4_6\n2 3 4 0,0,4_6\n3\n\n"
    result = align(LEXICON, "u \n0 1 4 1,0,4_6\n0 1 5 0,0,4_6\n" + rest)
    assert "key u: the best path does not match the lexicon" in result.log
    hopeless = "u \n0 1 5 1,0,4_6\n" + rest
    result = align(LEXICON, hopeless, status=1)
    assert "key u: no path matches the lexicon" in result.log
    assert result.text == ""
    passed = align(LEXICON, hopeless, "--output-if-empty", status=1).text
    assert timing.compact_lattices(passed) == timing.compact_lattices(hopeless)


def test_max_expand_gives_up(align):
    """With no words, nothing can be cut, and every path is a state of its own."""
    arcs = [(i, i + 1, 0, 0, 0, FRAMES[phone]) for i in range(40) for phone in (2, 3)]
    lattice = timing.lattice_text("u", [*arcs, (40, None, 0, 0, 0, ())])
    assert (
        "key u: it grew beyond --max-expand"
        in align(LEXICON, lattice, "--max-expand=2", status=1).log
    )


@pytest.mark.parametrize(
    ("lexicon", "cause"),
    [
        ("", "the lexicon is empty"),
        ("4 4 2\n4\n", "line 2: expected a word's id twice"),
        ("0 0\n", "word 0 needs a phone"),
        ("4 4 0\n", "phones start at 1"),
        ("4 -2 1\n", "below -1"),
        ("YES YES Y EH S\n", "YES"),
        ("4 4 2\n4 5 2\n", "already becomes word 4"),
    ],
)
def test_a_bad_lexicon_is_refused(align, lexicon, cause):
    assert cause in align(lexicon, "u \n0\n\n", status=1).log
