"""chain-est-phone-lm, chain-make-den-fst and chain-get-supervision."""

import itertools
import math
import random
import re

import pytest

from support.acceptors import (
    Acceptor,
    assert_close_costs,
    assert_same_sequences,
    graphs_of,
    log_plus,
    without_graphs,
)
from support.toy_system import PHONES, TOPOLOGIES, ToySystem

CONTEXTS = [(1, 0), (2, 1), (2, 0), (3, 1), (4, 1)]


def phone_lm(toolkit, folder, phones, *options, stdin=b""):
    toolkit("chain-est-phone-lm", *options, phones, folder / "lm.fst", stdin=stdin)
    return Acceptor.from_file(folder / "lm.fst")


def assert_identical(ours, theirs):
    assert (ours.start, ours.finals, ours.arcs) == (theirs.start, theirs.finals, theirs.arcs)


def test_phone_lm_is_the_stored_one(chainlat, sample, tmp_path):
    ours = phone_lm(chainlat, tmp_path, f"ark:{sample}/phones.ark", "--num-extra-lm-states=2000")
    assert_identical(ours, Acceptor.from_file(sample / "phone_lm.fst"))


def test_phone_lm_holds_relative_frequencies(chainlat, tmp_path):
    lm = phone_lm(chainlat, tmp_path, "ark:-", "--ngram-order=2", stdin=b"a 1 2\nb 1 1 2\nc 2\n")
    assert lm.cost([1, 2]) == pytest.approx(-math.log(2 / 3 * 2 / 3))
    assert lm.cost([2, 1]) == math.inf


def test_order_one_gives_a_bigram_as_in_kaldi(chainlat, tmp_path):
    text = b"a 1 2\nb 1 1 2\nc 2\n"
    made = (phone_lm(chainlat, tmp_path, "ark:-", f"--ngram-order={n}", stdin=text) for n in (1, 2))
    assert_identical(*made)


# The sizes and perplexities are Kaldi's.
@pytest.mark.parametrize(
    ("options", "size", "perplexity"),
    [
        ("--num-extra-lm-states=20", (141, 399), "2.16126"),
        (
            "--ngram-order=6 --no-prune-ngram-order=2 --num-extra-lm-states=150",
            (245, 534),
            "2.15616",
        ),
        ("--no-prune-ngram-order=1 --num-extra-lm-states=30", (45, 190), "5.22015"),
    ],
)
def test_phone_lm_is_pruned(chainlat, sample, tmp_path, options, size, perplexity):
    lm = tmp_path / "lm.fst"
    log = chainlat("chain-est-phone-lm", *options.split(), f"ark:{sample}/phones.ark", lm).log
    assert Acceptor.from_file(lm).size == size
    assert f"their perplexity is {perplexity}" in log


@pytest.mark.parametrize(
    "options",
    [
        "",
        "--num-extra-lm-states=100",
        "--ngram-order=6 --num-extra-lm-states=700 --no-prune-ngram-order=2",
        "--ngram-order=5 --num-extra-lm-states=40 --no-prune-ngram-order=1",
        "--ngram-order=3 --num-extra-lm-states=0",
        "--ngram-order=1 --num-extra-lm-states=20 --no-prune-ngram-order=1",
    ],
)
def test_phone_lm_is_kaldis(chainlat, kaldi, shared, tmp_path, options):
    phones = f"ark:{shared}/an4/model/phones.ark"
    ours, theirs = (phone_lm(t, tmp_path, phones, *options.split()) for t in (chainlat, kaldi))
    assert_identical(ours, theirs)


@pytest.mark.parametrize(
    ("text", "message"), [(b"", "no phones"), (b"a\n", "no phones"), (b"a 1\nb 2 0\n", "key b")]
)
def test_phone_lm_needs_phones(chainlat, tmp_path, text, message):
    lm = tmp_path / "lm.fst"
    assert message in chainlat("chain-est-phone-lm", "ark:-", lm, stdin=text, status=1).log
    assert not lm.exists()


def den_graphs(toolkit, folder, tree, model, lm):
    toolkit("chain-make-den-fst", tree, model, lm, folder / "den.fst", folder / "norm.fst")
    return [Acceptor.from_file(folder / name) for name in ("den.fst", "norm.fst")]


