"""Two ranks under torchrun, against one process. This file is also the script that they run."""

import sys
from pathlib import Path

import pytest

torch = pytest.importorskip("torch")

from chainlat.torch import ChainLoss, EgsDataset  # noqa: E402


def gradients_of_an_epoch(sample, batch_size, wrap):
    torch.manual_seed(0)
    model = torch.nn.Conv1d(40, 72, 5, stride=3)
    wrapped, criterion = wrap(model), ChainLoss(sample / "den.fst")
    steps = []
    # Two copies hold an even number of examples of each length, so that none is left out.
    for batch in EgsDataset([sample / "egs.ark"] * 2, batch_size, context=(2, 2)):
        model.zero_grad()
        outputs = wrapped(batch.features.transpose(1, 2)).transpose(1, 2)
        criterion(outputs, batch.supervision).backward()
        steps.append((batch.keys, model.weight.grad.clone()))
    return steps


def test_two_ranks_give_the_gradients_of_one_process(torchrun, sample, tmp_path):
    torchrun(__file__, sample, tmp_path)
    ranks = [torch.load(tmp_path / f"{rank}.pt", weights_only=True) for rank in range(2)]
    alone = gradients_of_an_epoch(sample, 10, lambda model: model)
    assert len(alone) == 8
    for (keys, gradient), first, second in zip(alone, *ranks, strict=True):
        assert first[0] + second[0] == keys
        assert gradient.norm() > 0.1
        torch.testing.assert_close(first[1], gradient, rtol=1e-4, atol=1e-6)
        assert torch.equal(first[1], second[1])


if __name__ == "__main__":
    torch.distributed.init_process_group("gloo")
    result = gradients_of_an_epoch(Path(sys.argv[1]), 5, torch.nn.parallel.DistributedDataParallel)
    torch.save(result, Path(sys.argv[2]) / f"{torch.distributed.get_rank()}.pt")
    torch.distributed.destroy_process_group()
