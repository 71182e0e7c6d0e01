"""nnet3-chain-get-egs, nnet3-chain-e2e-get-egs and nnet3-chain-normalize-egs."""

import re

import pytest

from support.acceptors import (
    GRAPH,
    Acceptor,
    assert_close_costs,
    assert_same_sequences,
    graphs_of,
    log_plus,
    without_graphs,
)
from support.egs import records
from support.toy_corpus import Corpus, matrix, training_graph


def numbers_after(pattern, body):
    return [float(x) for x in re.search(pattern + r"[^[]*\[([^]]*)\]", body)[1].split()]


def features(body):
    return numbers_after("<NnetIo> input", body)


def weights(body):
    return numbers_after("<DW2>", body)


@pytest.fixture
def corpus(chainlat, tmp_path):
    return lambda **lengths: Corpus(chainlat, tmp_path, lengths)


def test_only_the_outer_chunks_get_the_special_contexts(corpus):
    options = ("--left-context=4", "--right-context=5", "--num-frames=12", "--long-key")
    result = corpus(a=36).egs(*options, "--left-context-initial=1", "--right-context-final=2")
    assert {key: features(body) for key, body in records(result.text)} == {
        "a-0-1-12-5-v1": [0, *range(17)],
        "a-12-4-12-5-v1": [*range(8, 29)],
        "a-24-4-12-2-v1": [*range(20, 36), 35, 35],
    }


def test_chunks_hold_what_the_paths_do_in_their_frames(corpus, tmp_path):
    chunks = graphs_of(corpus(a=36).egs("--num-frames=15").text)
    whole = graphs_of((tmp_path / "supervision").read_text())["a"].sequences()
    assert len(chunks) == 3
    for key, chunk in chunks.items():
        first = int(key.removeprefix("a-")) // 3
        assert chunk.sequences() == {labels[first : first + 5] for labels in whole}


def test_overlaps_share_the_given_weights(corpus):
    data = corpus(a=24)
    given = data.table("weights", "a [ 1 2 3 4 5 6 7 ]\n")
    result = data.egs("--num-frames=15", f"--deriv-weights-rspecifier={given}")
    assert [weights(body) for _, body in records(result.text)] == [
        [1, 2, 3, 2, 2.5],
        [2, 2.5, 6, 7, 0],
    ]
    assert "Chunks cover 100% of the input, and repeat 25%" in result.log


def test_long_features_are_trimmed_within_the_tolerance(corpus):
    data = corpus(a=24, b=24)
    result = data.egs("--num-frames=-1", a=26, b=28)
    assert [(key, features(body)) for key, body in records(result.text)] == [("a-0", [*range(24)])]
    assert (
        "key b: the supervision has 8 frames, but the features have 28, which make 10" in result.log
    )
    assert "b-0 " in data.egs("--num-frames=-1", "--supervision-length-tolerance=2", b=28).text


def test_unusable_utterances_are_named_and_counted(corpus):
    data = corpus(short=12, fine=24)
    result = data.egs("--num-frames=18", unheard=30)
    assert {key.split("-")[0] for key, _ in records(result.text)} == {"fine"}
    assert "utterance short: its 12 frames are too few" in result.log
    assert "key unheard: no supervision" in result.log
    assert "2 utterances were skipped" in result.log
    assert "no examples were written" in data.egs("--num-frames=90", status=1).log


def test_damaged_supervision_ends_the_run_with_one_message(corpus, tmp_path):
    data = corpus(a=12, b=12, c=12)
    table, path = data.supervision(), tmp_path / "supervision"
    text = path.read_text().replace("b <Supervision> <Weight> 1", "b <Supervision> <Weight> nan")
    path.write_text(text)
    options = ("--num-frames=12", "--frame-subsampling-factor=3")
    result = data.chainlat(
        "nnet3-chain-get-egs", *options, data.features(), table, "ark,t:-", status=1
    )
    assert [key for key, _ in records(result.text)] == ["a-0"]
    assert len(re.findall(r"supervision, key b, .*offset \d+: .*not finite", result.log)) == 1


