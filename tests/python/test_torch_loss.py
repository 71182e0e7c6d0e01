"""ChainLoss on every device, against Kaldi's stored objectives and the float64 reference."""

import copy
import csv
import gc
import pickle
from dataclasses import replace
from functools import partial

import numpy as np
import pytest

import chainlat

torch = pytest.importorskip("torch")

from torch.testing import assert_close  # noqa: E402

from chainlat.torch import ChainLoss, chain_loss, pack_supervision  # noqa: E402


def leaf(array, device, dtype=torch.float32):
    return torch.as_tensor(array).to(device, dtype, copy=True).requires_grad_()


def reference(scored, denominator, outputs=None, **options):
    outputs = scored.outputs if outputs is None else outputs.detach().float().cpu().numpy()
    return chainlat.chain_objective(
        outputs, scored.examples, denominator, backend="reference", posteriors=True, **options
    )


def assert_near(tensor, expected, atol=1e-4, rtol=1e-5):
    np.testing.assert_allclose(tensor.detach().double().cpu(), expected, atol=atol, rtol=rtol)


def value_and_gradient(criterion, outputs, *args):
    loss = criterion(outputs, *args)
    return loss.detach(), torch.autograd.grad(loss, outputs)[0]


@pytest.fixture
def packed(scored, device):
    return pack_supervision(scored.examples).to(device)


def test_objectives_are_kaldis(scored, sample, packed, device):
    criterion = ChainLoss(sample / "den.fst").to(device)
    loss, details = criterion(leaf(scored.outputs, device), packed, return_details=True)
    assert_near(details.objective, scored.objectives, atol=1e-3)
    assert_near(loss, 0.0437642, atol=2e-6)
    assert details.weight.tolist() == scored.lengths
    assert not details.failed.any()
    assert details.xent_objective is None
    assert (loss.dtype, loss.device, loss.shape) == (torch.float32, device, ())


def test_every_kind_of_example_gives_kaldis_objectives(an4_scored, device):
    scored, graph = an4_scored
    criterion = ChainLoss(graph, reduction="none", out_of_range_regularize=0)
    losses = criterion(leaf(scored.outputs, device), scored.examples)
    assert_near(losses, -scored.objectives, atol=2e-3)


def test_each_sequences_gradient_follows_its_own_factor(scored, denominator, packed, device):
    outputs = leaf(scored.outputs, device)
    factors = torch.linspace(-1, 2, len(outputs), device=device)
    losses = chain_loss(outputs, packed, denominator, reduction="none", l2_regularize=0.01)
    losses.backward(factors)
    expected = reference(scored, denominator, l2_regularize=0.01)
    assert_near(losses, -(expected.objective + expected.l2_term), atol=1e-3)
    assert_near(outputs.grad, -expected.derivative * factors.cpu().numpy()[:, None, None])


def test_reductions(scored, denominator, packed, device):
    outputs = leaf(scored.outputs, device)
    total, by_total = value_and_gradient(ChainLoss(denominator, reduction="sum"), outputs, packed)
    mean, by_mean = value_and_gradient(ChainLoss(denominator), outputs, packed)
    assert_close(total, ChainLoss(denominator, reduction="none")(outputs, packed).sum())
    assert_close(mean * sum(scored.lengths), total)
    assert_close(by_mean * sum(scored.lengths), by_total)


@pytest.mark.parametrize("reduction", ["mean", "sum", "none"])
def test_the_loss_can_be_changed_in_place(scored, denominator, packed, device, reduction):
    outputs, criterion = leaf(scored.outputs, device), ChainLoss(denominator, reduction=reduction)
    (whole,) = torch.autograd.grad(criterion(outputs, packed).sum(), outputs)
    loss = criterion(outputs, packed)
    loss /= 4
    assert_close(torch.autograd.grad(loss.sum(), outputs)[0], whole / 4)


def test_cross_entropy_output(scored, denominator, packed, device):
    outputs, logits = leaf(scored.outputs, device), leaf(scored.outputs[::-1].copy(), device)
    xent = logits.log_softmax(2)
    xent.retain_grad()
    criterion = ChainLoss(denominator, reduction="sum", xent_regularize=0.25)
    loss, details = criterion(outputs, packed, xent_outputs=xent, return_details=True)
    loss.backward()
    expected = reference(scored, denominator)
    objectives = (expected.posteriors * xent.detach().double().cpu().numpy()).sum((1, 2))
    assert_near(details.xent_objective, objectives, rtol=1e-4)
    assert_near(loss, -expected.objective.sum() - 0.25 * objectives.sum(), rtol=1e-4)
    assert_near(xent.grad, -0.25 * expected.posteriors)
    assert_near(outputs.grad, -expected.derivative)


