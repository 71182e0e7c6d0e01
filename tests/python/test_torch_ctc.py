"""chainlat.torch.ctc_loss against torch's own in float64, on the CPU and on any GPU."""

import inspect
import pickle
from concurrent.futures import ThreadPoolExecutor

import pytest

torch = pytest.importorskip("torch")

from torch.nn import functional  # noqa: E402
from torch.testing import assert_close  # noqa: E402

import chainlat  # noqa: E402
from chainlat.torch import CTCLoss, ctc_loss  # noqa: E402

ABOUT_HALF_A_SECOND = 10**9  # In GPU cycles.
REDUCTIONS = ["none", "mean", "sum"]


def make(device, frames=30, sequences=4, classes=7, labels=9, spread=2.0, blank=0):
    """Logits, then targets and lengths on the host. The second of several targets is empty."""
    torch.manual_seed(frames + labels)
    logits = spread * torch.randn(frames, sequences, classes)
    targets = (blank + torch.randint(1, classes, (sequences, labels))) % classes
    input_lengths = torch.randint(frames * 3 // 4, frames + 1, (sequences,))
    target_lengths = torch.randint(labels // 2, labels + 1, (sequences,))
    input_lengths[0], target_lengths[0], target_lengths[1:2] = frames, labels, 0
    return logits.to(device), targets, input_lengths, target_lengths


def concatenate(targets, lengths):
    return torch.cat([row[:length] for row, length in zip(targets, lengths, strict=True)])


def step(function, log_probs, *arguments, **options):
    """The loss, and the gradient of a sum of its entries with unequal weights."""
    log_probs = log_probs.detach().requires_grad_()
    loss = function(log_probs, *arguments, **options)
    weights = torch.linspace(1, 0.5, loss.numel(), device=loss.device).reshape(loss.shape)
    return loss.detach(), *torch.autograd.grad(loss, log_probs, weights.to(loss.dtype))


def check(log_probs, *arguments, function=ctc_loss, atol=2e-6, **options):
    loss, gradient = step(function, log_probs, *arguments, **options)
    on_host = [a.cpu() if isinstance(a, torch.Tensor) else a for a in arguments]
    wanted = step(functional.ctc_loss, log_probs.cpu().double(), *on_host, **options)
    assert gradient.dtype == log_probs.dtype
    rounding = 2**-25 * len(log_probs)  # Of a float32 likelihood, on each frame.
    assert_close(loss.cpu().double(), wanted[0], rtol=3e-7, atol=rounding, equal_nan=True)
    assert_close(gradient.cpu().double(), wanted[1], rtol=0, atol=atol, equal_nan=True)
    return loss


def test_has_the_signature_of_torch():
    ours, theirs = (inspect.signature(f).parameters for f in (ctc_loss, functional.ctc_loss))
    assert [(p.name, p.default) for p in ours.values()] == [
        (p.name, p.default) for p in theirs.values()
    ]


@pytest.mark.parametrize("reduction", REDUCTIONS)
@pytest.mark.parametrize("blank", [0, 3, 6])
def test_padded_and_concatenated(device, reduction, blank):
    logits, targets, frames, labels = make(device, blank=blank)
    targets[torch.arange(9) >= labels[:, None]] = -100
    for form in (targets, concatenate(targets, labels)):
        check(logits.log_softmax(2), form, frames, labels, blank=blank, reduction=reduction)


def test_every_form_of_the_integers_gives_the_same_bits(device):
    logits, targets, frames, labels = make(device)
    log_probs, joined = logits.log_softmax(2), concatenate(targets, labels)
    wanted = step(ctc_loss, log_probs, targets, frames, labels)
    for arguments in [
        (targets, frames.tolist(), tuple(labels.tolist())),
        (targets.float(), list(frames), labels.numpy()),
        (targets.int().to(device), frames.int().to(device), labels.int().to(device)),
        (targets.to(device).T.contiguous().T, frames[:, None], labels.to(device, torch.uint8)),
        (functional.pad(targets, (3, 40)).to(device)[:, 3:], frames.to(device), labels),
        (joined.to(device), frames, labels.to(device).repeat_interleave(2)[::2]),
        (joined.int(), frames.to(device), labels.to(device)),
    ]:
        assert_close(step(ctc_loss, log_probs, *arguments), wanted, rtol=0, atol=0)


@pytest.mark.parametrize("reduction", REDUCTIONS)
def test_unbatched(device, reduction):
    logits, targets, frames, labels = make(device, sequences=1)
    log_probs = logits[:, 0].log_softmax(1)
    for lengths in [(frames[0], labels[0]), ((30,), (9,)), (frames.to(device), labels.to(device))]:
        assert check(log_probs, targets[0], *lengths, reduction=reduction).shape == ()
    assert ctc_loss(log_probs, targets[0], 30, 4) == ctc_loss(log_probs, targets[:, :4], [30], [4])


def test_any_strides(device):
    logits, *rest = make(device)
    log_probs = logits.log_softmax(2)
    check(log_probs.transpose(0, 1).contiguous().transpose(0, 1), *rest)
    check(log_probs.transpose(0, 2).contiguous().transpose(0, 2), *rest)
    check(functional.pad(log_probs, (1, 2, 1, 0))[:, 1:, 1:-2], *rest)
    check(log_probs[:, :1].expand(-1, 4, -1), *rest)
    leaf = log_probs.clone().requires_grad_()
    ctc_loss(leaf, *rest, reduction="none").sum().backward()  # Its incoming gradient has stride 0.
    assert_close(leaf.grad, step(ctc_loss, log_probs, *rest, reduction="sum")[1], rtol=0, atol=0)


@pytest.mark.parametrize("reduction", REDUCTIONS)
@pytest.mark.parametrize("zero_infinity", [False, True])
def test_targets_that_do_not_fit(device, reduction, zero_infinity):
    logits, targets, frames, labels = make(device)
    targets[0], frames[0], frames[2] = 1, 16, 2
    options = {"reduction": reduction, "zero_infinity": zero_infinity}
    loss = check(logits.log_softmax(2), targets, frames, labels, **options)
    assert bool(loss.isfinite().all()) == zero_infinity


def test_no_labels_or_no_frames(device):
    log_probs = make(device)[0].log_softmax(2)
    for targets in (torch.zeros(4, 0, dtype=torch.long), torch.zeros(0, dtype=torch.long)):
        check(log_probs, targets.to(device), [30, 1, 0, 7], [0] * 4, reduction="none")


@pytest.mark.parametrize("spread", [1, 30, 300])
def test_the_gradient_through_a_log_softmax_is_within_1e_5(device, spread):
    logits, *rest = make(device, frames=750, sequences=2, classes=32, labels=220, spread=spread)
    leaf = logits.requires_grad_()
    log_probs = leaf.log_softmax(2)
    ctc_loss(log_probs, *rest, reduction="sum").backward()
    wanted = step(functional.ctc_loss, log_probs.cpu().double(), *rest, reduction="sum")[1]
    assert_close(leaf.grad.cpu().double(), wanted, rtol=0, atol=1e-5)


def test_a_confident_model_has_an_accurate_small_loss(device):
    logits, targets, frames, labels = make(device, frames=600, sequences=1, labels=60, spread=1)
    path = torch.zeros(600, dtype=torch.long)
    path[::10] = targets[0]
    logits += 15 * functional.one_hot(path, 7)[:, None].to(device)
    assert 0 < check(logits.log_softmax(2), targets, frames, labels, reduction="sum") < 0.01


@pytest.mark.parametrize(("dtype", "atol"), [(torch.float16, 2**-11), (torch.bfloat16, 2**-8)])
def test_sixteen_bits(device, dtype, atol):
    logits, *rest = make(device)
    log_probs = logits.log_softmax(2).to(dtype)
    loss = check(log_probs, *rest, reduction="sum", atol=atol)
    assert loss.dtype == torch.float32
    with torch.autocast(device.type, dtype):
        assert ctc_loss(log_probs, *rest, reduction="sum") == loss


def test_float16_is_rounded_after_the_loss_is_scaled(device):
    logits, *rest = make(device, spread=8)
    leaf = logits.log_softmax(2).half().requires_grad_()
    (2**14 * ctc_loss(leaf, *rest)).backward()
    wanted = step(functional.ctc_loss, leaf.cpu().double(), *rest)[1]
    small = (wanted.abs() < 2**-25) & (wanted.abs() > 2**-27)
    assert small.any()
    assert_close(leaf.grad.cpu().double()[small], 2**14 * wanted[small], rtol=0.01, atol=0)


def test_float64_passes_gradcheck(device):
    logits, *rest = make(device, frames=8, sequences=2, classes=4, labels=3)
    leaf = logits.double().requires_grad_()
    assert torch.autograd.gradcheck(lambda x: ctc_loss(x.log_softmax(2), *rest), leaf)


def test_autograd_features(device):
    logits, *rest = make(device)
    leaf = logits.log_softmax(2).requires_grad_()
    wanted, gradient = step(ctc_loss, leaf, *rest)
    with torch.inference_mode():
        assert ctc_loss(leaf, *rest) == wanted
    with torch.autograd.graph.saved_tensors_hooks(torch.clone, torch.clone):
        loss = ctc_loss(leaf, *rest)
    rest[0].fill_(-1)  # The backward pass must not need the targets.
    loss /= 2
    for _ in range(2):
        (half,) = torch.autograd.grad(loss, leaf, create_graph=True)
        assert torch.equal(2 * half, gradient)
    with pytest.raises(NotImplementedError, match="second derivative"):
        half.sum().backward()


def test_the_module(device):
    logits, *rest = make(device, blank=2)
    module = pickle.loads(pickle.dumps(CTCLoss(2, "sum", True)))
    assert module(logits, *rest) == ctc_loss(logits, *rest, 2, "sum", True)


@pytest.mark.parametrize("reduction", REDUCTIONS)
def test_compiles_to_one_graph(device, reduction):
    torch.compiler.reset()
    backend = "inductor" if device.type == "cuda" and reduction == "mean" else "aot_eager"
    compiled = torch.compile(ctc_loss, fullgraph=True, backend=backend)
    for size in (30, 40):
        logits, targets, frames, labels = make(device, frames=size)
        arguments = (logits.log_softmax(2), targets.to(device), frames.tolist(), labels.tolist())
        check(*arguments, function=compiled, reduction=reduction)


def test_function_transforms(device):
    logits, *rest = make(device)
    log_probs = logits.log_softmax(2)
    gradient = torch.func.grad(ctc_loss)(log_probs, *rest)
    assert_close(gradient, step(ctc_loss, log_probs, *rest)[1])
    each = torch.func.vmap(torch.func.grad(ctc_loss), (1, 0, 0, 0), 1)(log_probs, *rest)
    assert_close(each / 4, gradient)
    assert ctc_loss(log_probs.to("meta"), *rest, reduction="none").shape == (4,)


def test_threads_share_the_back_end(device):
    logits, *rest = make(device, frames=400, sequences=8, labels=60)
    with ThreadPoolExecutor(3) as pool:
        results = list(pool.map(lambda _: step(ctc_loss, logits, *rest), range(6)))
    assert_close(results[1:], results[:-1], rtol=0, atol=0)


@pytest.mark.parametrize(
    ("change", "message"),
    [
        ({"input_lengths": [30, 31, 30, 30]}, r"input_lengths\[1\] is 31.* 0 to 30"),
        ({"input_lengths": [30, 30]}, "input_lengths has 2 entries for 4"),
        ({"input_lengths": torch.ones(4)}, "must be integers"),
        ({"target_lengths": [1, 1, 10, 1]}, r"target_lengths\[2\] is 10.* 0 to 9"),
        ({"target_lengths": [-1] * 4}, r"target_lengths\[0\] is -1"),
        ({"targets": torch.full((4, 9), 7)}, r"targets\[0\]: label 0 is 7"),
        ({"targets": torch.zeros(4, 9)}, "other than the blank"),
        ({"targets": torch.ones(3, 9)}, r"targets has shape \(3, 9\)"),
        ({"targets": torch.ones(99)}, "add up to .* 99 labels"),
        ({"blank": 7}, "blank is 7"),
        ({"blank": 2**32}, "blank is 4294967296"),
        ({"log_probs": torch.zeros(0, 4, 7)}, "must not be empty"),
        ({"log_probs": torch.zeros(30)}, "must be floating-point"),
    ],
)
def test_mistakes_that_the_host_can_see(device, change, message):
    names = ["log_probs", "targets", "input_lengths", "target_lengths"]
    with pytest.raises(RuntimeError, match=message) as raised:
        ctc_loss(**dict(zip(names, make(device), strict=True)) | change)
    assert isinstance(raised.value, chainlat.InvalidError)


@pytest.mark.parametrize("on_device", [True, False])
def test_never_waits_for_the_device(cuda, on_device):
    logits, *rest = make(cuda, frames=600, sequences=128, labels=200)
    rest = [tensor.to(cuda) if on_device else tensor for tensor in rest]
    wanted = step(ctc_loss, logits, *rest)
    with torch.cuda.stream(torch.cuda.Stream()):
        step(ctc_loss, logits, *rest)  # Leaves torch's allocator the blocks for this stream.
        torch.cuda.synchronize()
        torch.cuda._sleep(ABOUT_HALF_A_SECOND)
        asleep = torch.cuda.current_stream().record_event()
        got = step(ctc_loss, logits, *rest)
        assert not asleep.query()
        rest[0].fill_(-1)
        assert_close(got, wanted, rtol=0, atol=0)


def test_a_cuda_graph_replays_with_new_lengths(cuda):
    logits, *rest = (tensor.to(cuda) for tensor in make(cuda))
    step(ctc_loss, logits, *rest)
    graph = torch.cuda.CUDAGraph()
    with torch.cuda.graph(graph):
        got = step(ctc_loss, logits, *rest)
        with pytest.raises(RuntimeError, match="on the GPU already"):
            ctc_loss(logits, rest[0], [30] * 4, [1] * 4)
    rest[2].fill_(3)
    graph.replay()
    assert_close(got, step(ctc_loss, logits, *rest), rtol=0, atol=0)