def test_features_may_be_ranges_of_a_longer_matrix(corpus, tmp_path):
    data = corpus(a=12)
    data.table("long", matrix("whole", 40))
    (tmp_path / "scp").write_text(f"a {tmp_path}/long:6[20:31]\n")
    options = ("--num-frames=12", "--frame-subsampling-factor=3", "--compress=false")
    tables = (f"scp:{tmp_path}/scp", data.supervision(), "ark,t:-")
    text = data.chainlat("nnet3-chain-get-egs", *options, *tables).text
    assert features(text) == [*range(20, 32)]


def test_ivectors(corpus):
    data = corpus(a=120, b=120, c=120)
    ivectors = data.table("ivectors", matrix("a", 12) + matrix("b", 3))
    options = (f"--online-ivectors={ivectors}", "--online-ivector-period=10")
    result = data.egs("--num-frames=12", "--length-tolerance=20", *options)
    made = records(result.text)
    assert [key for key, _ in made] == [f"a-{first}" for first in range(0, 120, 12)]
    for first, (_, body) in zip(range(0, 120, 12), made, strict=True):
        (row,) = numbers_after("<NnetIo> ivector", body)
        assert first // 10 <= row < 12
    assert "key b: the features have 120 frames, but 3 i-vectors" in result.log
    assert "key c: no i-vectors" in result.log


def test_the_seed_alone_fixes_the_draws(corpus):
    data = corpus(**{f"u{i:02}": 6 * i for i in range(5, 40)})

    def egs(*options):
        return data.egs("--num-frames=27,21", *options, norm=True, unconstrained=True).stdout

    assert egs("--srand=1") == egs("--srand=1", "--num-threads=4") != egs("--srand=2")


def test_unconstrained_chunks_may_take_any_time(corpus):
    data = corpus(a=18)
    text = data.egs("--num-frames=18", unconstrained=True).text
    graph = graphs_of(text)["a-0"]
    assert graph.cost(data.system.labels((1, 2, 3), (9, 1, 4))) == 0
    assert graph.cost(data.system.labels((1, 2), (3, 3))) == float("inf")
    timed = graphs_of(data.egs("--num-frames=18").text)["a-0"].sequences()
    assert tuple(pdf + 1 for pdf in numbers_after("<AlignmentPdfs>", text)) in timed


def test_unconstrained_egs_need_transition_ids(corpus, sample):
    option = f"--transition-model={sample}/0.trans_mdl"
    assert "--convert-to-pdfs=false" in corpus(a=18).egs(option, status=1).log


@pytest.mark.parametrize(("unconstrained", "plus"), [(False, min), (True, log_plus)])
def test_normalising_adds_the_scaled_costs(corpus, unconstrained, plus):
    data = corpus(a=36)
    plain = data.egs("--num-frames=15", unconstrained=unconstrained).text
    normalized = data.normalize(plain, "--normalization-fst-scale=0.5").text
    assert without_graphs(normalized) == without_graphs(plain)
    options = ("--num-frames=15", "--normalization-fst-scale=0.5")
    assert normalized == data.egs(*options, unconstrained=unconstrained, norm=True).text
    norm = Acceptor.from_file(data.norm)
    norm.arcs = {s: [(x, to, cost / 2) for x, to, cost in arcs] for s, arcs in norm.arcs.items()}
    for key, timed in graphs_of(data.egs("--num-frames=15").text).items():
        graph = graphs_of(normalized)[key]
        for labels in timed.sequences():
            assert graph.cost(labels, plus) == pytest.approx(norm.cost(labels, plus), abs=3e-3)


def test_emptied_examples_are_reported_and_left_out(corpus):
    data = corpus(a=12, b=36)
    data.learn((1, 2))
    result = data.normalize(data.egs("--num-frames=-1").text)
    assert list(graphs_of(result.text)) == ["a-0"]
    assert "key b-0: the normalisation FST" in result.log
    assert "Normalised 1 examples; left out 1" in result.log
    direct = data.egs("--num-frames=-1", norm=True)
    assert direct.text == result.text
    assert "frames 0 to 36 of utterance b: the normalisation FST" in direct.log