def test_only_the_cross_entropy_output_is_trained(scored, denominator, packed, device):
    xent = leaf(scored.outputs, device)
    chain_loss(xent.detach(), packed, denominator, None, xent, reduction="sum").backward()
    assert_near(xent.grad, -0.1 * reference(scored, denominator).posteriors)


@pytest.mark.parametrize("poison", [float("nan"), float("inf")])
def test_a_bad_sequence_spoils_no_other(scored, denominator, packed, device, poison):
    criterion = ChainLoss(denominator, reduction="sum")
    _, clean = value_and_gradient(criterion, leaf(scored.outputs, device), packed)
    spoilt = scored.outputs.copy()
    spoilt[3, 5, 7] = poison
    for sequence, length in enumerate(scored.lengths):
        spoilt[sequence, length:] = poison
    outputs, xent = leaf(spoilt, device), leaf(spoilt, device)
    loss, details = criterion(outputs, packed, xent_outputs=xent, return_details=True)
    loss.backward()
    assert details.failed.nonzero().tolist() == [[3]]
    assert details.status[3] == chainlat.SequenceStatus.NOT_FINITE
    assert details.objective[3] == -10 * scored.lengths[3]
    assert loss.isfinite()
    assert xent.grad.isfinite().all()
    clean[3] = 0
    assert_close(outputs.grad, clean)


@pytest.mark.parametrize("form", ["list", "host", "device"])
def test_graphs_with_lengths_in_any_order(denominator, device, form):
    graph = chainlat.Graph([0, 0, 1], [0, 1, 1], [2, 3, 4], final_costs={1: 0})
    too_long = chainlat.Graph(range(9), range(1, 10), [2] * 9, final_costs={9: 0})
    frames = [4, 9, 2, 5]
    lengths = {"list": frames, "host": torch.tensor(frames)}.get(form)
    lengths = torch.tensor(frames, device=device) if lengths is None else lengths
    outputs = leaf(np.random.default_rng(0).normal(size=(4, 9, 72)), device)
    criterion = ChainLoss(denominator, reduction="none")
    losses, details = criterion(outputs, [graph] * 3 + [too_long], lengths, return_details=True)
    losses.sum().backward()
    assert details.status.tolist() == [0, 0, 0, chainlat.SequenceStatus.NO_PATH]
    for i, length in enumerate(frames[:3]):
        assert_close(losses[i], criterion(outputs[i : i + 1, :length], [graph])[0])
        assert not outputs.grad[i, length:].any()


def test_a_length_beyond_32_bits_fails_its_sequence(scored, denominator, packed, device):
    lengths = torch.tensor(scored.lengths, device=device)
    lengths[1] += 2**32
    lengths[2] -= 2**32
    outputs = leaf(scored.outputs, device)
    _, details = chain_loss(outputs, packed, denominator, lengths, return_details=True)
    assert details.status[:3].tolist() == [0, *[chainlat.SequenceStatus.BAD_SHAPE] * 2]


@pytest.mark.parametrize("dtype", [torch.bfloat16, torch.float16])
def test_half_precision(scored, denominator, packed, device, dtype):
    outputs = leaf(scored.outputs, device, dtype)
    loss, gradient = value_and_gradient(ChainLoss(denominator, reduction="sum"), outputs, packed)
    expected = reference(scored, denominator, outputs)
    assert (loss.dtype, gradient.dtype) == (torch.float32, dtype)
    assert_near(loss, -expected.objective.sum(), rtol=1e-4)
    assert_near(gradient, -expected.derivative, rtol=torch.finfo(dtype).eps)


def test_a_loss_scale_beyond_float16_does_not_overflow(scored, denominator, packed, device):
    outputs = leaf(scored.outputs, device, torch.float16)
    (chain_loss(outputs, packed, denominator, reduction="sum") * 2.0**17).backward()
    expected = -reference(scored, denominator, outputs).derivative
    small = np.abs(expected) < 0.4
    assert_near(
        outputs.grad.cpu()[torch.from_numpy(small)].float() / 2**17, expected[small], rtol=2e-3
    )


