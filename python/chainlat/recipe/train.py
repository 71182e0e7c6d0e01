"""Train a model on DATA, and keep it in EXP. Run it again to resume."""

import argparse
import datetime
import functools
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

from .. import Units, estimate_lm
from ..torch import TranscriptLoss
from . import corpus, experiment
from .audio import DataError
from .model import Network

log = logging.getLogger(__name__)

LEARNING_RATE, WEIGHT_DECAY, WARM_UP = 5e-3, 0.3, 0.1
L2_REGULARIZE = 1e-3
MAX_BIPHONE_UNITS = 50  # The outputs grow with their square.
SMALL_VOCABULARY = 30
CHECKPOINT_SECONDS = 300


def add_arguments(parser: argparse.ArgumentParser) -> None:
    add = parser.add_argument
    add(
        "--lexicon",
        type=Path,
        metavar="FILE",
        help="pronunciations; with none, the units are letters",
    )
    add("--epochs", type=int, default=50, metavar="N", help="passes over the data (%(default)s)")
    add("--seed", type=int, default=0, metavar="N")
    add(
        "--batch-size",
        type=int,
        default=16,
        metavar="N",
        help="utterances a step, on each process (%(default)s)",
    )
    add(
        "--topology",
        choices=["biphone", "monophone", "ctc-mmi", "ctc"],
        help="by default biphone, or monophone if the data is too little for so many units",
    )
    add(
        "--unspaced",
        action=argparse.BooleanOptionalAction,
        help="whether the text is written without spaces; by default as it looks",
    )
    add("--device", help="by default a GPU if there is one")
    add("data", type=Path, metavar="DATA", help="a folder with wav.scp, text and perhaps segments")
    add("exp", type=Path, metavar="EXP")


def make_units(texts: list[str], args: argparse.Namespace, unspaced: bool) -> Units:
    # The network learns whatever the denominator's LM does not explain, and decoding counts that
    # twice. With few words a 4-gram explains it all; with more, the second count tends to help.
    vocabulary = {word for text in texts for word in text.split()}
    order = 4 if len(vocabulary) <= SMALL_VOCABULARY and not unspaced else 2
    make = functools.partial(Units.from_transcripts, texts, lexicon=args.lexicon, lm_order=order)
    if args.topology == "ctc":
        return make(topology="ctc", lm_order=0)
    if args.topology is not None:
        return make(topology=args.topology.removesuffix("-mmi"))
    # From a flat start, biphones that are each seen a few times never find their places.
    units = make(topology="monophone")
    spoken = sum(map(units.least_frames, texts[:10000]))
    if unspaced or len(units.names) > min(MAX_BIPHONE_UNITS, math.sqrt(spoken / 10)):
        return units
    return make(topology="biphone")


def check_same_run(exp: Path, run: dict[str, Any]) -> None:
    if not (exp / "checkpoint.pt").exists():
        return
    earlier = experiment.load(exp / "checkpoint.pt")["run"]
    if changed := [name for name in run if run[name] != earlier[name]]:
        raise DataError(
            f"{exp} holds a run with another {' and '.join(changed)}: repeat its command to resume it, or choose a new folder"
        )