@pytest.mark.parametrize(("cost", "message"), [("Infinity", "allows none"), ("nan", "NaN cost")])
def test_a_graph_without_a_usable_path_is_not_written(corpus, cost, message):
    data = corpus(a=6)
    plain = data.egs("--num-frames=-1").text
    spoilt, count = re.subn(r"^(1\s2\s\d+\s\d+)$", rf"\1 {cost}", plain, flags=re.M)
    assert count == 1
    result = data.normalize(spoilt, status=1)
    assert not result.stdout
    assert re.search(f"a-0.*{message}", result.log)


def test_costs_that_overflow_are_not_written(corpus):
    data = corpus(a=6)
    plain = data.egs("--num-frames=-1", unconstrained=True).text
    spoilt = GRAPH.sub("<End2End> T <Fsts> \n0 1 0 0 -3e38\n1 2 1 1 -3e38\n2\n\n", plain)
    result = data.normalize(spoilt, status=1)
    assert not result.stdout
    assert re.search("a-0.*too large to add", result.log)


def test_the_state_limit_costs_one_utterance(corpus):
    result = corpus(a=600, b=12).egs("--num-frames=-1", "--max-states=50", norm=True)
    assert list(graphs_of(result.text)) == ["b-0"]
    assert re.search("utterance a: determinisation: .*limit of 50", result.log)


def test_exponential_determinisation_stops(corpus):
    data = corpus(a=180, b=12)
    plain = data.egs("--num-frames=-1").text
    # Accepts 60 labels in which some 1 is followed by another, 25 frames later.
    arcs, pending, numbers = [], [(0, 0)], {(0, 0): 0}
    for frame, since in pending:
        moves = {0: [(1, 0), (2, 0), (1, 1)], 25: [(1, 26)], 26: [(1, 26), (2, 26)]}
        for label, after in moves.get(since, [(1, since + 1), (2, since + 1)]):
            target = (frame + 1, after)
            if frame + 1 + 26 - after <= 60:
                pending += [target] * (target not in numbers)
                state = numbers.setdefault(target, len(numbers))
                arcs.append(f"{numbers[frame, since]} {state} {label} {label}\n")
    graph = f"<End2End> F \n{''.join(arcs)}{numbers[60, 26]}\n\n"
    result = data.normalize(GRAPH.sub(graph, plain, count=1))
    assert list(graphs_of(result.text)) == ["b-0"]
    assert "key a-0: determinisation: stopped at the limit of 200000 states" in result.log


def test_normalising_refuses_what_it_cannot_serve(corpus, sample):
    data = corpus(a=36)
    plain = data.egs("--num-frames=12").text
    merged = data.chainlat(
        "nnet3-chain-merge-egs", "--minibatch-size=3", data.table("egs", plain), "ark,t:-"
    )
    assert "before merging" in data.normalize(merged.text, status=1).log
    data.norm = sample / "normalization.fst"
    assert "different trees" in data.normalize(plain, status=1).log


def test_end_to_end_examples(corpus):
    data = corpus(exact=12, padded=10, trimmed=14, odd=20, crowded=12)
    graphs = "".join(training_graph(key, 5 if key == "crowded" else 2) for key in data.lengths)
    result = data.chainlat(
        "nnet3-chain-e2e-get-egs",
        *("--frame-subsampling-factor=3", "--num-frames=12,30", "--compress=false"),
        *("--right-context=9", "--right-context-final=1", data.features()),
        *(data.table("graphs", graphs + training_graph("mute", 1)), data.system.model, "ark,t:-"),
    )
    assert {key: features(body) for key, body in records(result.text)} == {
        "exact": [*range(12), 11],
        "padded": [*range(10), 9, 9, 9],
        "trimmed": [*range(13)],
    }
    graph = graphs_of(result.text)["exact"]
    assert (graph.start, graph.cost([1, 2, 2, 1]), graph.cost([1, 2])) == (0, 0.5, float("inf"))
    assert (
        "key odd: the features have 20 frames, and the nearest in --num-frames is 12" in result.log
    )
    assert "key crowded: too short for its transcript, which needs 5 frames and has 4" in result.log
    assert "3 utterances were skipped" in result.log


