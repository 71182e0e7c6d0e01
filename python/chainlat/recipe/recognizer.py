"""A trained model's outputs, for audio of any length."""

from collections.abc import Iterator
from pathlib import Path

import numpy as np
import torch
from numpy.typing import NDArray

from .. import Units
from . import experiment
from .audio import DataError, Recordings, Utterance
from .features import BINS, FRAME_SHIFT, REACH, Features, filterbanks, normalize
from .model import CONTEXT, SUBSAMPLING, Network, output_length

# In frames of features: multiples of SUBSAMPLING, the window the longer. With this margin, windows
# change no output.
WINDOW, MARGIN = 3000, REACH + CONTEXT


class Recognizer:
    frame_shift = FRAME_SHIFT * SUBSAMPLING

    def __init__(self, exp: Path, device: str | None = None, lexicon: Path | None = None) -> None:
        if not (exp / "model.pt").exists():
            raise DataError(f"{exp} has no model.pt: train into it first")
        saved = experiment.load(exp / "model.pt")
        self.rate: int = saved["rate"]
        self.unspaced: bool = saved["unspaced"]
        self.units = Units.load(exp / "units", lexicon=lexicon)
        self.device = experiment.choose_device(device)
        self.network = Network(self.units.num_outputs)
        self.network.load_state_dict(saved["network"])
        self.network.to(self.device).eval()
        self.recordings = Recordings()

    @torch.no_grad()
    def _run(self, features: Features) -> NDArray[np.float32]:
        normalized = torch.from_numpy(normalize(features)).to(self.device)
        lengths = torch.tensor([output_length(len(normalized))], device=self.device)
        outputs: NDArray[np.float32] = self.network(normalized[None], lengths)[0].cpu().numpy()
        return outputs

    def outputs(self, utterance: Utterance) -> Iterator[NDArray[np.float32]]:
        """Gives [frames, units.num_outputs], up to a window at a time."""
        pending, done = np.zeros((0, BINS), np.float32), 0
        for block in filterbanks(self.recordings.blocks(utterance, self.rate), self.rate):
            pending = np.concatenate([pending, block])
            while len(pending) >= (end := done + WINDOW) + MARGIN:
                yield self._run(pending[: end + MARGIN])[done // SUBSAMPLING : end // SUBSAMPLING]
                pending, done = pending[end - MARGIN :], MARGIN
        if len(pending) > 0:
            yield self._run(pending)[done // SUBSAMPLING :]