def assert_as_good(ours, theirs):
    for our_size, their_size in zip(ours.size, theirs.size, strict=True):
        assert our_size <= 1.02 * their_size
    assert_close_costs(ours, theirs, 0.005, log_plus, draws=5, length=50)


def test_den_graphs_are_as_good_as_the_stored_ones(chainlat, sample, tmp_path):
    inputs = (sample / name for name in ("tree", "0.trans_mdl", "phone_lm.fst"))
    graphs = den_graphs(chainlat, tmp_path, *inputs)
    for ours, name in zip(graphs, ("den.fst", "normalization.fst"), strict=True):
        theirs = Acceptor.from_file(sample / name)
        assert_same_sequences(ours, theirs)
        assert_as_good(ours, theirs)


@pytest.mark.parametrize(
    ("system", "lm", "graphs"),
    [
        ("an4/model", "an4/model", "an4/model"),
        ("an4/model", "an4/model/e2e", "an4/model/e2e"),
        ("workloads/biphone", "workloads/biphone", "workloads/biphone"),
        ("workloads/triphone", "workloads/biphone", "workloads/triphone"),
    ],
)
def test_large_den_graphs(chainlat, shared, tmp_path, system, lm, graphs):
    inputs = (f"{system}/tree", f"{system}/0.trans_mdl", f"{lm}/phone_lm.fst")
    den, _ = den_graphs(chainlat, tmp_path, *(shared / name for name in inputs))
    assert_as_good(den, Acceptor.from_file(shared / graphs / "den.fst"))


def toy_lm(chainlat, folder):
    rng = random.Random(1)
    lines = (" ".join(map(str, rng.choices(PHONES, k=rng.randint(1, 6)))) for _ in range(12))
    text = "".join(f"u{i} {line}\n" for i, line in enumerate(lines))
    return phone_lm(chainlat, folder, "ark:-", "--ngram-order=3", stdin=text.encode())


@pytest.mark.parametrize(("width", "centre"), CONTEXTS)
def test_den_graph_adds_transitions_to_the_lm(chainlat, tmp_path, width, centre):
    system, lm = ToySystem(tmp_path, width, centre), toy_lm(chainlat, tmp_path)
    den, _ = den_graphs(chainlat, tmp_path, *system.files, tmp_path / "lm.fst")
    for phones in itertools.product(PHONES, repeat=3):
        cost = lm.cost(phones) - 3 * math.log(2 / 3) - 3 * math.log(1 / 3)
        assert den.cost(system.labels(phones, (2, 1, 3))) == pytest.approx(cost, abs=0.06)


def unshrunk_den_graph(system, lm):
    """For a tree with no right context.

    A state has an LM state, the latest phones, the HMM state to leave next (None between phones)
    and the self-loop that it allows.
    """
    start = (lm.start, (0,) * system.width, None, None)
    arcs, pending = {}, [start]
    while pending:
        if (state := pending.pop()) in arcs:
            continue
        at, window, inside, loop = state
        arcs[state] = [(loop[0], state, loop[1])] if loop else []
        entries = [(to, (*window[1:], phone), 0, cost) for phone, to, cost in lm.arcs[at]]
        for to, phones, source, cost in entries if inside is None else [(at, window, inside, 0)]:
            forward, looping, targets = system.states[source]
            first, total = system.first_pdf[phones] + 1, sum(range(1 + len(targets)))
            costs = {target: math.log(total / (i + 1)) for i, target in enumerate(targets)}
            own = (first + looping, costs.pop(source)) if source in costs else None
            for target, step in costs.items():
                pending.append((to, phones, target if target < len(system.states) else None, own))
                arcs[state].append((first + forward, pending[-1], cost + step))
    finals = {s: lm.finals[s[0]] for s in arcs if s[2] is None and s[0] in lm.finals}
    return Acceptor(start, arcs, finals)