class Trainer:
    def __init__(self, args: argparse.Namespace, device: torch.device) -> None:
        self.args, self.exp, self.device = args, args.exp, device
        self.rank, self.ranks = (
            (dist.get_rank(), dist.get_world_size()) if dist.is_initialized() else (0, 1)
        )
        self.prepare()
        torch.manual_seed(args.seed)
        self.network = Network(self.units.num_outputs).to(device)
        self.criterion = TranscriptLoss(self.units, l2_regularize=L2_REGULARIZE).to(device)
        self.optimizer = torch.optim.AdamW(
            self.network.parameters(), betas=(0.9, 0.98), weight_decay=WEIGHT_DECAY, fused=True
        )
        # The batches that are done in the present epoch, and the losses of each finished one.
        self.position, self.history = 0, []
        if (self.exp / "checkpoint.pt").exists():
            saved = experiment.load(self.exp / "checkpoint.pt")
            self.network.load_state_dict(saved["network"])
            self.optimizer.load_state_dict(saved["optimizer"])
            self.position, self.history = saved["position"], saved["history"]
            log.info(
                "resuming after %d epochs and %d minibatches", len(self.history), self.position
            )
        self.shared = DistributedDataParallel(self.network) if self.ranks > 1 else self.network

    def prepare(self) -> None:
        args = self.args
        utterances, texts = corpus.read_transcribed(args.data)
        self.unspaced = corpus.is_unspaced(texts) if args.unspaced is None else args.unspaced
        if self.unspaced:
            log.info("the text has no spaces, so each letter is taken for a word")
            texts = [" ".join("".join(text.split())) for text in texts]
        self.run = {name: getattr(args, name) for name in ("seed", "batch_size", "topology")}
        self.run["text"] = corpus.fingerprint(texts)
        self.run["lexicon"] = args.lexicon and corpus.fingerprint([args.lexicon.read_bytes()])
        check_same_run(self.exp, self.run)
        if self.rank == 0:
            if not (self.exp / "checkpoint.pt").exists():
                (self.exp / "model.pt").unlink(missing_ok=True)
                make_units(texts, args, self.unspaced).save(self.exp / "units")
                estimate_lm(texts, self.exp / "lm.arpa", order=5 if self.unspaced else 3)
            corpus.extract_features(utterances, self.exp)
        if self.ranks > 1:
            dist.barrier()
        self.units = Units.load(self.exp / "units")
        self.rate = experiment.load(self.exp / "features.pt")["rate"]
        examples = corpus.read_examples(self.exp, [u.key for u in utterances], texts, self.units)
        examples = [examples[i] for i in np.random.default_rng(0).permutation(len(examples))]
        held = min(math.ceil(len(examples) / 25), 500)
        self.validation, self.training = examples[:held], examples[held:] or examples

    def minibatches(self, batches: list[Any]) -> Iterator[corpus.Minibatch]:
        """A GPU needs workers to keep it fed; on a CPU they would take the network's cores."""
        on_gpu = self.device.type == "cuda"
        workers = (
            min(len(os.sched_getaffinity(0)) // self.ranks, 4)
            if on_gpu and len(batches) > 200
            else 0
        )
        dataset = corpus.Minibatches(batches, self.exp, self.rate, self.units)
        for batch in DataLoader(dataset, None, num_workers=workers, generator=torch.Generator()):
            yield corpus.Minibatch(*(part.to(self.device, non_blocking=True) for part in batch))

    def train_epoch(self, epoch: int, bar: "tqdm[Any]") -> float:
        rng = np.random.default_rng([self.args.seed, epoch])
        batches = list(corpus.make_batches(self.training, self.args.batch_size, rng))
        # Some batches come twice, if that is what gives every process as many.
        order = np.resize(
            rng.permutation(len(batches)), -(-len(batches) // self.ranks) * self.ranks
        )
        places = range(self.position // self.ranks * self.ranks + self.rank, len(order), self.ranks)
        mine = [(batches[order[place]], (self.args.seed, epoch, place)) for place in places]
        total, saved_at = torch.zeros((), device=self.device), time.monotonic()
        self.network.train()
        for place, batch in zip(places, self.minibatches(mine), strict=True):
            self.position = place - self.rank + self.ranks
            done = epoch + (self.position - self.ranks / 2) / len(order)
            share = done / self.args.epochs
            self.optimizer.param_groups[0]["lr"] = LEARNING_RATE * min(
                share / WARM_UP, (1 - share) / (1 - WARM_UP)
            )
            torch.manual_seed(
                np.random.SeedSequence([self.args.seed, epoch, place]).generate_state(1)[0]
            )
            outputs = self.shared(batch.features, batch.lengths)
            loss = self.criterion(outputs, batch.supervision, batch.lengths)
            self.optimizer.zero_grad()
            loss.backward()
            torch.nn.utils.clip_grad_norm_(self.network.parameters(), 1.0)
            self.optimizer.step()
            total += loss.detach()
            bar.update(epoch + self.position / len(order) - bar.n)
            if time.monotonic() > saved_at + CHECKPOINT_SECONDS and self.position < len(order):
                self.save_checkpoint()
                saved_at = time.monotonic()
        self.position = 0
        return total.item() / max(len(places), 1)

    @torch.no_grad()
    def validate(self) -> float:
        batches = corpus.make_batches(
            self.validation, self.args.batch_size, np.random.default_rng(0)
        )
        total = frames = 0.0
        self.network.eval()
        for batch in self.minibatches([(examples, None) for examples in batches]):
            outputs = self.network(batch.features, batch.lengths)
            loss = self.criterion(outputs, batch.supervision, batch.lengths)
            total += (loss * batch.lengths.sum()).item()
            frames += batch.lengths.sum().item()
        return total / frames

    def save_checkpoint(self) -> None:
        if self.rank == 0:
            states = {
                "network": self.network.state_dict(),
                "optimizer": self.optimizer.state_dict(),
            }
            experiment.save(
                self.exp / "checkpoint.pt",
                run=self.run,
                position=self.position,
                history=self.history,
                **states,
            )

    def plot(self) -> None:
        figure = Figure(layout="constrained")
        axes = figure.subplots(
            subplot_kw={"xlabel": "Epoch", "ylabel": "Loss a frame", "yscale": "log"}
        )
        axes.plot(
            range(1, len(self.history) + 1), self.history, ".-", label=["Training", "Validation"]
        )
        axes.legend()
        figure.savefig(self.exp / "loss.png")

    def train(self) -> None:
        parameters = sum(parameter.numel() for parameter in self.network.parameters())
        log.info(
            "%d utterances at %d Hz, %s, %d parameters, on %s",
            len(self.training),
            self.rate,
            self.units,
            parameters,
            self.device,
        )
        layout = "{percentage:3.0f}%|{bar}| epoch {n:.1f}/{total} [{elapsed}<{remaining}{postfix}]"
        first, plotted_at = len(self.history), -math.inf
        with tqdm(
            total=self.args.epochs,
            initial=first,
            bar_format=layout,
            disable=self.rank > 0,
            mininterval=1,
        ) as bar:
            for epoch in range(first, self.args.epochs):
                training, validation = self.train_epoch(epoch, bar), self.validate()
                bar.set_postfix(training=f"{training:.4f}", validation=f"{validation:.4f}")
                if self.rank == 0 and all(validation < earlier for _, earlier in self.history):
                    experiment.save(
                        self.exp / "model.pt",
                        network=self.network.state_dict(),
                        rate=self.rate,
                        unspaced=self.unspaced,
                    )
                self.history.append((training, validation))
                self.save_checkpoint()
                if self.rank == 0 and (
                    time.monotonic() > plotted_at + 30 or epoch + 1 == self.args.epochs
                ):
                    self.plot()
                    plotted_at = time.monotonic()
        loss, best = min((losses[1], epoch) for epoch, losses in enumerate(self.history, 1))
        log.info(
            "%s has the model of epoch %d, with a validation loss of %.4f", self.exp, best, loss
        )


def run(args: argparse.Namespace) -> None:
    if args.epochs < 1 or args.batch_size < 1 or args.seed < 0:
        raise DataError("--epochs and --batch-size must be positive, and --seed not negative")
    device = torch.device(args.device or ("cuda" if torch.cuda.is_available() else "cpu"))
    if "WORLD_SIZE" in os.environ:  # Under torchrun. The first process may prepare for hours.
        if device.type == "cuda":
            torch.cuda.set_device(device := torch.device("cuda", int(os.environ["LOCAL_RANK"])))
        dist.init_process_group(
            "nccl" if device.type == "cuda" else "gloo", timeout=datetime.timedelta(days=1)
        )
        if dist.get_rank() > 0:
            logging.disable(logging.WARNING)
    Trainer(args, device).train()
    if dist.is_initialized():
        dist.destroy_process_group()
