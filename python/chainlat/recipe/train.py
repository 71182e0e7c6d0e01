"""Train a model on DATA, and keep it in EXP. Run it again to resume."""

import argparse
import datetime
import logging
import math
import os
import time
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import numpy as np
import torch
import torch.distributed as dist
from matplotlib.figure import Figure
from torch.nn.parallel import DistributedDataParallel
from torch.utils.data import DataLoader
from tqdm import tqdm

from ..torch import TranscriptLoss
from . import corpus, experiment
from .audio import DataError
from .model import Network
from .prepare import prepare

log = logging.getLogger(__name__)

LEARNING_RATE, WARM_UP, WEIGHT_DECAY, L2_REGULARIZE = 5e-3, 0.1, 0.3, 1e-3
CHECKPOINT_SECONDS, PLOT_SECONDS = 300, 30
TOPOLOGIES = ["biphone", "monophone", "ctc-mmi", "ctc"]
BAR = "{percentage:3.0f}%|{bar}| epoch {n:.1f}/{total} [{elapsed}<{remaining}{postfix}]"


def add_arguments(parser: argparse.ArgumentParser) -> None:
    add = parser.add_argument
    add("--lexicon", type=Path, metavar="FILE", help="with none, the units are letters")
    add("--epochs", type=int, default=50, metavar="N", help="passes over the data (%(default)s)")
    add("--seed", type=int, default=0, metavar="N")
    add("--batch-size", type=int, default=16, metavar="N", help="on each process (%(default)s)")
    add("--topology", choices=TOPOLOGIES, help="by default biphone, if there is data enough")
    add("--unspaced", action=argparse.BooleanOptionalAction, help="each letter is a word")
    add("--device", help="by default a GPU if there is one")
    add("data", type=Path, metavar="DATA", help="a folder with wav.scp, text and perhaps segments")
    add("exp", type=Path, metavar="EXP")


def learning_rate(share: float) -> float:
    """For the share of training that is done."""
    return LEARNING_RATE * min(share / WARM_UP, (1 - share) / (1 - WARM_UP))


def plot(history: list[tuple[float, float]], path: Path) -> None:
    figure = Figure(layout="constrained")
    axes = figure.add_subplot(xlabel="Epoch", ylabel="Loss a frame", yscale="log")
    axes.plot(range(1, len(history) + 1), history, ".-", label=["Training", "Validation"])
    axes.legend()
    figure.savefig(path)