@pytest.mark.parametrize("topology", TOPOLOGIES)
@pytest.mark.parametrize("width", [1, 2])
def test_shrinking_keeps_the_total_probability(chainlat, tmp_path, width, topology):
    system, lm = ToySystem(tmp_path, width, width - 1, topology), toy_lm(chainlat, tmp_path)
    den, _ = den_graphs(chainlat, tmp_path, *system.files, tmp_path / "lm.fst")
    assert_close_costs(den, unshrunk_den_graph(system, lm), 0.005, log_plus, draws=5, length=50)


@pytest.mark.parametrize("topology", TOPOLOGIES)
@pytest.mark.parametrize(("width", "centre"), CONTEXTS)
def test_den_graph_of_any_shape_is_kaldis(chainlat, kaldi, tmp_path, width, centre, topology):
    system = ToySystem(tmp_path, width, centre, topology)
    toy_lm(chainlat, tmp_path)
    made = (den_graphs(t, tmp_path, *system.files, tmp_path / "lm.fst") for t in (chainlat, kaldi))
    for ours, theirs in zip(*made, strict=True):
        assert_same_sequences(ours, theirs)
        # Going back within a phone has the pdfs of saying it again. Kaldi's graph drops one of the
        # two, so the costs of that topology are checked against the unshrunk graph, above.
        if topology == "returning":
            assert ours.size <= theirs.size
        else:
            assert_as_good(ours, theirs)


def shared_pdf_system(folder):
    """Phones 1 and 2 have pdfs 0 and 1, and phone 3 has 2 and 3. Every transition has 1/2."""
    (folder / "tree").write_text(
        "ContextDependency 1 0 ToPdf SE 0 [ 1 2 ] { TE -1 2 ( CE 0 CE 1 ) TE -1 2 ( CE 2 CE 3 ) } "
        "EndContextDependency"
    )
    (folder / "model").write_text(
        "<TransitionModel> <Topology> <TopologyEntry> <ForPhones> 1 2 3 </ForPhones> <State> 0 "
        "<ForwardPdfClass> 0 <SelfLoopPdfClass> 1 <Transition> 0 0.5 <Transition> 1 0.5 </State> "
        "<State> 1 </State> </TopologyEntry> </Topology> <Tuples> 3 1 0 0 1 2 0 0 1 3 0 2 3 "
        f"</Tuples> <LogProbs> [ 0 {' '.join(6 * [str(math.log(0.5))])} ] </LogProbs> "
        "</TransitionModel>"
    )
    return folder / "tree", folder / "model"


def assert_adds_up(den, lm):
    for labels in (s for n in (1, 2, 3, 4) for s in itertools.product((1, 3), repeat=n)):
        spellings = itertools.product(*((1, 2) if label == 1 else (3,) for label in labels))
        total = sum(math.exp(-lm.cost(phones, log_plus)) for phones in spellings) / 2 ** len(labels)
        assert math.exp(-den.cost(labels, log_plus)) == pytest.approx(total, rel=0.05), labels


@pytest.mark.parametrize("order", [2, 3])
@pytest.mark.parametrize("seed", range(8))
def test_phones_that_share_pdfs_add_up(chainlat, tmp_path, seed, order):
    rng = random.Random(seed)
    lines = (" ".join(rng.choices("123", k=rng.randint(1, 3))) for _ in range(3 + seed))
    text = "".join(f"u{i} {line}\n" for i, line in enumerate(lines)).encode()
    lm = phone_lm(chainlat, tmp_path, "ark:-", f"--ngram-order={order}", stdin=text)
    den, _ = den_graphs(chainlat, tmp_path, *shared_pdf_system(tmp_path), tmp_path / "lm.fst")
    assert_adds_up(den, lm)


def test_the_epsilons_and_parallel_arcs_of_an_lm_add_up(chainlat, tmp_path):
    text = "0 1 0 0 1\n0 2 1 1 1\n1 2 1 1 0.5\n1 2 2 2 0.5\n2 2 3 3 2\n2 2 3 3 2\n2 0.5\n"
    (tmp_path / "lm.txt").write_text(text)
    den, _ = den_graphs(chainlat, tmp_path, *shared_pdf_system(tmp_path), tmp_path / "lm.txt")
    assert_adds_up(den, Acceptor.from_text(text))


TEXT_LM = "0 1 1 1 0.5\n0 1 2 2 1.25\n1 1 3 3 2\n1 0.75\n"


