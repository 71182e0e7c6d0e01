"""The loss of transcripts, in PyTorch."""

import functools

import pytest

import chainlat

torch = pytest.importorskip("torch")
chainlat_torch = pytest.importorskip("chainlat.torch")

TEXTS = ["hello there", "all the hall", ""]
LENGTHS = [20, 17, 4]


def outputs_for(units):
    generator = torch.Generator().manual_seed(0)
    return torch.randn(3, 20, units.num_outputs, generator=generator, requires_grad=True)


def test_with_no_lm_it_is_torchs_ctc():
    units = chainlat.Units.from_transcripts(TEXTS, topology="ctc", lm_order=0)
    outputs = outputs_for(units)
    ours = chainlat_torch.TranscriptLoss(units, reduction="sum")(outputs, TEXTS, LENGTHS)
    labels = [units.names.index(letter.replace(" ", "<space>")) for letter in "".join(TEXTS)]
    log_probs = outputs.double().log_softmax(2).transpose(0, 1)
    sizes = [len(text) for text in TEXTS]
    theirs = torch.nn.functional.ctc_loss(
        log_probs, torch.tensor(labels), LENGTHS, sizes, reduction="sum"
    )
    assert ours.item() == pytest.approx(theirs.item(), rel=1e-6)
    gradients = [torch.autograd.grad(loss, outputs)[0] for loss in (ours, theirs)]
    torch.testing.assert_close(*gradients, atol=1e-5, rtol=0)


@pytest.mark.parametrize("topology", ["biphone", "monophone", "ctc"])
def test_the_loss_falls_to_zero_and_no_further(topology):
    units = chainlat.Units.from_transcripts(TEXTS, topology=topology)
    criterion, outputs = chainlat_torch.TranscriptLoss(units, reduction="none"), outputs_for(units)
    optimizer = torch.optim.Adam([outputs], lr=1.0)
    for _ in range(60):
        optimizer.zero_grad()
        (losses := criterion(outputs, TEXTS, torch.tensor(LENGTHS))).sum().backward()
        optimizer.step()
        assert losses.min() > -1e-4
    assert losses.max() < 0.05


@pytest.mark.parametrize("start", ["fork", "spawn"])
@pytest.mark.slow
def test_workers_can_compile(start):
    units = chainlat.Units.from_transcripts(TEXTS)
    collate = functools.partial(chainlat_torch.pack_transcripts, units, lengths=LENGTHS)
    (packed,) = torch.utils.data.DataLoader(
        TEXTS, 3, collate_fn=collate, num_workers=1, multiprocessing_context=start
    )
    criterion, outputs = chainlat_torch.TranscriptLoss(units), outputs_for(units)
    assert criterion(outputs, packed) == criterion(outputs, TEXTS, LENGTHS)


def test_lengths_may_stay_on_the_gpu(cuda):
    units = chainlat.Units.from_transcripts(TEXTS)
    criterion, outputs = chainlat_torch.TranscriptLoss(units), outputs_for(units)
    found = criterion(outputs.to(cuda), TEXTS, torch.tensor(LENGTHS, device=cuda))
    assert found.item() == pytest.approx(criterion(outputs, TEXTS, LENGTHS).item(), rel=1e-5)