@pytest.mark.parametrize("dtype", [torch.bfloat16, torch.float16])
def test_autocast_and_loss_scaling(scored, denominator, packed, device, dtype):
    features = torch.from_numpy(scored.outputs).to(device)

    def train_one_step(mixed):
        torch.manual_seed(0)
        layer = torch.nn.Linear(72, 72).to(device)
        optimizer = torch.optim.SGD(layer.parameters(), lr=1)
        scaler = torch.amp.GradScaler(device.type, enabled=mixed)
        before = layer.weight.detach().clone()
        with torch.autocast(device.type, dtype, enabled=mixed):
            outputs = layer(features / 8)
            assert outputs.dtype == (dtype if mixed else torch.float32)
            loss = chain_loss(outputs, packed, denominator, None, outputs.log_softmax(2))
        scaler.scale(loss).backward()
        scaler.step(optimizer)
        return layer.weight.detach() - before

    exact, mixed = train_one_step(False), train_one_step(True)
    assert (mixed - exact).norm() < 0.02 * exact.norm()


@pytest.mark.parametrize("layout", ["time first", "pdfs first", "slice", "every other pdf"])
def test_non_contiguous_outputs(scored, denominator, packed, device, layout):
    plain = leaf(scored.outputs, device)
    strided = {
        "time first": lambda x: x.transpose(0, 1).contiguous().transpose(0, 1),
        "pdfs first": lambda x: x.transpose(1, 2).contiguous().transpose(1, 2),
        "slice": lambda x: torch.nn.functional.pad(x, (1, 2, 3, 0))[:, 3:, 1:-2],
        "every other pdf": lambda x: x.repeat_interleave(2, 2)[:, :, ::2],
    }[layout](plain)
    assert not strided.is_contiguous()
    criterion = ChainLoss(denominator, reduction="sum")
    assert_close(
        value_and_gradient(criterion, strided, packed), value_and_gradient(criterion, plain, packed)
    )


def test_no_derivative_is_computed_without_gradients(
    scored, denominator, packed, device, monkeypatch
):
    asked, compute = [], chainlat.loss.Backend.compute

    def spy(self, options, call):
        asked.append(bool(call.derivative.data))
        compute(self, options, call)

    monkeypatch.setattr(chainlat.loss.Backend, "compute", spy)
    outputs, criterion = leaf(scored.outputs, device), ChainLoss(denominator)
    expected = criterion(outputs, packed).detach()
    for mode in (torch.no_grad, torch.inference_mode):
        with mode():
            assert_close(criterion(outputs, packed), expected)
    assert_close(criterion(outputs.detach(), packed), expected)
    assert asked == [True, False, False, False]


def test_backward_twice_but_no_second_derivative(scored, denominator, packed, device):
    outputs = leaf(scored.outputs, device)
    loss = chain_loss(outputs, packed, denominator)
    first, second = (torch.autograd.grad(loss, outputs, retain_graph=True)[0] for _ in range(2))
    assert torch.equal(first, second)
    with pytest.raises(RuntimeError, match="no second derivative"):
        torch.autograd.grad(loss, outputs, create_graph=True)


@pytest.mark.parametrize("clone", [copy.deepcopy, lambda x: pickle.loads(pickle.dumps(x))])
def test_a_copy_outlives_the_original(scored, sample, packed, device, clone):
    outputs = leaf(scored.outputs, device)
    criterion = ChainLoss(sample / "den.fst", reduction="sum", leaky_hmm_coefficient=1e-5)
    expected = criterion.to(device)(outputs, packed)
    twin = clone(criterion)
    del criterion
    gc.collect()
    assert torch.equal(twin.half().to(device)(outputs, clone(packed)), expected)
    assert not twin.state_dict()


def test_mismatches_are_explained(scored, denominator, packed, device):
    outputs, criterion = leaf(scored.outputs, device), ChainLoss(denominator)
    for arguments, error, message in [
        ((outputs[0], packed), ValueError, r"\[batch, frames, pdfs\]"),
        ((outputs[:, :, :70], packed), ValueError, "70 pdfs, but the denominator has 72"),
        ((outputs[:5], packed), ValueError, "5 sequences, but the supervision 32"),
        ((outputs[:, :40], packed), ValueError, "40 frames, but the supervision 54"),
        ((outputs, packed, [1, 2]), ValueError, "lengths of shape"),
        ((outputs, packed, torch.ones(32)), TypeError, "must be integers"),
        ((outputs, chainlat.pack_supervision(scored.examples)), TypeError, "chainlat.packing"),
        ((scored.outputs, packed), TypeError, "expected a Tensor, not ndarray"),
        ((outputs, replace(packed, data=packed.data.half())), TypeError, "bytes were cast"),
        ((outputs.double(), packed), TypeError, "float64"),
        ((outputs, packed, None, outputs[:, :3]), ValueError, "xent_outputs"),
    ]:
        with pytest.raises(error, match=message):
            criterion(*arguments)
    with pytest.raises(ValueError, match="reduction"):
        ChainLoss(denominator, reduction="average")
    with pytest.raises(chainlat.LimitError):
        ChainLoss(denominator, memory_limit=16)(outputs, packed)


