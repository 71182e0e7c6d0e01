"""Kaldi's scorers and its trainer, on the graphs and examples that we make from AN4."""

import re

import pytest

KINDS = ["constrained", "unconstrained", "e2e"]
NETWORK = "nnet3-am-copy --raw=true model/final.mdl - |"
UNITS = ("model/tree", "model/0.trans_mdl")
FACTOR = "--frame-subsampling-factor=3"


@pytest.fixture(scope="module")
def an4(shared):
    return shared / "an4"


def graphs_folder(kind):
    return "model/e2e" if kind == "e2e" else "model"


def make_graphs(chainlat, an4, folder, kind):
    lm, den, norm = (folder / name for name in ("lm.fst", "den.fst", "normalization.fst"))
    phones = f"ark:{graphs_folder(kind)}/phones.ark"
    chainlat("chain-est-phone-lm", "--num-extra-lm-states=2000", phones, lm, cwd=an4)
    chainlat("chain-make-den-fst", *UNITS, lm, den, norm, cwd=an4)
    return den, norm


def overall_objective(log):
    return float(re.search(r"Overall (?:average objective.*|log-prob.*) 'output' is (\S+)", log)[1])


@pytest.mark.parametrize(
    ("kind", "objective"), list(zip(KINDS, [-0.0364189, -0.01608, -0.0920401], strict=True))
)
def test_kaldi_computes_its_objective_from_our_minibatches(chainlat, kaldi, an4, kind, objective):
    merge = ("--minibatch-size=1:64", f"ark:outputs/{kind}.egs.ark", "ark:-")
    log = kaldi(
        "nnet3-chain-compute-prob",
        *("--leaky-hmm-coefficient=0.1", NETWORK, f"{graphs_folder(kind)}/den.fst", "ark:-"),
        stdin=chainlat("nnet3-chain-merge-egs", *merge, cwd=an4).stdout,
        cwd=an4,
    ).log
    assert overall_objective(log) == pytest.approx(objective, abs=1e-6)


@pytest.mark.parametrize("kind", KINDS)
def test_each_example_scores_as_with_kaldis_files(chainlat, kaldi, an4, tmp_path, kind):
    def scores(toolkit, den, norm):
        raw = f"ark:egs/{kind}_unnormalized.ark"
        text = kaldi(
            "chain-reference",
            *("--leaky-hmm-coefficient=0.1", den, "ark:-", f"ark:outputs/{kind}.output.ark"),
            stdin=toolkit("nnet3-chain-normalize-egs", norm, raw, "ark:-", cwd=an4).stdout,
            cwd=an4,
        ).text
        rows = map(str.split, text.splitlines())
        return {key: float(objective) / float(frames) for key, objective, _, frames in rows}

    den, norm = (f"{graphs_folder(kind)}/{name}.fst" for name in ("den", "normalization"))
    our_den, our_norm = make_graphs(chainlat, an4, tmp_path, kind)
    expected = scores(kaldi, den, norm)
    assert len(expected) >= 16
    assert scores(chainlat, den, norm) == pytest.approx(expected, abs=2e-4)
    assert scores(kaldi, our_den, norm) == pytest.approx(expected, abs=0.005)
    assert scores(kaldi, den, our_norm) == pytest.approx(expected, abs=0.005)


def make_examples(chainlat, an4, norm, kind):
    options = ("--left-context=15", "--right-context=12", FACTOR)
    features = "scp:corpus/train/feats.scp"
    if kind == "e2e":
        inputs = (norm, features, "ark:egs/e2e_graphs.ark", UNITS[1])
        return chainlat(
            "nnet3-chain-e2e-get-egs", *options, "--num-frames=108", *inputs, "ark:-", cwd=an4
        ).stdout
    to_pdfs = "--convert-to-pdfs=" + ("true" if kind == "constrained" else "false")
    lattices = ("--lattice-input", FACTOR, to_pdfs, *UNITS, "ark:egs/phone_lats.ark", "ark:-")
    options += (f"--transition-model={UNITS[1]}",) * (kind == "unconstrained")
    return chainlat(
        "nnet3-chain-get-egs",
        *(*options, "--num-frames=100", norm, features, "ark,s,cs:-", "ark:-"),
        stdin=chainlat("chain-get-supervision", *lattices, cwd=an4).stdout,
        cwd=an4,
    ).stdout


@pytest.mark.parametrize("kind", KINDS)
def test_kaldi_trains_a_new_network_on_our_examples(chainlat, kaldi, an4, tmp_path, kind):
    den, norm = make_graphs(chainlat, an4, tmp_path, kind)
    data = make_examples(chainlat, an4, norm, kind)
    data = chainlat("nnet3-chain-subset-egs", "--n=16", "ark:-", "ark:-", stdin=data).stdout
    merge = ("nnet3-chain-merge-egs", "--minibatch-size=4", "ark:-", "ark:-")
    data = chainlat(*merge, stdin=data).stdout
    config = (
        "input-node name=input dim=40\n"
        "component name=affine type=AffineComponent input-dim=120 output-dim=176 "
        "param-stddev=0 bias-stddev=0 learning-rate=0.01\n"
        "component-node name=affine component=affine "
        "input=Append(Offset(input,-1), input, Offset(input,1))\n"
        "output-node name=output input=affine\n"
    )
    network = tmp_path / "network"
    kaldi("nnet3-init", "-", network, stdin=config.encode())
    options = ("--use-gpu=no", "--leaky-hmm-coefficient=0.1")
    logs = [
        kaldi("nnet3-chain-train", *options, network, den, "ark:-", network, stdin=data * count).log
        for count in (1, 2)
    ]
    assert not any("WARNING" in log for log in logs)
    before, after = map(overall_objective, logs)
    assert before + 0.1 < after < 0