class Trainer:
    def __init__(self, args: argparse.Namespace, device: torch.device) -> None:
        self.args, self.exp, self.device, self.data = args, args.exp, device, prepare(args)
        self.rank = dist.get_rank() if dist.is_initialized() else 0
        self.ranks = dist.get_world_size() if dist.is_initialized() else 1
        torch.manual_seed(args.seed)
        self.network = Network(self.data.units.num_outputs).to(device)
        self.criterion = TranscriptLoss(self.data.units, l2_regularize=L2_REGULARIZE).to(device)
        self.optimizer = torch.optim.AdamW(
            self.network.parameters(), betas=(0.9, 0.98), weight_decay=WEIGHT_DECAY, fused=True
        )
        self.position = 0  # The minibatches of the present epoch that are done.
        self.history: list[tuple[float, float]] = []  # Each epoch's training and validation loss.
        if (self.exp / "checkpoint.pt").exists():
            saved = experiment.load(self.exp / "checkpoint.pt")
            self.network.load_state_dict(saved["network"])
            self.optimizer.load_state_dict(saved["optimizer"])
            self.position, self.history = saved["position"], saved["history"]
            log.info("resuming after %d epochs and %d steps", len(self.history), self.position)
        self.shared = DistributedDataParallel(self.network) if self.ranks > 1 else self.network
        self.save_checkpoint()

    def save(self, name: str, **contents: Any) -> None:
        if self.rank == 0:
            experiment.save(self.exp / name, network=self.network.state_dict(), **contents)

    def save_checkpoint(self) -> None:
        progress = {"run": self.data.run, "position": self.position, "history": self.history}
        self.save("checkpoint.pt", optimizer=self.optimizer.state_dict(), **progress)
        self.saved_at = time.monotonic()

    def minibatches(self, batches: list[Any]) -> Iterator[corpus.Minibatch]:
        """A GPU needs workers to keep it fed; on a CPU they would take the network's cores."""
        cores = len(os.sched_getaffinity(0)) // self.ranks
        workers = min(cores, 4) if self.device.type == "cuda" and len(batches) > 200 else 0
        dataset = corpus.Minibatches(batches, self.exp, self.data.rate, self.data.units)
        for batch in DataLoader(dataset, None, num_workers=workers, generator=torch.Generator()):
            yield corpus.Minibatch(*(part.to(self.device, non_blocking=True) for part in batch))

    def loss(self, network: torch.nn.Module, batch: corpus.Minibatch) -> torch.Tensor:
        outputs = network(batch.features, batch.lengths)
        loss: torch.Tensor = self.criterion(outputs, batch.supervision, batch.lengths)
        return loss

    def train_epoch(self, epoch: int, bar: "tqdm[Any]") -> float:
        rng = np.random.default_rng([self.args.seed, epoch])
        batches = list(corpus.make_batches(self.data.training, self.args.batch_size, rng))
        # Some batches come twice, if that is what gives every process as many.
        count = math.ceil(len(batches) / self.ranks) * self.ranks
        order = np.resize(rng.permutation(len(batches)), count)
        places = range(self.position // self.ranks * self.ranks + self.rank, count, self.ranks)
        mine = [(batches[order[place]], (self.args.seed, epoch, place)) for place in places]
        total = torch.zeros((), device=self.device)
        self.network.train()
        for (_, seed), batch in zip(mine, self.minibatches(mine), strict=True):
            self.position = seed[2] - self.rank + self.ranks
            done = epoch + (self.position - self.ranks / 2) / count
            self.optimizer.param_groups[0]["lr"] = learning_rate(done / self.args.epochs)
            torch.manual_seed(np.random.SeedSequence(seed).generate_state(1)[0])
            loss = self.loss(self.shared, batch)
            self.optimizer.zero_grad()
            loss.backward()  # type: ignore[no-untyped-call]
            torch.nn.utils.clip_grad_norm_(self.network.parameters(), 1.0)
            self.optimizer.step()
            total += loss.detach()
            bar.update(epoch + self.position / count - bar.n)
            if time.monotonic() > self.saved_at + CHECKPOINT_SECONDS and self.position < count:
                self.save_checkpoint()
        self.position = 0
        return total.item() / max(len(places), 1)

    @torch.no_grad()
    def validate(self) -> float:
        rng = np.random.default_rng(0)
        batches = corpus.make_batches(self.data.validation, self.args.batch_size, rng)
        total = frames = 0.0
        self.network.eval()
        for batch in self.minibatches([(examples, None) for examples in batches]):
            total += (self.loss(self.network, batch) * batch.lengths.sum()).item()
            frames += batch.lengths.sum().item()
        return total / frames

    def train(self) -> None:
        data, epochs = self.data, self.args.epochs
        size = sum(parameter.numel() for parameter in self.network.parameters())
        log.info("%d utterances at %d Hz; %s", len(data.training), data.rate, data.units)
        log.info("%d parameters, on %s", size, self.device)
        first, plot_at = len(self.history), 0.0
        bar = tqdm(
            total=epochs, initial=first, bar_format=BAR, disable=self.rank > 0, mininterval=1
        )
        for epoch in range(first, epochs):
            training, validation = self.train_epoch(epoch, bar), self.validate()
            bar.set_postfix(training=f"{training:.4f}", validation=f"{validation:.4f}")
            if all(validation < earlier for _, earlier in self.history):
                self.save("model.pt", rate=data.rate, unspaced=data.unspaced)
            self.history.append((training, validation))
            self.save_checkpoint()
            if self.rank == 0 and (time.monotonic() > plot_at or epoch + 1 == epochs):
                plot(self.history, self.exp / "loss.png")
                plot_at = time.monotonic() + PLOT_SECONDS
        bar.close()
        loss, best = min((losses[1], epoch) for epoch, losses in enumerate(self.history, 1))
        log.info(
            "%s has the model of epoch %d, whose validation loss is %.4f", self.exp, best, loss
        )


def run(args: argparse.Namespace) -> None:
    if args.epochs < 1 or args.batch_size < 1 or args.seed < 0:
        raise DataError("--epochs and --batch-size must be positive, and --seed not negative")
    device = experiment.choose_device(args.device)
    if "WORLD_SIZE" in os.environ:  # Under torchrun.
        if device.type == "cuda":
            torch.cuda.set_device(device := torch.device("cuda", int(os.environ["LOCAL_RANK"])))
        patience = datetime.timedelta(days=1)  # The first process may prepare for hours.
        dist.init_process_group("nccl" if device.type == "cuda" else "gloo", timeout=patience)
        if dist.get_rank() > 0:
            logging.disable(logging.WARNING)
    Trainer(args, device).train()
    if dist.is_initialized():
        dist.destroy_process_group()
