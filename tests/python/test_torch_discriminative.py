"""The discriminative loss, against finite differences and Kaldi's stored results."""

import copy
import pickle
import re
from pathlib import Path

import numpy as np
import pytest

import chainlat

torch = pytest.importorskip("torch")
from chainlat.torch import DiscriminativeEgsDataset, DiscriminativeLoss  # noqa: E402

STORED = Path(__file__).resolve().parent.parent / "data" / "discriminative"
FLOOR = np.log(1e-20)


def stacked(name):
    table = chainlat.read_table(f"ark:{STORED}/{name}.ark.gz", chainlat.MATRIX)
    return torch.from_numpy(np.stack([matrix for _, matrix in table]))


@pytest.fixture
def make_loss(sample):
    def make(*args, **options):
        model = sample / "0.trans_mdl"
        return DiscriminativeLoss(model, *args, silence_phones=range(1, 6), **options)

    return make


@pytest.fixture(scope="module")
def supervision():
    egs = DiscriminativeEgsDataset(STORED / "egs.ark", 4, shuffle_buffer=0, frame_shift=False)
    (batch,) = egs
    return batch.supervision


def gradient_of(loss, outputs, *args):
    outputs = outputs.clone().requires_grad_()
    loss(outputs, *args).sum().backward()
    return outputs.grad


@pytest.mark.parametrize("case", ["mmi", "boosted", "smbr", "mpfe"])
def test_the_gradient_is_kaldis_derivative_times_the_scale(make_loss, supervision, device, case):
    priors = np.array((STORED / "log_priors.txt").read_text().split()[1:-1], float)
    options = {
        "mmi": {"criterion": "mmi"},
        "boosted": {"criterion": "mmi", "boost": 0.3, "drop_frames": True, "log_priors": priors},
        "smbr": {},
        "mpfe": {"criterion": "mpfe", "one_silence_class": True, "acoustic_scale": 0.7},
    }[case]
    loss, outputs = make_loss(reduction="none", **options), stacked("output")
    losses = loss(outputs.to(device), supervision)
    assert losses.device == device
    expected = np.loadtxt(STORED / f"{case}.objf.txt", usecols=1)
    np.testing.assert_allclose(-losses.cpu(), expected, rtol=0, atol=2e-5)

    expected = -options.get("acoustic_scale", 0.1) * stacked(f"{case}.deriv") * (outputs >= FLOOR)
    gradient = gradient_of(loss, outputs.to(device), supervision)
    torch.testing.assert_close(gradient.cpu(), expected, rtol=0, atol=1e-6)


@pytest.mark.parametrize(
    ("criterion", "boost"), [("mmi", 0.0), ("mmi", 0.1), ("smbr", 0.0), ("mpfe", 0.0)]
)
def test_the_gradient_equals_finite_differences(make_loss, supervision, criterion, boost):
    loss = make_loss(criterion, boost=boost, acoustic_scale=0.1, reduction="none", num_threads=2)
    outputs, mix = stacked("output").double(), torch.tensor([1.0, -2.0, 0.5, 3.0])

    def value(outputs):
        return (loss(outputs, supervision) * mix).sum()

    gradient, step = gradient_of(value, outputs), 2**-8
    generator = torch.Generator().manual_seed(0)
    for _ in range(20):
        direction = torch.randint(-1, 2, outputs.shape, generator=generator)
        slope = (value(outputs + step * direction) - value(outputs - step * direction)) / (2 * step)
        assert slope.item() == pytest.approx((gradient * direction).sum().item(), abs=1e-6)
    assert gradient.abs().max() > 0.01


def test_reductions_and_details(make_loss, supervision):
    outputs = stacked("output")
    total, details = make_loss(reduction="sum")(outputs, supervision, return_details=True)
    assert details.weight.tolist() == [22] * 4
    assert details.status.tolist() == [chainlat.SequenceStatus.OK] * 4
    assert total.item() == pytest.approx(-details.objective.sum().item())
    assert copy.deepcopy(make_loss())(outputs, supervision).item() == pytest.approx(total / 88)


def test_a_pickled_loss_keeps_its_options(make_loss, supervision):
    loss, outputs = make_loss("mmi", boost=0.3, log_priors=-np.arange(72) / 9), stacked("output")
    assert pickle.loads(pickle.dumps(loss))(outputs, supervision) == loss(outputs, supervision)


def test_derivative_weights_scale_only_the_gradient(make_loss, supervision):
    loss, outputs, weights = make_loss("mmi"), stacked("output"), torch.rand(4, 22)
    assert loss(outputs, supervision, weights) == loss(outputs, supervision)
    expected = gradient_of(loss, outputs, supervision) * weights[..., None]
    torch.testing.assert_close(gradient_of(loss, outputs, supervision, weights), expected)


def test_outputs_may_be_narrow_and_strided(make_loss, supervision):
    loss, outputs = make_loss("mmi"), stacked("output")  # Small integers, which bfloat16 holds.
    narrow = outputs.bfloat16().permute(2, 1, 0).contiguous().permute(2, 1, 0)
    assert loss(narrow, supervision) == loss(outputs, supervision)
    expected = gradient_of(loss, outputs, supervision).bfloat16()
    assert torch.equal(gradient_of(loss, narrow, supervision), expected)


def test_a_nan_costs_only_its_sequence(make_loss, supervision):
    loss, outputs = make_loss(reduction="none"), stacked("output")
    expected = gradient_of(loss, outputs, supervision)
    outputs[1, 3], expected[1] = torch.nan, 0
    losses, details = loss(outputs, supervision, return_details=True)
    assert losses[1] == 220
    assert details.status.tolist() == [0, chainlat.SequenceStatus.NOT_FINITE, 0, 0]
    assert torch.equal(gradient_of(loss, outputs, supervision), expected)


def test_misfits_are_refused(make_loss, supervision, sample):
    with pytest.raises(TypeError, match="a TransitionModel or its file, not SymbolTable"):
        DiscriminativeLoss(chainlat.SymbolTable(sample / "words.txt"))
    with pytest.raises(ValueError, match="num_threads must fit"):
        make_loss(num_threads=2**32)
    with pytest.raises(ValueError, match=r"shape \(4, 22, 72\), not \(4, 22, 70\)"):
        make_loss()(torch.zeros(4, 22, 70), supervision)
    with pytest.raises(ValueError, match="deriv_weights must have shape"):
        make_loss()(torch.zeros(4, 22, 72), supervision, torch.ones(22, 4))
    with pytest.raises(ValueError, match="'mmi', 'smbr' or 'mpfe'"):
        make_loss("mpe")
    message = f"2 log priors, but the model ({sample}/0.trans_mdl) has 72 pdfs"
    with pytest.raises(chainlat.InvalidError, match=re.escape(message)):
        make_loss(log_priors=[-1, -2])