@pytest.mark.parametrize(
    "text",
    [
        TEXT_LM,
        f"\n{TEXT_LM}\n",
        f"\n\n{TEXT_LM}",
        TEXT_LM.replace("\n", "\n\n"),
        "\n" + TEXT_LM.replace("\n1 1", "\n \n1 1"),
        "\ufeff" + TEXT_LM.replace("\n", "\r\n"),
        TEXT_LM.replace(" ", "\t").replace("\n", "  \n"),
        TEXT_LM.rstrip(),
    ],
)
def test_a_graph_in_text_may_be_untidy(chainlat, tmp_path, text):
    system, lm = ToySystem(tmp_path), tmp_path / "lm.txt"
    lm.write_bytes(text.encode())
    den, _ = den_graphs(chainlat, tmp_path, *system.files, lm)
    cost = 1.25 + 2 + 0.75 - 2 * math.log(2 / 3)
    assert den.cost(system.labels((2, 3), (1, 1))) == pytest.approx(cost, abs=0.06)


@pytest.mark.parametrize(
    ("text", "line", "cause"),
    [
        (TEXT_LM.replace("\n1 1 3 3 2", "\n\n1 1 3 3 2,5"), 4, 'expected a cost, not "2,5"'),
        (TEXT_LM.replace("3 3 2", "3"), 3, "an input and an output label"),
        (TEXT_LM.replace("3 3 2", "c c 2"), 3, 'expected a label, not "c"'),
        (TEXT_LM.replace(" 2\n1 0.75", "\r1"), 3, "a carriage return inside the line"),
        (TEXT_LM.replace("\n", "\r"), 1, "a carriage return inside the line"),
        (f"17\n{TEXT_LM}", 2, "may be a key or a final state"),
        (f"# phones\n{TEXT_LM}", 1, 'found "#"'),
    ],
)
def test_a_doubtful_line_of_a_graph_is_named(chainlat, tmp_path, text, line, cause):
    lm = tmp_path / "lm.txt"
    lm.write_bytes(text.encode())
    files = (*ToySystem(tmp_path).files, lm, "/dev/null", "/dev/null")
    log = chainlat("chain-make-den-fst", *files, status=1).log
    assert f"{lm}, line {line}," in log
    assert cause in log


def test_unseen_pdfs_are_reported(chainlat, tmp_path):
    system = ToySystem(tmp_path, 1, 0)
    phone_lm(chainlat, tmp_path, "ark:-", stdin=b"a 1 3\n")
    files = (*system.files, tmp_path / "lm.fst", "/dev/null", "/dev/null")
    log = chainlat("chain-make-den-fst", *files).log
    assert "lacks 2 of the 6 pdfs; the first is pdf 2" in log


def test_strangers_are_refused_by_name(chainlat, sample, tmp_path):
    def log_of(tree, model):
        outputs = (tmp_path / "den.fst", tmp_path / "norm.fst")
        result = chainlat("chain-make-den-fst", tree, model, lm, *outputs, status=1)
        assert not outputs[0].exists()
        return result.log

    system, lm = ToySystem(tmp_path), sample / "phone_lm.fst"
    assert re.search(r"phone_lm.fst.*lack phone \d+", log_of(*system.files))
    log = log_of(sample / "tree", system.model)
    assert f"{sample}/tree and the model {system.model} do not belong together" in log
    assert "72 pdfs and the model has 24" in log
    (tmp_path / "right").mkdir()
    mirrored = ToySystem(tmp_path / "right", centre=0)
    assert "gives phone 1 pdf" in log_of(mirrored.tree, system.model)


def test_a_damaged_context_width_is_refused(chainlat, sample, tmp_path):
    tree, head = tmp_path / "tree", b"ContextDependency \4"
    tree.write_bytes((sample / "tree").read_bytes().replace(head + b"\2", head + bytes([30])))
    files = (tree, sample / "0.trans_mdl", sample / "phone_lm.fst", "/dev/null", "/dev/null")
    log = chainlat("chain-make-den-fst", *files, status=1).log
    assert f"{tree}, offset" in log
    assert "the context width is 30, but only positions 0 to 1 are used" in log


