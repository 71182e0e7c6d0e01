"""What users stored with release 0.1.0 still opens whole. tests/data/release/make.py made it."""

import gzip
import pickle
import shutil
from pathlib import Path

import numpy as np
import pytest

import chainlat

ROOT = Path(__file__).resolve().parents[2]
STORED = ROOT / "tests" / "data" / "release"
PICKLES = pickle.loads(gzip.decompress((STORED / "pickles.gz").read_bytes()))


@pytest.fixture
def load(monkeypatch):
    monkeypatch.chdir(ROOT)  # Datasets and losses name their files from there.

    def unpickle(name):
        if name.startswith("torch."):
            pytest.importorskip("torch")
        return pickle.loads(PICKLES[name])

    return unpickle


@pytest.mark.parametrize(
    "name", [name for name in PICKLES if name.split(".")[-1][0].isupper() and " " not in name]
)
def test_each_class_loads_as_itself(load, name):
    value, module = load(name), chainlat.torch if name.startswith("torch.") else chainlat
    assert type(value) is getattr(module, name.split(".")[-1])


def test_graphs_and_lattices(load, sample):
    graph, lattice = load("Graph"), load("Lattice")
    assert (graph.labels.tolist(), graph.costs.tolist()) == ([3, 4], [0.5, 0.25])
    assert graph.final_costs.tolist() == [np.inf, 2]
    assert np.array_equal(lattice.nbest(1)[0].alignment, load("LatticePath").alignment)
    model = chainlat.TransitionModel(sample / "0.trans_mdl")
    for now, then in zip(lattice.frame_posteriors(model), load("FramePosteriors"), strict=True):
        np.testing.assert_allclose(now, then, atol=1e-6)
    assert load("TimedWord").word == load("LatticePath").words[0]
    matrices, lattices = load("record types")
    assert next(chainlat.read_table(sample / "lat.ark", lattices))[1].num_arcs == lattice.num_arcs
    assert next(chainlat.read_table(sample / "output.ark", matrices))[1].shape[1] == 72
    assert [str(error) for error in load("errors")] == ["text"] * 8


def test_examples_and_the_objective(load, scored):
    outputs = scored.outputs[:1, : scored.lengths[0]]
    assert load("ChainResult").objective == pytest.approx(scored.objectives[:1], abs=1e-3)
    for numerator in (load("Example"), load("Supervision"), load("ExampleOutput").supervision):
        result = chainlat.chain_objective(outputs, numerator, load("Denominator"))
        assert result.objective == pytest.approx(scored.objectives[:1], abs=1e-3)
    stored, read = (eg.inputs["input"].features for eg in (load("Example"), scored.examples[0]))
    assert np.array_equal(stored, read)


@pytest.mark.parametrize("name", ["PackedSupervision", "torch.PackedSupervision"])
def test_packed_supervision_is_brought_up_to_date(load, name, sample):
    examples = [eg for _, eg in chainlat.read_table(sample / "egs.ark", chainlat.EXAMPLE)][:2]
    lengths = [3, *(eg.outputs["output"].supervision.num_frames for eg in examples)]
    fresh = chainlat.pack_supervision([load("Graph"), *examples], lengths=lengths)
    stored = load(f"{name} of three")
    assert stored.num_cells == fresh.num_cells
    assert bytes(np.asarray(stored.data)) == bytes(fresh.data)
    assert bytes(np.asarray(pickle.loads(pickle.dumps(stored)).data)) == bytes(fresh.data)


def test_losses_keep_their_options(load, scored):
    torch = pytest.importorskip("torch")
    outputs = torch.from_numpy(scored.outputs[:1, : scored.lengths[0]])
    loss, details = load("torch.ChainLoss")(outputs, scored.examples[0], return_details=True)
    assert float(details.objective) == pytest.approx(
        float(load("torch.ChainDetails").objective), abs=1e-4
    )
    assert float(loss) == pytest.approx(-float(details.objective), abs=1e-4)

    supervision = load("torch.Minibatch").to("cpu").supervision
    outputs = torch.zeros(1, supervision.num_frames, 72)
    _, details = load("torch.DiscriminativeLoss")(outputs, supervision, return_details=True)
    torch.testing.assert_close(details.objective, load("torch.DiscriminativeDetails").objective)


def test_datasets_keep_their_rank_and_position(load):
    assert [batch.keys for batch in load("torch.EgsDataset")] == load("keys")
    assert next(iter(load("torch.DiscriminativeEgsDataset"))).keys == load("torch.Minibatch").keys


@pytest.mark.slow
def test_a_checkpoint_of_the_recipe_resumes_as_it_did(python, sample, tmp_path):
    torch = pytest.importorskip("torch")
    pytest.importorskip("matplotlib")
    pytest.importorskip("tqdm")
    shutil.copy(STORED / "checkpoint.pt", tmp_path)
    options = ("--device=cpu", "--epochs=2", "--hidden-dim=4", "--layers=1", "--batch-size=8")
    python("examples/train.py", sample, tmp_path, *options)
    objectives = torch.load(tmp_path / "checkpoint.pt", weights_only=True)["objectives"]
    assert objectives == pytest.approx(np.loadtxt(STORED / "objectives.txt"), abs=1e-3)