def test_the_operator_passes_torchs_checks(scored, denominator, packed, device):
    outputs, xent = (leaf(scored.outputs, device).detach() for _ in range(2))
    settings = (packed.num_cells, denominator._number, 0.1, 0.0, 0.01, 0, True)
    report = torch.library.opcheck(
        torch.ops.chainlat.chain_objective.default, (outputs, xent, packed.data, None, *settings)
    )
    assert set(report.values()) == {"SUCCESS"}


def test_compiles_to_one_graph_that_serves_other_minibatches(scored, denominator, device):
    criterion = ChainLoss(denominator).to(device)

    def step(outputs, supervision):
        xent = outputs.log_softmax(2)
        loss, details = criterion(outputs * 0.5, supervision, None, xent, return_details=True)
        return loss, details.objective, details.failed

    torch.compiler.reset()
    # Inductor's C++ for the CPU takes a minute to build, and treats the operator no differently.
    backend = "inductor" if device.type == "cuda" else "aot_eager"
    compiled = torch.compile(step, fullgraph=True, backend=backend)
    for first in range(0, 32, 8):
        supervision = pack_supervision(scored.examples[first : first + 8]).to(device)
        outputs = leaf(scored.outputs[first : first + 8], device)
        with torch._dynamo.config.patch(error_on_recompile=first >= 24):
            got, expected = compiled(outputs, supervision), step(outputs, supervision)
        assert_close(got, expected)
        assert_close(*(torch.autograd.grad(result[0], outputs) for result in (got, expected)))


def test_a_schedule_and_many_denominators_need_no_more_compiling(device):
    def step(criterion, outputs, supervision):
        return criterion(outputs, supervision, None, outputs.log_softmax(2))

    torch.compiler.reset()
    compiled = torch.compile(step, fullgraph=True, backend="aot_eager")
    numerator = chainlat.Graph([0, 0], [0, 0], [1, 2], [3, 3], final_costs={0: 0})
    for i in range(12):
        pdfs = 8 + i
        graph = chainlat.Graph([0] * pdfs, [0] * pdfs, range(1, pdfs + 1), final_costs={0: i})
        criterion = ChainLoss(graph, exact=i % 2 == 0, xent_regularize=0.1 + i / 8)
        supervision = pack_supervision([numerator] * 2, lengths=[5, 4], num_pdfs=pdfs).to(device)
        outputs = leaf(np.random.default_rng(i).normal(size=(2, 5, pdfs)), device)
        with torch._dynamo.config.patch(error_on_recompile=i >= 3):
            got = value_and_gradient(partial(compiled, criterion), outputs, supervision)
        assert_close(got, value_and_gradient(partial(step, criterion), outputs, supervision))


@pytest.mark.parametrize("dtype", [torch.float32, torch.bfloat16])
def test_torch_func(scored, denominator, packed, device, dtype):
    criterion = ChainLoss(denominator, xent_regularize=torch.tensor(0.3))

    def loss(outputs):
        return criterion(outputs, packed, None, outputs.log_softmax(2))

    outputs = leaf(scored.outputs, device, dtype)
    value, gradient = value_and_gradient(loss, outputs)
    assert_close(torch.func.grad_and_value(loss)(outputs.detach()), (gradient, value))
    with pytest.raises(RuntimeError, match="no second derivative"):
        torch.func.grad(lambda y: torch.func.grad(loss)(y).square().sum())(outputs.detach())


def test_each_sequences_gradient_from_torch_func(scored, denominator, device):
    criterion = ChainLoss(denominator, reduction="none")
    outputs, packed = leaf(scored.outputs[:3], device), pack_supervision(scored.examples[:3])
    jacobian = torch.func.jacrev(criterion)(outputs.detach(), packed)
    (expected,) = torch.autograd.grad(criterion(outputs, packed).sum(), outputs)
    assert_close(jacobian, torch.eye(3, device=device).view(3, 3, 1, 1) * expected)