def test_unused_context_leaves_the_graph_as_it_is(chainlat, sample, tmp_path):
    tree, head = tmp_path / "tree", b"ContextDependency \4"
    tree.write_bytes((sample / "tree").read_bytes().replace(head + b"\2", head + b"\5"))
    assert tree.read_bytes() != (sample / "tree").read_bytes()
    files = (sample / "0.trans_mdl", sample / "phone_lm.fst")
    for name, path in {"wide": tree, "usual": sample / "tree"}.items():
        chainlat("chain-make-den-fst", path, *files, tmp_path / name, "/dev/null")
    assert (tmp_path / "wide").read_bytes() == (tmp_path / "usual").read_bytes()


def supervise(toolkit, system, text, *options, status=0):
    arguments = (*options, *system.files, "ark:-", "ark,t:-")
    return toolkit("chain-get-supervision", *arguments, stdin=text.encode(), status=status)


def alignment(key, segments):
    return f"{key} {' ; '.join(f'{phone} {frames}' for phone, frames in segments)}\n"


def allowed_sequences(system, segments, left, right, factor):
    """Tries every way to spread the phones over the output frames."""
    phones = [phone for phone, _ in segments]
    heard = [phone for phone, frames in segments for _ in range(frames)]
    near = [heard[max(t - right, 0) : t + left + 1] for t in range(0, len(heard), factor)]
    found = set()
    for cuts in itertools.combinations(range(1, len(near)), len(phones) - 1):
        durations = [end - begin for begin, end in itertools.pairwise((0, *cuts, len(near)))]
        spread = [phone for phone, n in zip(phones, durations, strict=True) for _ in range(n)]
        if all(phone in choices for phone, choices in zip(spread, near, strict=True)):
            found.add(system.labels(phones, durations))
    return found


def random_alignments(count):
    rng = random.Random(2)
    return {
        f"u{i}": [(rng.choice(PHONES), rng.randint(2, 5)) for _ in range(rng.randint(1, 4))]
        for i in range(count)
    }


@pytest.mark.parametrize(("left", "right", "factor"), [(0, 0, 1), (2, 1, 1), (1, 4, 3), (5, 5, 2)])
@pytest.mark.parametrize(("width", "centre"), CONTEXTS)
def test_supervision_by_enumeration(chainlat, tmp_path, width, centre, left, right, factor):
    system, alignments = ToySystem(tmp_path, width, centre), random_alignments(20)
    text = "".join(itertools.starmap(alignment, alignments.items()))
    options = (f"--left-tolerance={left}", f"--right-tolerance={right}")
    result = supervise(chainlat, system, text, *options, f"--frame-subsampling-factor={factor}")
    got = {key: graph.sequences() for key, graph in graphs_of(result.text).items()}
    wanted = {k: allowed_sequences(system, v, left, right, factor) for k, v in alignments.items()}
    assert got == {key: sequences for key, sequences in wanted.items() if sequences}


def assert_equivalent_archives(ours, theirs):
    assert without_graphs(ours) == without_graphs(theirs)
    pairs = list(zip(graphs_of(ours).values(), graphs_of(theirs).values(), strict=True))
    assert pairs
    for a, b in pairs:
        assert_same_sequences(a, b)
        assert_close_costs(a, b, 1e-5, per_path=1 / 1024)  # Kaldi finds the best cost no closer.


@pytest.mark.parametrize("topology", TOPOLOGIES)
@pytest.mark.parametrize(("width", "centre"), CONTEXTS)
def test_supervision_of_any_shape_is_kaldis(chainlat, kaldi, tmp_path, width, centre, topology):
    system = ToySystem(tmp_path, width, centre, topology)
    text = "".join(itertools.starmap(alignment, random_alignments(20).items()))
    options = ("--left-tolerance=1", "--right-tolerance=2", "--convert-to-pdfs=false")
    assert_equivalent_archives(
        *(supervise(t, system, text, *options).text for t in (chainlat, kaldi))
    )


