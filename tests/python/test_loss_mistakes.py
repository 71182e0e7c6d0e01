"""The warnings about calls of the chain loss that are probably mistakes."""

import contextlib
import warnings

import numpy as np
import pytest

import chainlat


@pytest.fixture(params=["numpy", "cpu", "cpu without gradients", "cuda"])
def warnings_of(request, sample):
    """Calls the loss a hundred times with a new denominator, and returns the messages."""
    denominator = chainlat.Denominator(sample / "den.fst")

    def call_numpy(outputs, numerators, lengths, **options):
        chainlat.chain_objective(outputs, numerators, denominator, lengths, **options)

    def call_torch(outputs, numerators, lengths, **options):
        torch = pytest.importorskip("torch")
        from chainlat.torch import chain_loss

        device = request.getfixturevalue("cuda") if request.param == "cuda" else "cpu"
        tensor = torch.tensor(outputs, dtype=torch.float32, device=device, requires_grad=True)
        with torch.no_grad() if "without" in request.param else contextlib.nullcontext():
            chain_loss(tensor, numerators, denominator, lengths, **options)

    def run(outputs, numerators, lengths=None, **options):
        call = call_numpy if request.param == "numpy" else call_torch
        with warnings.catch_warnings(record=True) as caught:
            warnings.simplefilter("always")
            for _ in range(100):
                call(outputs, numerators, lengths, **options)
        return [str(warning.message) for warning in caught]

    return run


def log_softmax(outputs):
    return outputs - np.logaddexp.reduce(outputs, axis=2, keepdims=True)


def test_correct_runs_get_none(warnings_of, scored):
    outputs, examples, lengths = scored.outputs[:3], scored.examples[:3], scored.lengths[:3]
    outputs = outputs[:, : max(lengths)]
    one_bad = outputs.copy()
    one_bad[0] = np.nan
    assert warnings_of(one_bad, examples) == []
    assert warnings_of(np.tile(outputs, (1, 3, 1)), examples, lengths) == []
    assert warnings_of(log_softmax(8 * outputs), examples, out_of_range_regularize=0) == []
    assert warnings_of(outputs - 35, examples) == []


def test_forgotten_subsampling(warnings_of, scored):
    frames = scored.lengths[0]
    outputs = np.zeros((1, frames + (frames + 1) // 2, 72))
    assert warnings_of(outputs[:, :-1], scored.examples[:1]) == []
    (message,) = warnings_of(outputs, scored.examples[:1])
    assert f"supervision only {frames}" in message
    assert "subsampling" in message


@pytest.mark.parametrize(
    ("value", "frames", "cause"), [(np.nan, 9, "NaN"), (0, 4, "no path of their length")]
)
def test_most_sequences_failing(warnings_of, value, frames, cause):
    numerator = chainlat.Graph(range(9), range(1, 10), [2] * 9, final_costs={9: 0})
    (message,) = warnings_of(np.full((1, frames, 72), value), [numerator])
    assert "8 of 8 sequences failed" in message
    assert cause in message


def test_a_log_softmax_under_the_penalty(warnings_of, scored):
    outputs = log_softmax(8 * scored.outputs[:1, : scored.lengths[0]])
    (message,) = warnings_of(outputs, scored.examples[:1])
    assert "out_of_range_regularize=0" in message


def test_numerators_that_are_not_normalised(warnings_of):
    anything = chainlat.Graph([0] * 72, [0] * 72, range(1, 73), final_costs={0: 0})
    (message,) = warnings_of(np.zeros((1, 10, 72)), [anything])
    assert "positive" in message
    assert "Normalizer" in message


@pytest.mark.parametrize("name", ["normalization.fst", "phone_lm.fst"])
def test_a_related_graph_in_place_of_the_denominator(sample, name):
    with pytest.warns(UserWarning, match=f"{name} looks like a {name}"):
        chainlat.Denominator(sample / name)
