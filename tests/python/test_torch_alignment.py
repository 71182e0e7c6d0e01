"""The stand-ins for torchaudio's forced_align and merge_tokens, on the CPU and on CUDA."""

import itertools

import pytest

import chainlat

torch = pytest.importorskip("torch")

from chainlat.torch import forced_align, merge_tokens  # noqa: E402


@pytest.fixture(params=["cpu", "cuda"])
def device(request):
    return request.getfixturevalue("cuda") if request.param == "cuda" else torch.device("cpu")


def random_batch(device, sequences=5, frames=60, width=12, columns=7):
    generator = torch.Generator().manual_seed(0)
    log_probs = torch.randn(sequences, frames, columns, generator=generator).log_softmax(2)
    targets = torch.randint(1, columns, (sequences, width), generator=generator)
    input_lengths = torch.randint(2 * width, frames + 1, (sequences,), generator=generator)
    target_lengths = torch.randint(1, width + 1, (sequences,), generator=generator)
    return log_probs.to(device), targets.to(device), input_lengths, target_lengths


def test_the_path_is_the_best_of_all(device):
    log_probs = random_batch(device, sequences=1, frames=7, width=3, columns=3)[0].cpu()
    spelled = [
        path
        for path in itertools.product(range(3), repeat=7)
        if [label for label, _ in itertools.groupby(path) if label != 2] == [1, 1, 0]
    ]
    best = max(spelled, key=lambda path: log_probs[0, range(7), path].sum())
    labels, scores = forced_align(log_probs.to(device), torch.tensor([[1, 1, 0]]), blank=2)
    assert labels.device == scores.device == device
    assert tuple(labels[0].tolist()) == best
    assert torch.equal(scores.cpu()[0], log_probs[0, range(7), best])


def test_a_batch_gives_what_each_sequence_does_alone(device):
    log_probs, targets, input_lengths, target_lengths = random_batch(device)
    time_major = log_probs.transpose(0, 1).contiguous().transpose(0, 1).requires_grad_()
    labels, scores = forced_align(time_major, targets, input_lengths, target_lengths)
    for i, (frames, length) in enumerate(zip(input_lengths, target_lengths, strict=True)):
        alone = forced_align(log_probs[None, i, :frames].cpu(), targets[None, i, :length].cpu())
        assert torch.equal(labels[i, :frames].cpu(), alone[0][0])
        assert torch.equal(scores[i, :frames].cpu(), alone[1][0])
        assert not labels[i, frames:].any()
        assert not scores[i, frames:].any()


@pytest.mark.parametrize("dtype", [torch.float16, torch.bfloat16, torch.float64])
def test_results_keep_the_types_of_the_arguments(device, dtype):
    log_probs, targets, *_ = random_batch(device)
    labels, scores = forced_align(log_probs.to(dtype), targets.int())
    assert (labels.dtype, scores.dtype) == (torch.int32, dtype)
    assert torch.equal(labels.long(), forced_align(log_probs.to(dtype).float(), targets)[0])


def test_a_failure_names_its_sequence_or_is_marked(device):
    log_probs, targets, *_ = random_batch(device)
    good = forced_align(log_probs, targets)[0]
    targets[1] = 3
    lengths = torch.tensor([60, 22, 60, 60, 60])
    with pytest.raises(RuntimeError, match=r"sequence 1: its 12 targets need 23 frames, .* 22"):
        forced_align(log_probs, targets, lengths)
    for wrong, message in [(0, "0 is the blank"), (2**32 + 1, "4294967297 is not one of the 7")]:
        targets[2, 5] = wrong
        with pytest.raises(ValueError, match=f"sequence 2: the target {message}"):
            forced_align(log_probs, targets)
    log_probs[3, 9] = torch.nan
    labels, scores = forced_align(log_probs, targets, lengths, check=False)
    assert (labels[1:4] == -1).all()
    assert scores[1:4].isneginf().all()
    assert torch.equal(labels[[0, 4]], good[[0, 4]])


def test_nothing_to_align(device):
    log_probs, targets, *_ = random_batch(device)
    assert not forced_align(log_probs, targets[:, :0])[0].any()
    assert forced_align(log_probs[:, :0], targets[:, :0])[0].shape == (5, 0)
    assert forced_align(log_probs[:0], targets[:0])[0].shape == (0, 60)


def test_a_cuda_graph_can_capture_it(cuda):
    log_probs, targets, *_ = random_batch(cuda)
    expected = forced_align(log_probs.flip(1), targets)[0]
    with torch.cuda.graph(graph := torch.cuda.CUDAGraph()):
        labels, _ = forced_align(log_probs, targets, check=False)
    log_probs.copy_(log_probs.flip(1))
    graph.replay()
    assert torch.equal(labels, expected)


def test_merge_tokens():
    spans = merge_tokens(torch.tensor([0, 2, 2, 0, 2, 1]), torch.tensor([9.0, 1, 2, 9, 3, 4]))
    found = [(span.token, span.start, len(span), span.score) for span in spans]
    assert found == [(2, 1, 2, 1.5), (2, 4, 1, 3), (1, 5, 1, 4)]


@pytest.mark.parametrize("condition", ["clean", "noisy"])
def test_real_speech_gets_torchaudios_paths(shared, device, condition):
    theirs = pytest.importorskip("torchaudio").functional.forced_align
    aligner = chainlat.Aligner(shared / "lvcsr" / "tokens.txt", 0.02)
    names = aligner.units.names
    lines = (shared / "lvcsr" / "text").read_text().splitlines()
    texts = dict(line.split(maxsplit=1) for line in lines)
    for key, outputs in chainlat.read_table(f"ark:{shared}/lvcsr/{condition}.ark", chainlat.MATRIX):
        labels = torch.tensor(aligner.align(outputs, texts[key]).labels)
        targets = labels.unique_consecutive()
        targets, log_probs = targets[None, targets != 0], torch.tensor(outputs)[None]
        spelled = "".join(names[target] for target in targets[0])
        assert spelled.strip("|") == texts[key].replace(" ", "|")
        expected = theirs(log_probs, targets)
        assert torch.equal(labels, expected[0][0])
        for ours, other in zip(forced_align(log_probs.to(device), targets), expected, strict=True):
            assert torch.equal(ours.cpu(), other)