@pytest.mark.parametrize("option", ["--lm-scale=0.5", "--convert-to-pdfs=false"])
def test_supervision_from_lattices_is_kaldis(chainlat, kaldi, shared, option):
    an4 = shared / "an4"
    arguments = (
        *("--lattice-input", "--frame-subsampling-factor=3", "--left-tolerance=2", option),
        *(an4 / "model/tree", an4 / "model/0.trans_mdl", f"ark:{an4}/egs/phone_lats.ark"),
    )
    assert_equivalent_archives(
        *(t("chain-get-supervision", *arguments, "ark,t:-").text for t in (chainlat, kaldi))
    )


@pytest.mark.parametrize("system", ["biphone", "triphone"])
def test_supervision_from_large_trees_is_kaldis(chainlat, kaldi, shared, system):
    folder, rng = shared / "workloads" / system, random.Random(3)
    lm = Acceptor.from_file(shared / "workloads/biphone/phone_lm.fst")
    said = ([(phone, rng.randint(3, 12)) for phone in lm.draw(rng, 20)] for _ in range(10))
    text = "".join(alignment(f"u{i}", segments) for i, segments in enumerate(said))
    arguments = ("--frame-subsampling-factor=3", folder / "tree", folder / "0.trans_mdl", "ark:-")
    assert_equivalent_archives(
        *(
            toolkit("chain-get-supervision", *arguments, "ark,t:-", stdin=text.encode()).text
            for toolkit in (chainlat, kaldi)
        )
    )


LATTICE = "u\n0 1 1 3,9,1_1\n0 1 2 1,0,1_1\n1 2 3 4,0,1\n2 2,0,\n\n"


def test_lattice_costs_and_weight(chainlat, tmp_path):
    system = ToySystem(tmp_path)
    options = ("--lattice-input", "--lm-scale=0.5", "--weight=0.25", "--left-tolerance=0")
    text = supervise(chainlat, system, LATTICE, *options, "--right-tolerance=0").text
    assert "<Weight> 0.25 " in text
    graph = graphs_of(text)["u"]
    costs = {labels: graph.cost(labels) for labels in graph.sequences()}
    assert costs == {system.labels((1, 3), (2, 1)): 1, system.labels((2, 3), (2, 1)): 0}


def test_bad_utterances_are_skipped_and_counted(chainlat, tmp_path):
    system = ToySystem(tmp_path)
    good = "".join(f"good{i} 1 6 ; 2 6\n" for i in range(4))
    bad = "crowded 1 1 ; 2 1 ; 3 1\nempty\nbackwards 1 -4\n"
    result = supervise(chainlat, system, bad + good, "--frame-subsampling-factor=3")
    assert len(graphs_of(result.text)) == 4
    assert "key crowded: too short" in result.log
    assert "supervision of 4 utterances; skipped 3" in result.log
    supervise(chainlat, system, bad + "good 1 6\n", "--frame-subsampling-factor=3", status=1)


@pytest.mark.parametrize(
    ("lattice", "message"),
    [
        (LATTICE.replace("1 2 3 ", "1 2 0 "), "lattice-align-phones"),
        (LATTICE.replace("2,0,\n", "2,0,1\n"), "end at frame 3 of 4"),
        (LATTICE.replace("1 2 3 4,0,1", "1 2 3 4,0,1\n1 0 3 0,0,1"), "cycl"),
        ("u\n\n", "empty"),
    ],
)
def test_unaligned_lattices_are_explained(chainlat, tmp_path, lattice, message):
    log = supervise(chainlat, ToySystem(tmp_path), lattice, "--lattice-input", status=1).log
    assert re.search(f"key u: .*{message}", log)


def test_an_unknown_phone_ends_the_run(chainlat, tmp_path):
    system = ToySystem(tmp_path)
    result = supervise(chainlat, system, "a 1 4\nb 2 4\nc 9 4\nd 1 4\n", status=1)
    assert (
        f"key c: the tree ({system.tree}) and the model ({system.model}) lack phone 9" in result.log
    )
    assert list(graphs_of(result.text)) == ["a", "b"]


def test_threads_keep_the_order(chainlat, tmp_path):
    system = ToySystem(tmp_path, 3, 1)
    text = "".join(itertools.starmap(alignment, random_alignments(200).items()))
    threaded = supervise(chainlat, system, text, "--num-threads=4")
    assert threaded.stdout == supervise(chainlat, system, text).stdout
