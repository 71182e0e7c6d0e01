"""What only a GPU can show: streams, no waiting, CUDA graphs and pinned memory."""

import gc

import pytest

torch = pytest.importorskip("torch")

from torch.testing import assert_close  # noqa: E402
from torch.utils.data import DataLoader  # noqa: E402

from chainlat.torch import ChainLoss, EgsDataset, pack_supervision  # noqa: E402

ABOUT_HALF_A_SECOND = 10**9  # In GPU cycles.


@pytest.fixture
def criterion(sample, cuda):
    return ChainLoss(sample / "den.fst", l2_regularize=1e-3).to(cuda)


def step(criterion, outputs, supervision, lengths=None):
    outputs = outputs.detach().requires_grad_()
    xent = outputs.log_softmax(2)
    loss, details = criterion(outputs, supervision, lengths, xent, return_details=True)
    return loss.detach(), details.objective, details.failed, *torch.autograd.grad(loss, outputs)


@pytest.mark.parametrize("inputs_on_device", [True, False])
def test_never_waits_for_the_device(scored, criterion, cuda, inputs_on_device):
    outputs = torch.from_numpy(scored.outputs).to(cuda)
    supervision, lengths = pack_supervision(scored.examples), torch.tensor(scored.lengths)
    if inputs_on_device:
        supervision, lengths = supervision.to(cuda), lengths.to(cuda)
    expected = step(criterion, outputs, supervision, lengths)
    step(criterion, outputs, supervision, lengths)  # Leaves torch's allocators a spare set.
    torch.cuda.synchronize()

    asleep = torch.cuda.Event()
    torch.cuda._sleep(ABOUT_HALF_A_SECOND)
    asleep.record()
    torch.cuda.set_sync_debug_mode("error")
    try:
        got = step(criterion, outputs, supervision, lengths)
    finally:
        torch.cuda.set_sync_debug_mode("default")
    assert not asleep.query()
    assert_close(got, expected, rtol=0, atol=0)


def test_runs_on_the_current_stream(scored, criterion, cuda):
    outputs = torch.from_numpy(scored.outputs).to(cuda)
    supervision = pack_supervision(scored.examples).to(cuda)
    expected = step(criterion, outputs, supervision)
    late = torch.zeros_like(outputs)
    side = torch.cuda.Stream()
    torch.cuda.synchronize()
    with torch.cuda.stream(side):
        step(criterion, late, supervision)  # Allocating later might wait, and so hide a race.
        torch.cuda._sleep(ABOUT_HALF_A_SECOND)
        late.copy_(outputs)  # Work on any other stream would see the zeros.
        got = step(criterion, late, supervision)
    side.synchronize()
    assert_close(got, expected, rtol=0, atol=0)


def test_takes_its_memory_from_torch(scored, criterion, cuda):
    outputs = torch.from_numpy(scored.outputs).to(cuda)
    supervision = pack_supervision(scored.examples).to(cuda)
    gc.collect()
    torch.cuda.reset_peak_memory_stats()
    before = torch.cuda.memory_allocated()
    criterion(outputs.requires_grad_(), supervision)
    assert torch.cuda.max_memory_allocated() > before + scored.outputs.nbytes
    assert torch.cuda.memory_allocated() == before


def test_a_cuda_graph_replays_on_other_minibatches(scored, criterion, cuda):
    minibatches = [
        (
            torch.from_numpy(scored.outputs[first : first + 8]).to(cuda),
            pack_supervision(scored.examples[first : first + 8]),
        )
        for first in range(0, 32, 8)
    ]
    outputs = minibatches[0][0].clone()
    supervision = minibatches[0][1].to(cuda).with_headroom(2)
    side = torch.cuda.Stream()
    side.wait_stream(torch.cuda.current_stream())
    with torch.cuda.stream(side):
        step(criterion, outputs, supervision)
    torch.cuda.current_stream().wait_stream(side)
    graph = torch.cuda.CUDAGraph()
    with torch.cuda.graph(graph):
        captured = step(criterion, outputs, supervision)

    losses = set()
    for other_outputs, other_supervision in reversed(minibatches):
        outputs.copy_(other_outputs)
        supervision.copy_(other_supervision)
        graph.replay()
        assert_close(captured, step(criterion, other_outputs, other_supervision))
        assert not captured[2].any()
        losses.add(captured[0].item())
    assert len(losses) == len(minibatches)


def test_a_cuda_graph_refuses_supervision_on_the_host(scored, criterion, cuda):
    outputs = torch.from_numpy(scored.outputs).to(cuda)
    supervision = pack_supervision(scored.examples)
    with pytest.raises(RuntimeError, match="CUDA graph"), torch.cuda.graph(torch.cuda.CUDAGraph()):
        criterion(outputs * 2, supervision)


def test_pinned_minibatches_from_workers(sample, criterion, cuda):
    dataset = EgsDataset(sample / "egs.ark", 8)
    dataset.set_epoch(0)  # Or the second pass would be the next epoch.
    loader = DataLoader(dataset, batch_size=None, num_workers=2, pin_memory=True)
    for pinned, plain in zip(loader, dataset, strict=True):
        assert pinned.features.is_pinned()
        assert pinned.supervision.data.is_pinned()
        moved = pinned.to(cuda, non_blocking=True)
        assert torch.equal(moved.features.cpu(), plain.features)
        outputs = torch.randn(len(plain.keys), plain.supervision.num_frames, 72)
        on_gpu = criterion(outputs.to(cuda), moved.supervision)
        assert_close(on_gpu.cpu(), criterion(outputs, plain.supervision), rtol=1e-4, atol=1e-5)


@pytest.mark.parametrize("plan", ["team", "dense", "block", "refused"])
def test_is_right_beside_a_long_kernel_on_another_stream(scored, sample, cuda, monkeypatch, plan):
    """As with NCCL's kernels. `pytest -s` shows whether the loss waited for the other kernel."""
    monkeypatch.setenv("CHAINLAT_CUDA_PLAN", plan)
    criterion = ChainLoss(sample / "den.fst").to(cuda)
    outputs = torch.from_numpy(scored.outputs).to(cuda)
    supervision = pack_supervision(scored.examples).to(cuda)
    ours, other = torch.cuda.Stream(), torch.cuda.Stream()
    torch.cuda.synchronize()
    with torch.cuda.stream(ours):
        expected = step(criterion, outputs, supervision)
        step(criterion, outputs, supervision)  # Leaves torch's allocators a spare set.
    torch.cuda.synchronize()

    with torch.cuda.stream(other):
        torch.cuda._sleep(ABOUT_HALF_A_SECOND)
    with torch.cuda.stream(ours):
        got = step(criterion, outputs, supervision)
    ours.synchronize()
    waited = other.query()
    print(f"{plan}: the loss {'waited for' if waited else 'ran beside'} the other kernel")
    assert_close(got, expected, rtol=0, atol=0)
    assert not waited or plan in ("team", "dense")