def test_an_exact_denominator_gives_the_sum_over_its_paths(device):
    """With every path of the CTC topology in the denominator, MMI is CTC."""
    tokens, frames = 5, 30
    sources, destinations = np.divmod(np.arange(tokens**2), tokens)
    every_path = chainlat.Graph(sources, destinations, destinations + 1, final_costs=[0] * tokens)
    arcs = [(0, 0, 1), (0, 1, 3), (1, 1, 3), (1, 2, 1), (1, 3, 4), (2, 2, 1), (2, 3, 4), (3, 3, 4)]
    arcs += [(3, 4, 1), (4, 4, 1)]
    transcript = chainlat.Graph(*zip(*arcs, strict=True), final_costs={3: 0, 4: 0})
    outputs = leaf(40 * np.random.default_rng(0).normal(size=(1, frames, tokens)), device)
    criterion = pickle.loads(pickle.dumps(ChainLoss(every_path, exact=True, reduction="sum")))

    def ctc(y):
        log_probs = y.cpu().double().log_softmax(2)[0]
        loss = torch.nn.functional.ctc_loss(
            log_probs, torch.tensor([2, 3]), (frames,), (2,), reduction="sum"
        )
        return loss.to(y)

    got = value_and_gradient(criterion, outputs, [transcript])
    assert_close(got, value_and_gradient(ctc, outputs))
    with pytest.raises(ValueError, match="exact is False"):
        ChainLoss(criterion.denominator, exact=False)


@pytest.mark.parametrize("trainer", ["lightning", "accelerate"])
def test_trainers_move_and_cast_a_packed_supervision(scored, denominator, device, trainer):
    batch = {
        "outputs": torch.from_numpy(scored.outputs),
        "targets": pack_supervision(scored.examples),
    }
    expected = ChainLoss(denominator)(batch["outputs"].bfloat16(), batch["targets"])
    if trainer == "lightning":
        fabric = pytest.importorskip("lightning.fabric")
        precision = fabric.plugins.HalfPrecision("bf16-true")
        batch = precision.convert_input(fabric.utilities.move_data_to_device(batch, device))
        context = precision.forward_context()
    else:
        batch = pytest.importorskip("accelerate.utils").send_to_device(batch, device)
        batch = {name: part.to(torch.bfloat16) for name, part in batch.items()}
        context = torch.autocast(device.type)
    assert batch["targets"].data.device == device
    with context:
        loss = ChainLoss(denominator).to(device, torch.bfloat16)(batch["outputs"], batch["targets"])
    assert_close(loss.cpu(), expected)


def test_supervision_with_headroom_takes_other_minibatches(scored, denominator, device):
    longest_first = np.argsort(scored.lengths, kind="stable")[::-1]
    large, small = (
        pack_supervision([scored.examples[i] for i in part]).to(device)
        for part in (longest_first[:8], longest_first[-8:])
    )
    outputs, criterion = leaf(scored.outputs[:8], device), ChainLoss(denominator)
    static = large.with_headroom()
    assert_close(criterion(outputs, static), criterion(outputs, large))
    assert_close(criterion(outputs, static.copy_(small)), criterion(outputs, small))
    assert not small.can_hold(large)
    with pytest.raises(ValueError, match="does not fit"):
        small.copy_(large)


def test_the_memory_profile_shows_torchs_share(scored, sample, packed, device, tmp_path):
    outputs = leaf(scored.outputs, device)
    with chainlat.profile.memory(tmp_path / "memory.csv"), chainlat.profile.scope("step"):
        ChainLoss(sample / "den.fst")(outputs, packed).backward()
    with (tmp_path / "memory.csv").open() as file:
        sizes = {row["Attribute Name"]: row["Requested Size"] for row in csv.DictReader(file)}
    assert int(sizes["step:torch:derivative"]) == scored.outputs.nbytes
    assert any("torch" not in name and name.startswith("step:") for name in sizes), sizes
    if device.type == "cuda":
        assert "step:torch" in sizes, sizes


def test_cuda_without_a_gpu_says_why(denominator):
    if torch.cuda.is_available():
        pytest.skip("there is a GPU")
    with pytest.raises((chainlat.DeviceError, chainlat.UnsupportedError), match=r"CUDA|GPU|nvcc"):
        chainlat.torch._operator.backend_for(denominator, torch.device("cuda", 0))
