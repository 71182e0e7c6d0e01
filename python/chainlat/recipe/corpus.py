"""The training set: its transcripts in memory, and its features in a file."""

import contextlib
import hashlib
import itertools
import logging
import os
import statistics
from collections import Counter
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import NamedTuple

import numpy as np
import torch
from torch.utils.data import DataLoader, Dataset
from tqdm import tqdm

from .. import Units
from ..torch import PackedSupervision, pack_transcripts
from . import experiment
from .audio import DataError, Recordings, Utterance, read_keyed, read_utterances
from .features import BINS, LEAST_FRAMES, Features, augment, filterbanks, normalize
from .model import SUBSAMPLING, output_length

log = logging.getLogger(__name__)

MAX_RATE = 16000
FRAME_BYTES = 2 * BINS
FRAMES_PER_UTTERANCE = 1500  # Longer ones make a minibatch smaller.


def read_transcribed(data: Path) -> tuple[list[Utterance], list[str]]:
    texts = read_keyed(data / "text")
    utterances = read_utterances(data)
    keys = {utterance.key for utterance in utterances}
    for lone, lack in ((keys - texts.keys(), "line in text"), (texts.keys() - keys, "audio")):
        if lone:
            log.warning("%s: %d keys have no %s, such as %s", data, len(lone), lack, min(lone))
    if not keys & texts.keys():
        raise DataError(f"{data}: no key has both audio and a line in text")
    utterances = [utterance for utterance in utterances if utterance.key in texts]
    return utterances, [texts[utterance.key] for utterance in utterances]


def is_unspaced(texts: list[str]) -> bool:
    """Whether most transcripts are one run of letters, and not from a short list of words."""
    runs = Counter(text for text in texts if len(text.split()) == 1)
    seen_once = sum(count == 1 for count in runs.values())
    return runs.total() > len(texts) / 2 and seen_once > len(texts) / 20


def fingerprint(lines: Iterable[object]) -> str:
    digest = hashlib.sha256()
    for line in lines:
        digest.update(f"{line!r}\n".encode())
    return digest.hexdigest()


