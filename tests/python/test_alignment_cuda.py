"""Aligner.align_batch on CUDA tensors, against itself on the CPU."""

import csv
import math
import warnings

import numpy as np
import pytest

import chainlat
from support.emulator import rerun_emulated
from support.spoken import TOKENS, speak

torch = pytest.importorskip("torch")

SAID = ["GO ON", "IN TEN WE MOVED", "A", "HELLO THERE"]
TEXTS = ["Go on!", "In 10, we moved", "a", "hollow there"]
LENGTHS = [len(speak(text)) for text in SAID]


def test_these_pass_in_the_emulator(build):
    rerun_emulated(__file__, build)


@pytest.fixture
def on_cpu(monkeypatch):
    """The transcripts that have been searched on the CPU."""
    texts, align = [], chainlat.Aligner._align

    def spy(self, outputs, text):
        texts.append(text.decode())
        return align(self, outputs, text)

    monkeypatch.setattr(chainlat.Aligner, "_align", spy)
    return texts


@pytest.fixture
def aligner():
    return chainlat.Aligner(TOKENS, 0.02)


def padded(matrices, device):
    tensors = [torch.tensor(matrix) for matrix in matrices]
    return torch.nn.utils.rnn.pad_sequence(tensors, True, math.nan).to(device)


@pytest.fixture
def batch(gpu):
    return padded(map(speak, SAID), gpu)


def on_host(tensor):
    return tensor.detach().float().cpu().numpy()


def contents(results):
    return [
        each and (each.words, each.labels.tolist(), each.score, each.misfit) for each in results
    ]


@pytest.mark.parametrize("dtype", ["float32", "bfloat16", "float16", "float64"])
def test_a_padded_batch_gives_the_cpus_results(aligner, batch, on_cpu, dtype):
    outputs = batch.to(getattr(torch, dtype)).requires_grad_()
    results = aligner.align_batch(outputs, TEXTS, torch.tensor(LENGTHS, device=batch.device))
    assert on_cpu == []
    assert results[0].format(key="k") == "k 1 0.10 0.06 Go 1.000\nk 1 0.22 0.06 on! 1.000\n"
    assert contents(results) == contents(aligner.align_batch(on_host(outputs), TEXTS, LENGTHS))


def test_any_layout_and_any_batch(aligner, batch, on_cpu):
    wanted = contents(aligner.align_batch(batch, TEXTS, LENGTHS))
    frames_first = batch.transpose(0, 1).contiguous().transpose(0, 1)
    columns_first = batch.transpose(1, 2).contiguous().transpose(1, 2)
    for outputs in (frames_first, columns_first):
        assert contents(aligner.align_batch(outputs, TEXTS, LENGTHS)) == wanted
    assert contents(aligner.align_batch(batch[3:, : LENGTHS[3]], TEXTS[3:])) == wanted[3:]
    assert aligner.align_batch(batch[:0], []) == on_cpu == []


@pytest.mark.parametrize("topology", ["monophone", "biphone"])
def test_chain_models(gpu, on_cpu, topology, tmp_path):
    (tmp_path / "lexicon").write_text("<sil> SIL\nTHE DH AH\nTHE DH IY\nEND EH N D\nYES Y EH S\n")
    units = chainlat.Units.from_transcripts(
        ["THE END", "YES"], lexicon=tmp_path / "lexicon", topology=topology
    )
    aligner, texts = chainlat.Aligner(units, 0.03), ["The end, yes", "the 2nd end", ""]
    generator = torch.Generator().manual_seed(0)
    outputs = torch.randn(3, 40, units.num_outputs, generator=generator).to(gpu, torch.bfloat16)
    results = aligner.align_batch(outputs, texts)
    assert on_cpu == []
    assert contents(results) == contents(aligner.align_batch(on_host(outputs), texts))


