"""Log-mel features, 100 frames a second, and their augmentation."""

from collections.abc import Iterable, Iterator

import kaldi_native_fbank as knf
import numpy as np
from numpy.typing import NDArray

Features = NDArray[np.float32]

BINS = 64
FRAME_SHIFT = 0.01
LOW_HZ, HIGH_SHARE = 20, 0.475  # The filters' range; the top is a share of the sample rate.
LEAST_FRAMES = 48  # Shorter utterances are padded, so that a brief word's letters all fit.
REACH = 300  # The frames on each side over which the mean is taken.

TEMPO, WARP = 0.15, 0.1  # The most that the logarithms of duration and frequency change by.
MASK_BINS, MASK_FRAMES = 8, 10  # The widest masks: one in frequency, and one a second in time.


def filterbanks(blocks: Iterable[NDArray[np.float32]], rate: int) -> Iterator[Features]:
    """The features of each block of samples."""
    options = knf.FbankOptions()
    options.frame_opts.samp_freq, options.frame_opts.dither = rate, 0
    options.frame_opts.snip_edges = False
    options.mel_opts.num_bins = BINS
    options.mel_opts.low_freq, options.mel_opts.high_freq = LOW_HZ, HIGH_SHARE * rate
    fbank, done = knf.OnlineFbank(options), 0

    def ready() -> Features:
        nonlocal done
        first, done = done, fbank.num_frames_ready
        frames = np.array([fbank.get_frame(i) for i in range(first, done)], np.float32)
        fbank.pop(done - first)
        # The floor, near the noise of 16-bit samples, keeps digital silence in range.
        return np.maximum(frames.reshape(-1, BINS), 0)

    for block in blocks:
        fbank.accept_waveform(rate, block * 32768)
        yield ready()
    fbank.input_finished()
    yield ready()


def normalize(features: Features) -> Features:
    """Takes out the mean of the frames nearby, and so the microphone and the level."""
    sums = np.concatenate([np.zeros((1, BINS)), features.cumsum(0, np.float64)])
    frames = np.arange(len(features))
    first, last = np.maximum(frames - REACH, 0), np.minimum(frames + REACH, len(features))
    centred = features - (sums[last] - sums[first]) / (last - first)[:, None]
    return np.pad(centred / 3, ((0, max(LEAST_FRAMES - len(features), 0)), (0, 0))).astype(
        np.float32
    )


def _interpolate(rows: Features, places: NDArray[np.floating]) -> Features:
    below = places.astype(int)
    share = (places - below).astype(np.float32)[:, None]
    above = np.minimum(below + 1, len(rows) - 1)
    return np.asarray(rows[below] * (1 - share) + rows[above] * share, np.float32)


def augment(features: Features, rate: int, least_frames: int, rng: np.random.Generator) -> Features:
    """Normalises after a change of tempo and vocal tract length, then masks as SpecAugment does."""
    frames = max(round(len(features) * np.exp(rng.uniform(-TEMPO, TEMPO))), least_frames, 1)
    features = _interpolate(features, np.linspace(0, len(features) - 1, frames))
    # On the mel scale, log(1 + hz / 700), the filters are evenly spaced.
    mels = np.linspace(np.log1p(LOW_HZ / 700), np.log1p(HIGH_SHARE * rate / 700), BINS + 2)[1:-1]
    warped = np.log1p(np.expm1(mels) * np.exp(rng.uniform(-WARP, WARP)))
    features = normalize(_interpolate(features.T, np.interp(warped, mels, np.arange(BINS))).T)
    width = rng.integers(MASK_BINS + 1)
    first = rng.integers(BINS - width + 1)
    features[:, first : first + width] = 0
    for first in rng.integers(frames, size=rng.poisson(frames * FRAME_SHIFT)):
        features[first : first + rng.integers(MASK_FRAMES + 1)] = 0
    return features