def test_end_to_end_succeeds_on_empty_input_but_not_if_all_fail(corpus):
    data = corpus(a=12)

    def run(graphs, status):
        tables = (data.features(), data.table("graphs", graphs), data.system.model, "ark:-")
        return data.chainlat("nnet3-chain-e2e-get-egs", "--num-frames=12", *tables, status=status)

    assert "has no graphs" in run("", 0).log
    assert "no examples were written" in run(training_graph("mute", 1), 1).log


def test_the_log_has_what_kaldis_chain2_scripts_look_for(corpus):
    log = corpus(a=18).egs("--num-frames=6").log
    assert re.search(r"Split .+ into (\d+) chunks", log)[1] == "3"
    assert re.search(r"Average chunk length was (\d+.\d+) frames", log)[1] == "6.0"


def assert_equivalent_egs(ours, theirs):
    assert without_graphs(ours) == without_graphs(theirs)
    pairs = list(zip(graphs_of(ours).values(), graphs_of(theirs).values(), strict=True))
    assert pairs
    for a, b in pairs:
        assert_same_sequences(a, b)
        assert_close_costs(a, b, 2e-4, log_plus)


@pytest.mark.parametrize("kind", ["constrained", "unconstrained", "e2e"])
def test_normalised_egs_are_kaldis(chainlat, kaldi, shared, kind):
    norm = shared / "an4/model" / ("e2e" if kind == "e2e" else "") / "normalization.fst"
    arguments = (norm, f"ark:{shared}/an4/egs/{kind}_unnormalized.ark", "ark,t:-")
    assert_equivalent_egs(
        *(t("nnet3-chain-normalize-egs", *arguments).text for t in (chainlat, kaldi))
    )


@pytest.mark.parametrize("kind", ["constrained", "unconstrained", "e2e"])
def test_whole_utterances_are_kaldis(chainlat, kaldi, shared, tmp_path, kind):
    an4, script = shared / "an4", tmp_path / "feats.scp"
    lines = (an4 / "corpus/train/feats.scp").read_text().splitlines(keepends=True)
    script.write_text("".join(lines[:150:5]))
    whole = ("nnet3-chain-get-egs", "--num-frames=-1")
    inputs = ("model/normalization.fst", f"scp:{script}")
    name, *arguments = {
        "constrained": (*whole, *inputs, "ark:egs/supervision.ark"),
        "unconstrained": (
            *(*whole, "--transition-model=model/0.trans_mdl"),
            *(*inputs, "ark:egs/supervision_tids.ark"),
        ),
        "e2e": (
            *("nnet3-chain-e2e-get-egs", "--num-frames=78,90,108,138,168,198,228,258,288"),
            *("model/e2e/normalization.fst", f"scp:{script}"),
            *("ark:egs/e2e_graphs.ark", "model/0.trans_mdl"),
        ),
    }[kind]
    options = ("--left-context=15", "--right-context=12", "--frame-subsampling-factor=3")
    assert_equivalent_egs(
        *(t(name, *options, *arguments, "ark,t:-", cwd=an4).text for t in (chainlat, kaldi))
    )


def test_mobvoi_is_kaldis(chainlat, kaldi, shared, tmp_path):
    data, lattices = shared / "public/mobvoi", f"ark:{tmp_path}/lattices"
    arguments = ("--replace-output-symbols", "lat_trans.mdl", "ark:lat.ark", lattices)
    kaldi("lattice-align-phones", *arguments, cwd=data)
    factor = "--frame-subsampling-factor=3"
    pipe = f"ark:chain-get-supervision --lattice-input {factor} tree 0.trans_mdl {lattices} ark:- |"
    arguments = (factor, "--num-frames=-1", "normalization.fst", "ark:feats.ark", pipe, "ark,t:-")
    assert_equivalent_egs(
        *(t("nnet3-chain-get-egs", *arguments, cwd=data).text for t in (chainlat, kaldi))
    )