@pytest.mark.parametrize("offset", [0, 7])
def test_real_speech_in_bfloat16(gpu, on_cpu, shared, offset):
    """An offset makes the outputs logits. Half of the transcripts are another utterance's."""
    aligner = chainlat.Aligner(shared / "lvcsr" / "tokens.txt", 0.02)
    lines = dict(
        line.split(maxsplit=1) for line in (shared / "lvcsr" / "text").read_text().splitlines()
    )
    table = chainlat.read_table(f"ark:{shared}/lvcsr/noisy.ark", chainlat.MATRIX)
    keys, matrices = zip(*sorted(table, key=lambda entry: len(entry[1]))[:8], strict=True)
    texts = [lines[keys[index - index % 2]] for index in range(8)]
    outputs, lengths = (padded(matrices, gpu) + offset).bfloat16(), [*map(len, matrices)]
    results = aligner.align_batch(outputs, texts, lengths)
    assert on_cpu == []
    twins = aligner.align_batch(on_host(outputs), texts, lengths)
    for result, twin in zip(results, twins, strict=True):
        np.testing.assert_array_equal(result.labels, twin.labels)
        assert result.misfit == twin.misfit
        assert result.confidence == pytest.approx(twin.confidence, abs=1e-5)
        assert result.score == pytest.approx(twin.score, abs=1e-3)


def align_with_warnings(aligner, *arguments):
    with warnings.catch_warnings(record=True) as caught:
        warnings.simplefilter("always")
        results = aligner.align_batch(*arguments, num_threads=2)
    return contents(results), [str(warning.message) for warning in caught]


def test_a_sequence_fails_alone_with_the_cpus_message(aligner, batch, on_cpu):
    batch[0, 2, 3] = math.nan
    texts = [*TEXTS[:2], "far too many words for it", TEXTS[3]]
    results, messages = align_with_warnings(aligner, batch, texts, LENGTHS)
    assert sorted(on_cpu) == [texts[0], texts[2]]
    assert [result is None for result in results] == [True, False, True, False]
    assert messages[0] == "sequence 0 failed: the outputs have NaN at frame 2, column 3"
    assert "sequence 2 failed: its 6 words need at least" in messages[1]
    assert (results, messages) == align_with_warnings(aligner, on_host(batch), texts, LENGTHS)


def test_bad_arguments(aligner, batch):
    _, messages = align_with_warnings(aligner, batch[..., :3], TEXTS, LENGTHS)
    assert ["the outputs have 3 columns" in message for message in messages] == [True] * 4
    with pytest.raises(ValueError, match="lengths must be from 0"):
        aligner.align_batch(batch, TEXTS, [1, 99, 1, 1])
    with pytest.raises(ValueError, match="4 sequences, 1 transcripts"):
        aligner.align_batch(batch, TEXTS[:1])
    with pytest.raises(ValueError, match="must have 3 dimension"):
        aligner.align_batch(batch[0], TEXTS)


def test_gaps_and_probabilities_are_searched_on_the_cpu(aligner, batch, on_cpu):
    batch[1] = batch[1].exp()
    results = aligner.align_batch(batch, TEXTS, LENGTHS)
    assert on_cpu == [TEXTS[1]]
    assert contents(results) == contents(aligner.align_batch(on_host(batch), TEXTS, LENGTHS))
    lenient = chainlat.Aligner(TOKENS, 0.02, allow_mismatch=True)
    assert lenient.align_batch(batch[3:], ["hello"], LENGTHS[3:])[0].extra


def test_without_kernels_the_cpu_does_it(aligner, batch, on_cpu, monkeypatch, caplog):
    monkeypatch.setenv("CHAINLAT_KERNELS", "sm_10")
    for _ in range(2):
        assert all(aligner.align_batch(batch, TEXTS, LENGTHS))
    assert on_cpu == 2 * TEXTS
    assert caplog.text.count("aligning on the CPU") == 1


def test_the_memory_profile_has_the_trellises(aligner, batch, tmp_path):
    with chainlat.profile.memory(tmp_path / "memory.csv"):
        aligner.align_batch(batch, TEXTS, LENGTHS)
    with (tmp_path / "memory.csv").open() as lines:
        assert "trellises" in {cell.rpartition(":")[2] for row in csv.reader(lines) for cell in row}
