"""Data folders, and the recordings that they name."""

import subprocess
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import soundfile
import soxr
from numpy.typing import NDArray

BLOCK_SECONDS = 10


class DataError(Exception):
    """A fault of the user's files, whose message is all that needs showing."""


@dataclass(frozen=True, slots=True)
class Utterance:
    key: str
    source: str
    """A path, or a shell command and "|"."""
    start: float = 0.0
    end: float | None = None


def read_keyed(path: Path) -> dict[str, str]:
    """The rest of each line, by its first word."""
    table: dict[str, str] = {}
    try:
        with path.open(encoding="utf-8") as lines:
            for number, line in enumerate(lines, 1):
                if "\0" in line:
                    raise DataError(f"{path}, line {number}: a zero byte; it must be UTF-8 text")
                # Files that were joined have a byte-order mark on a later line.
                key, *rest = line.removeprefix("\ufeff").split(None, 1) or [""]
                if key in table:
                    raise DataError(f"{path}, line {number}: the key {key} is repeated")
                if key:
                    table[key] = "".join(rest).strip()
    except UnicodeDecodeError as error:
        raise DataError(f"{path} must be UTF-8: {error}") from None
    return table


def _segment(path: Path, key: str, line: str, sources: dict[str, str]) -> Utterance:
    try:
        recording, first, last = line.split()
        start, end = float(first), float(last)
    except ValueError:
        raise DataError(f"{path}, key {key}: expected a recording and two times: {line}") from None
    if recording not in sources:
        raise DataError(f"{path}, key {key}: wav.scp has no recording {recording}")
    if not (0 <= start < end < np.inf or (0 <= start < np.inf and end == -1)):
        raise DataError(f"{path}, key {key}: no segment runs from {start} s to {end} s")
    return Utterance(key, sources[recording], start, None if end == -1 else end)


def read_utterances(data: Path) -> list[Utterance]:
    """Those of a folder with wav.scp and perhaps segments; or an audio file, named by its stem."""
    if not data.is_dir():
        return [Utterance("_".join(data.stem.split()), str(data.resolve(strict=True)))]
    sources = read_keyed(data / "wav.scp")
    if not sources:
        raise DataError(f"{data / 'wav.scp'} is empty")
    if not (segments := data / "segments").exists():
        return [Utterance(key, source) for key, source in sources.items()]
    if not (spans := read_keyed(segments)):
        raise DataError(f"{segments} is empty")
    return [_segment(segments, key, line, sources) for key, line in spans.items()]


class Recordings:
    """Opens recordings. A command's output is kept in a file for the segments that follow."""

    def __init__(self) -> None:
        self._command = ""
        self._folder = tempfile.TemporaryDirectory()

    def _path_of(self, source: str) -> Path:
        if not source.endswith("|"):
            return Path(source)
        output = Path(self._folder.name) / "output"
        if source != self._command:
            self._command = ""
            with output.open("wb") as file:
                shell = ["bash", "-o", "pipefail", "-c", source[:-1]]
                subprocess.run(shell, stdin=subprocess.DEVNULL, stdout=file, check=True)
            self._command = source
        return output

    @contextmanager
    def open(self, utterance: Utterance) -> Iterator[soundfile.SoundFile]:
        try:
            with (
                self._path_of(utterance.source).open("rb") as raw,
                soundfile.SoundFile(raw) as file,
            ):
                yield file
        except subprocess.CalledProcessError as error:
            cause = f"exit status {error.returncode}"
        except soundfile.LibsndfileError as error:
            advice = "a command in wav.scp can convert it: ffmpeg -i FILE -f wav - |"
            cause = f"{error.error_string.rstrip('.')}; {advice}"
        except OSError as error:
            cause = f"{error.strerror}; relative paths start from the working directory"
        else:
            return
        raise DataError(f"key {utterance.key}: cannot read {utterance.source}: {cause}")

    def blocks(self, utterance: Utterance, rate: int) -> Iterator[NDArray[np.float32]]:
        """The samples, a few seconds at a time, as one channel at the given rate."""
        with self.open(utterance) as file:
            first = round(utterance.start * file.samplerate)
            if first > 0 and first >= file.frames:
                length = f"{file.frames / file.samplerate:g} s"
                raise DataError(
                    f"key {utterance.key}: it starts after the {length} of {utterance.source}"
                )
            last = file.frames if utterance.end is None else round(utterance.end * file.samplerate)
            resampler = soxr.ResampleStream(file.samplerate, rate, 1)
            file.seek(first)
            size = BLOCK_SECONDS * file.samplerate
            while len(block := file.read(min(size, last - first), "float32", always_2d=True)):
                if not np.isfinite(block).all():
                    raise DataError(
                        f"key {utterance.key}: {utterance.source} has a NaN or infinity"
                    )
                first += len(block)
                yield resampler.resample_chunk(block.mean(axis=1))
            yield resampler.resample_chunk(np.zeros(0, np.float32), last=True)