def _choose_rate(utterances: list[Utterance]) -> int:
    """The usual rate of a sample of the recordings, so that no filter is always empty."""
    rates, recordings = [], Recordings()
    for utterance in utterances[:: len(utterances) // 10 + 1]:
        with contextlib.suppress(DataError), recordings.open(utterance) as file:
            rates.append(int(file.samplerate))
    return 8000 if statistics.median_high(rates or [MAX_RATE]) <= 11025 else MAX_RATE


class _Extraction(Dataset[list[bytes | str]]):
    """An item is the features, or the fault, of each segment of one recording."""

    def __init__(self, utterances: list[Utterance], rate: int) -> None:
        self.groups = [
            list(group) for _, group in itertools.groupby(utterances, lambda u: u.source)
        ]
        self.rate = rate

    def __len__(self) -> int:
        return len(self.groups)

    def _features(self, utterance: Utterance, recordings: Recordings) -> bytes | str:
        try:
            blocks = filterbanks(recordings.blocks(utterance, self.rate), self.rate)
            return b"".join(block.astype(np.float16).tobytes() for block in blocks)
        except DataError as error:
            return str(error)

    def __getitem__(self, index: int) -> list[bytes | str]:
        recordings = Recordings()
        return [self._features(utterance, recordings) for utterance in self.groups[index]]


def extract_features(utterances: list[Utterance], exp: Path) -> None:
    """Writes features.bin, and then features.pt with its rate and each utterance's frames."""
    sources = fingerprint(utterances)
    if (exp / "features.pt").exists() and experiment.load(exp / "features.pt")[
        "sources"
    ] == sources:
        return
    (exp / "features.pt").unlink(missing_ok=True)
    rate, lengths, faults = _choose_rate(utterances), [], 0
    loader = DataLoader(
        _Extraction(utterances, rate), None, num_workers=min(len(os.sched_getaffinity(0)), 16)
    )
    with (exp / "features.bin").open("wb") as file:
        for result in tqdm(itertools.chain.from_iterable(loader), "features", len(utterances)):
            if isinstance(result, str):
                faults += 1
                if faults > max(len(utterances) // 10, 1) or faults == len(utterances):
                    raise DataError(f"{result} (and too many others to train without them)")
                log.warning("%s; it is left out", result)
            lengths.append(-1 if isinstance(result, str) else file.write(result) // FRAME_BYTES)
    experiment.save(exp / "features.pt", sources=sources, rate=rate, lengths=torch.tensor(lengths))


@dataclass(frozen=True, slots=True)
class Example:
    key: str
    text: str
    offset: int
    frames: int
    least_frames: int


def read_examples(exp: Path, keys: list[str], texts: list[str], units: Units) -> list[Example]:
    """Leaves out, by key, those that no path of the numerator fits."""
    examples, offset = [], 0
    for key, text, frames in zip(
        keys, texts, experiment.load(exp / "features.pt")["lengths"].tolist(), strict=True
    ):
        needed, room = units.least_frames(text), output_length(max(frames, LEAST_FRAMES))
        if frames > 0 and needed <= room:
            least = SUBSAMPLING * needed if SUBSAMPLING * needed > LEAST_FRAMES else 0
            examples.append(Example(key, text, offset, frames, least))
        elif frames >= 0:
            log.warning(
                "key %s is left out: its transcript needs %d frames, but it has %d",
                key,
                needed,
                room * (frames > 0),
            )
        offset += max(frames, 0) * FRAME_BYTES
    if not examples:
        raise DataError("no utterance is long enough for its transcript")
    return examples


def make_batches(
    examples: list[Example], size: int, rng: np.random.Generator
) -> Iterator[list[Example]]:
    """Groups examples of about the same length, differently for each generator."""
    lengths = [example.frames for example in examples] * np.exp(
        rng.uniform(-0.15, 0.15, len(examples))
    )
    batch: list[Example] = []
    for example in map(examples.__getitem__, np.argsort(lengths).tolist()):
        if batch and (
            len(batch) == size or len(batch) * example.frames > size * FRAMES_PER_UTTERANCE
        ):
            yield batch
            batch = []
        batch.append(example)
    yield batch


class Minibatch(NamedTuple):
    features: torch.Tensor
    lengths: torch.Tensor
    supervision: PackedSupervision


@dataclass
class Minibatches(Dataset[Minibatch]):
    """Each has its own seed for augmentation, or None, so workers and resuming change nothing."""

    batches: list[tuple[list[Example], tuple[int, ...] | None]]
    exp: Path
    rate: int
    units: Units

    def __len__(self) -> int:
        return len(self.batches)

    def _features(self, example: Example, rng: np.random.Generator | None) -> Features:
        stored = np.fromfile(
            self.exp / "features.bin", np.float16, example.frames * BINS, offset=example.offset
        )
        features = stored.astype(np.float32).reshape(example.frames, BINS)
        return (
            normalize(features)
            if rng is None
            else augment(features, self.rate, example.least_frames, rng)
        )

    def __getitem__(self, index: int) -> Minibatch:
        examples, seed = self.batches[index]
        rng = None if seed is None else np.random.default_rng(seed)
        features = [self._features(example, rng) for example in examples]
        # Few different shapes, since convolutions are planned afresh for each.
        frames = -(-max(map(len, features)) // 24) * 24
        padded = np.stack([np.pad(rows, ((0, frames - len(rows)), (0, 0))) for rows in features])
        lengths = [output_length(len(rows)) for rows in features]
        texts, keys = [e.text for e in examples], [e.key for e in examples]
        supervision = pack_transcripts(self.units, texts, lengths, keys)
        return Minibatch(torch.from_numpy(padded), torch.tensor(lengths), supervision)
