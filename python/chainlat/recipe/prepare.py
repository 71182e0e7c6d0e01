"""What training needs of DATA: units, an LM, features, and the examples that fit them."""

import argparse
import functools
import logging
import math
from typing import Any, NamedTuple

import numpy as np
import torch.distributed as dist

from .. import Units, estimate_lm
from . import corpus, experiment
from .audio import DataError

log = logging.getLogger(__name__)

MAX_BIPHONE_UNITS = 50  # The outputs grow with their square.
SMALL_VOCABULARY = 30
VALIDATION_SHARE, MAX_VALIDATION = 0.04, 500


class Prepared(NamedTuple):
    run: dict[str, Any]
    """What a resumed run must have in common with its checkpoint."""
    units: Units
    rate: int
    unspaced: bool
    training: list[corpus.Example]
    validation: list[corpus.Example]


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


def is_resumed(args: argparse.Namespace, run: dict[str, Any]) -> bool:
    if not (args.exp / "checkpoint.pt").exists():
        if (args.exp / "model.pt").exists():
            raise DataError(
                f"{args.exp} has a model, and no checkpoint to resume: use a new folder"
            )
        return False
    earlier = experiment.load(args.exp / "checkpoint.pt")["run"]
    if changed := [name for name in run if run[name] != earlier[name]]:
        raise DataError(
            f"{args.exp} holds a run with another {' and '.join(changed)}: "
            "repeat its command to resume it, or use a new folder"
        )
    return True


def prepare(args: argparse.Namespace) -> Prepared:
    """Of several processes, the first writes the files and the others wait for it."""
    utterances, texts = corpus.read_transcribed(args.data)
    unspaced = corpus.is_unspaced(texts) if args.unspaced is None else args.unspaced
    if unspaced:
        log.info("the text has no spaces, so each letter is taken for a word")
        texts = [" ".join("".join(text.split())) for text in texts]
    run = {name: getattr(args, name) for name in ("seed", "batch_size", "topology")}
    run["text"] = corpus.fingerprint(texts)
    run["lexicon"] = args.lexicon and corpus.fingerprint([args.lexicon.read_bytes()])
    resumed = is_resumed(args, run)
    if not dist.is_initialized() or dist.get_rank() == 0:
        if not resumed:
            make_units(texts, args, unspaced).save(args.exp / "units")
            estimate_lm(texts, args.exp / "lm.arpa", order=5 if unspaced else 3)
        corpus.extract_features(utterances, args.exp)
    if dist.is_initialized():
        dist.barrier()
    units, rate = Units.load(args.exp / "units"), experiment.load(args.exp / "features.pt")["rate"]
    examples = corpus.read_examples(args.exp, [u.key for u in utterances], texts, units)
    examples = [examples[i] for i in np.random.default_rng(0).permutation(len(examples))]
    held = min(math.ceil(len(examples) * VALIDATION_SHARE), MAX_VALIDATION)
    return Prepared(run, units, rate, unspaced, examples[held:] or examples, examples[:held])
