"""The commands that combine, push and align by a lexicon, beside Kaldi's on real lattices."""

import pytest

from support import lattice_cases, timing


def on(*names):
    return pytest.mark.parametrize("system", names, indirect=True)


@pytest.fixture
def system(request, shared):
    return timing.shared_system(shared, request.param)


@pytest.fixture
def compare(chainlat, kaldi, system):
    """Runs a command of each toolkit, compares the lattices' paths, and gives their text."""

    def run_both(*args):
        ours, theirs = (programs(*args, "ark:-").stdout for programs in (chainlat, kaldi))
        timing.assert_equivalent(chainlat, ours, theirs, system.acoustic_scale)
        return [chainlat("lattice-copy", "ark:-", "ark,t:-", stdin=x).text for x in (ours, theirs)]

    return run_both


@pytest.fixture
def other(kaldi, system, tmp_path):
    """Another system: fewer paths, with other costs."""
    pruned = f"ark:lattice-prune --beam=20 '{system.lattices}' ark:- |"
    kaldi("lattice-scale", "--lm-scale=0.7", pruned, f"ark:{tmp_path}/other")
    return f"ark:{tmp_path}/other"


@on("gmm", "punjabi", "mobvoi")
@pytest.mark.parametrize("options", [[], ["--push-weights=false"], ["--push-strings=false"]])
def test_push(compare, system, options):
    ours, theirs = map(timing.compact_lattices, compare("lattice-push", *options, system.lattices))
    for key, arcs in theirs.items():
        assert [(*arc[:3], arc[5]) for arc in ours[key]] == [(*arc[:3], arc[5]) for arc in arcs]
        costs = ([cost for arc in each for cost in arc[3:5]] for each in (ours[key], arcs))
        assert next(costs) == pytest.approx(next(costs), rel=2e-5, abs=0.02)


@on("chain", "raw", "punjabi")
def test_union_and_combine(compare, system, other):
    compare("lattice-union", system.lattices, other)
    compare("lattice-combine", "--lat-weights=0.7:0.3", system.lattices, other)


@on("chain", "punjabi")
def test_combined_systems_decode_as_in_kaldi(chainlat, kaldi, system, other):
    combined = f"ark:lattice-combine --inv-acoustic-scale=12 '{system.lattices}' {other} ark:- |"
    ours, theirs = (p("lattice-mbr-decode", combined, "ark,t:-").text for p in (chainlat, kaldi))
    assert ours == theirs


@on("gmm", "raw", "punjabi", "mobvoi")
def test_boost(compare, kaldi, system, tmp_path):
    alignments = f"ark:{tmp_path}/ali"
    kaldi("lattice-best-path", "--lm-scale=9", system.lattices, "ark:/dev/null", alignments)
    options = ("--b=0.1", "--silence-phones=1:2:3", "--max-silence=0.25")
    compare("lattice-boost-ali", *options, system.model, system.lattices, alignments)


@on("raw", "punjabi")
@pytest.mark.parametrize("options", ["--phi-label=99", "--rho-label=99", "--compose-with-fst=true"])
def test_compose(compare, kaldi, system, options, tmp_path):
    keys = timing.rows(kaldi("lattice-depth", system.lattices, "ark,t:-").text)
    lattice_cases.write_graphs(tmp_path, keys, [word for word in range(1, 120) if word != 99])
    second = f"ark:{tmp_path}/rewrite.graphs"
    if "label" in options:
        name, second = "backoff" if "phi" in options else "bias", tmp_path / "G.fst"
        (tmp_path / "list").write_text(f"G {second}\n")
        text = (tmp_path / f"{name}.txt").read_bytes().replace(b" 99 ", b" 999 ")
        kaldi(
            "lattice-to-fst",
            "--lm-scale=1",
            "--rm-eps=false",
            "ark:-",
            f"scp:{tmp_path}/list",
            stdin=text,
        )
    compare("lattice-compose", options.replace("99", "999"), system.lattices, second)


@on("chain")
def test_compose_with_a_language_model(compare, system):
    [backoff] = timing.rows(system.words.read_text())["#0"]
    compare(
        "lattice-compose",
        f"--phi-label={backoff}",
        system.lattices,
        system.words.with_name("G.fst"),
    )


@on("raw", "mobvoi", "punjabi")
@pytest.mark.parametrize(("phones", "words"), [(True, True), (True, False), (False, False)])
def test_determinize_with_phones(compare, system, phones, words):
    options = (f"--phone-determinize={phones}", f"--word-determinize={words}", "--beam=1000")
    scale = f"--acoustic-scale={system.acoustic_scale}"
    compare("lattice-determinize-phone-pruned", *options, scale, system.model, system.lattices)


def an4_lexicon(an4):
    words, phones = (
        timing.rows((an4 / "lang" / n).read_text()) for n in ("words.txt", "phones.txt")
    )
    lines = [f"0 0 {phones['SIL'][0]}"]
    for word, *spelling in map(str.split, (an4 / "corpus/lexicon.txt").read_text().splitlines()):
        places = "S" if len(spelling) == 1 else "B" + "I" * (len(spelling) - 2) + "E"
        ids = [phones[f"{phone}_{place}"][0] for phone, place in zip(spelling, places, strict=True)]
        lines.append(" ".join([*words[word], *words[word], *ids]))
    return "\n".join(lines)


@on("chain", "gmm", "punjabi")
def test_align_by_lexicon(compare, shared, system, tmp_path):
    lexicon = system.model.with_name("align_lexicon.int")
    if not lexicon.exists():
        lexicon = tmp_path / "lexicon"
        lexicon.write_text(an4_lexicon(shared / "an4"))
    args = ("--max-expand=10", lexicon, system.model, system.lattices)
    ours, theirs = compare("lattice-align-words-lexicon", *args)
    assert timing.timed_arcs(ours) == timing.timed_arcs(theirs)
