"""From a network's outputs to words."""

import copy
import ctypes
import itertools
import math
import os
import threading
import warnings
from collections.abc import Iterable, Mapping, Sequence
from concurrent.futures import ThreadPoolExecutor
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from . import errors
from ._abi import decoder as decoder_abi
from ._library import (
    Handle,
    StrPath,
    as_integer,
    as_integers,
    command_flags,
    encode,
    lib,
)
from ._search import Alternative, DecodedWord, Extras, Hypothesis, Search, as_frames
from .graph import Graph
from .lang import TransitionModel, as_object
from .scoring import word_error_rate
from .units import Tokens, Units, _utf8

__all__ = [
    "Alternative",
    "Boost",
    "DecodedWord",
    "Decoder",
    "DecoderStream",
    "Hypothesis",
    "StreamUpdate",
    "Tuning",
]

Phrases = Iterable[str] | Mapping[str, float] | os.PathLike[str]

_COUNTS = ("max_active", "min_active")
_COMMON_OPTIONS = {"beam", "max_active", "lattice_beam"}
_GRAPH_OPTIONS = _COMMON_OPTIONS | {"acoustic_scale", "min_active", "beam_delta"}
_LEXICON_OPTIONS = _COMMON_OPTIONS | {
    "lm_weight",
    "word_bonus",
    "unknown_cost",
    "token_beam",
    "unspaced",
    "viterbi",
}


class Boost:
    """Words and phrases to favour, prepared for one decoder. It comes from `Decoder.boost`."""

    def __init__(self, decoder: "Decoder", phrases: Phrases) -> None:
        self._decoder = decoder
        if isinstance(phrases, str | bytes):
            raise TypeError("expected a list of phrases, a dict of weights or a Path, not a string")
        if isinstance(phrases, os.PathLike):
            arguments = (decoder._handle, encode(phrases), 0)
            self._handle = Handle(lib.chl_boost_read, lib.chl_boost_free, *arguments)
            return
        weights = phrases if isinstance(phrases, Mapping) else dict.fromkeys(phrases, math.nan)
        texts = (ctypes.c_char_p * len(weights))(*map(_utf8, weights))
        numbers = np.array(list(weights.values()), np.float32)
        self._handle = Handle(
            lib.chl_boost_new,
            lib.chl_boost_free,
            decoder._handle,
            texts,
            numbers.ctypes.data,
            len(weights),
        )


class Tuning(NamedTuple):
    lm_weight: float
    word_bonus: float
    wer: float
    """A fraction."""
    decoder: "Decoder"
    """With that weight and bonus."""


class Decoder:
    """Beam search for a CTC or chain model, with an n-gram LM applied as it goes.

    It never changes, so threads may share it. Searches release the GIL.

    Args:
        units: `Units`, or the tokens of a CTC model: a file, a list, a dict of ids or a tokenizer.
        lm: An ARPA file, gzipped or not, or the output of `chainlat compile-lm`.
        lexicon: With tokens, the words that may be found. By default they are spelled from tokens.
        blank: With tokens, the blank's name or number.
        frame_shift: Seconds a frame; by default 0.02 for CTC and 0.03 for a chain model.
        options: `lm_weight`, `word_bonus`, `unknown_cost`, `unspaced`, `beam`, `max_active`,
            `token_beam`, `viterbi` and `lattice_beam`. See docs/decoding.md.
    """

    def __init__(
        self,
        units: Units | Tokens,
        lm: StrPath | None = None,
        *,
        lexicon: StrPath | None = None,
        blank: str | int | None = None,
        frame_shift: float | None = None,
        allow_commands: bool = False,
        **options: float | None,
    ) -> None:
        if not isinstance(units, Units):
            units = Units.from_tokens(
                units, blank=blank, lexicon=lexicon, allow_commands=allow_commands
            )
        elif lexicon is not None or blank is not None:
            raise TypeError("Units have their own lexicon and blank")
        self._units: Units | None = units
        arguments = (None if lm is None else encode(lm), command_flags(allow_commands))
        self._handle = Handle(lib.chl_decoder_new, lib.chl_decoder_free, units._handle, *arguments)
        usual_shift = 0.02 if units.topology == "ctc" else 0.03
        self._configure(usual_shift if frame_shift is None else frame_shift, options)

    @classmethod
    def from_graph(
        cls,
        graph: Graph | StrPath,
        *,
        model: TransitionModel | StrPath | None = None,
        words: StrPath | None = None,
        silence: Iterable[int] = (),
        frame_shift: float = 0.03,
        allow_commands: bool = False,
        **options: float | None,
    ) -> "Decoder":
        """Searches a compiled graph, such as HCLG.

        Args:
            graph: Its input labels are the model's transition-ids, or else columns plus 1.
            model: A final.mdl or 0.trans_mdl.
            words: A words.txt. Without it, a word's text is its id.
            silence: The model's phones, or else the columns, that are not speech.
            frame_shift: Seconds a frame.
            options: `acoustic_scale`, `beam`, `max_active`, `min_active`, `beam_delta` and
                `lattice_beam`.
        """
        self = cls.__new__(cls)
        self._units = None
        silent = as_integers(list(silence), "silence")
        self._handle = Handle(
            lib.chl_decoder_from_graph
            if isinstance(graph, Graph)
            else lib.chl_decoder_from_graph_file,
            lib.chl_decoder_free,
            graph._handle if isinstance(graph, Graph) else encode(graph),
            None if model is None else as_object(model, TransitionModel)._handle,
            None if words is None else encode(words),
            silent.ctypes.data,
            len(silent),
            command_flags(allow_commands),
        )
        self._configure(frame_shift, options)
        return self

    def _configure(self, frame_shift: float, options: Mapping[str, float | None]) -> None:
        if not 0 < frame_shift < math.inf:
            raise ValueError(f"frame_shift must be positive, not {frame_shift}")
        self._frame_shift = frame_shift
        self._options = decoder_abi.SearchOptions()
        lib.chl_decoder_defaults(self._options, self._handle)
        self._options.lattice_beam = 8
        self._options = self._changed_options(options)

    def _changed_options(self, changes: Mapping[str, Any]) -> decoder_abi.SearchOptions:
        options = decoder_abi.SearchOptions.from_buffer_copy(self._options)
        for name, value in changes.items():
            if name not in self.options:
                raise TypeError(f"this decoder has no option {name}, only {sorted(self.options)}")
            if value is not None:
                setattr(options, name, as_integer(value, name) if name in _COUNTS else value)
        if not options.lattice_beam > 0:
            raise ValueError(f"lattice_beam must be positive, not {options.lattice_beam}")
        Search(self._handle, self._frame_shift).start(options, None)  # C checks the rest.
        return options

    @property
    def options(self) -> dict[str, float]:
        names = _GRAPH_OPTIONS if self._units is None else _LEXICON_OPTIONS
        return {name: getattr(self._options, name) for name in sorted(names)}

    def with_options(self, **options: float | None) -> "Decoder":
        """A decoder with other options, which shares this one's LM or graph."""
        other = object.__new__(type(self))
        other.__dict__.update(self.__dict__, _options=self._changed_options(options))
        return other

    def boost(self, phrases: Phrases) -> Boost:
        """Prepares a list of phrases, a dict of their weights or a Path, for many calls."""
        return Boost(self, phrases)

    def _boost_handle(self, boost: Boost | Phrases | None) -> Handle | None:
        if boost is None:
            return None
        return (boost if isinstance(boost, Boost) else Boost(self, boost))._handle

    def _options_for(self, extras: Extras) -> decoder_abi.SearchOptions:
        if extras.nbest < 0:
            raise ValueError(f"nbest must not be negative, but is {extras.nbest}")
        options = copy.copy(self._options)
        if not any(extras):
            options.lattice_beam = 0
        return options

    def decode(
        self,
        outputs: Any,
        lengths: Any = None,
        *,
        boost: Boost | Phrases | None = None,
        boosts: Sequence[Boost | Phrases | None] | None = None,
        nbest: int = 0,
        confidences: bool = False,
        lattice: bool = False,
        threads: int = 1,
    ) -> Any:
        """Gives a list with a `Hypothesis` for each utterance, or for one matrix just that.

        An utterance of a batch that has a NaN gets a warning and an `error`; the others go on.

        Args:
            outputs: NumPy or torch: [batch, frames, columns], [frames, columns], or a list of the
                latter. A CTC model's may be log-probabilities, logits or probabilities.
            lengths: The frames of each utterance, if not all.
            boost: Phrases to favour, as for `Decoder.boost`.
            boosts: In its place, a list for each utterance.
            nbest: How many alternatives to list, the best among them.
            confidences: Whether words get them.
            lattice: Whether to keep one.
            threads: They take whole utterances, and do not change the results.
        """
        utterances, is_batch = _split(outputs, lengths)
        if boosts is not None and (boost is not None or len(boosts) != len(utterances)):
            raise ValueError(f"give boost, or else boosts for each of {len(utterances)} utterances")
        if threads < 1:
            raise ValueError(f"threads must be positive, not {threads}")
        extras = Extras(nbest, confidences, lattice)
        options, common = self._options_for(extras), self._boost_handle(boost)
        local = threading.local()

        def decode_one(index: int) -> Hypothesis:
            if not hasattr(local, "search"):
                local.search = Search(self._handle, self._frame_shift)
            search: Search = local.search
            search.start(options, common if boosts is None else self._boost_handle(boosts[index]))
            try:
                search.feed(utterances[index])
            except errors.InvalidError as error:
                if not is_batch or (utterances[index] < math.inf).all():
                    raise
                return Hypothesis(error=str(error))
            return search.finish(extras)

        if min(threads, len(utterances)) > 1:
            with ThreadPoolExecutor(threads) as pool:
                results = list(pool.map(decode_one, range(len(utterances))))
        else:
            results = [decode_one(index) for index in range(len(utterances))]
        for index, result in enumerate(results):
            if result.error is not None:
                warnings.warn(f"utterance {index}: {result.error}", RuntimeWarning, stacklevel=2)
        return results if is_batch else results[0]

    def stream(
        self,
        *,
        boost: Boost | Phrases | None = None,
        nbest: int = 0,
        confidences: bool = False,
        lattice: bool = False,
        end_silence: float = 0.8,
        max_wait: float = 5.0,
    ) -> "DecoderStream":
        """Begins decoding chunk by chunk. The first four arguments are those of `decode`.

        Args:
            end_silence: An utterance has ended after so many seconds of silence behind a word,
            max_wait: or after so many with no word at all.
        """
        extras = Extras(nbest, confidences, lattice)
        return DecoderStream(self, self._boost_handle(boost), extras, end_silence, max_wait)

    def tune(
        self,
        outputs: Any,
        references: Sequence[str],
        lengths: Any = None,
        *,
        lm_weights: Iterable[float] = (0.2, 0.35, 0.5, 0.65, 0.8, 1.0, 1.25, 1.5, 2.0),
        word_bonuses: Iterable[float] = (-2.0, -1.0, 0.0, 1.0, 2.0, 3.0),
        threads: int = 1,
    ) -> Tuning:
        """Finds the weight and bonus of a grid with the lowest WER on a development set.

        Of equals, it takes the pair nearest to this decoder's.
        """
        utterances, _ = _split(outputs, lengths)
        if isinstance(references, str | Mapping) or len(references) != len(utterances):
            raise ValueError(f"expected a list of {len(utterances)} references")

        def trial(weight: float, bonus: float) -> Tuning:
            decoder = self.with_options(lm_weight=weight, word_bonus=bonus)
            texts = [result.text for result in decoder.decode(utterances, threads=threads)]
            return Tuning(weight, bonus, word_error_rate(references, texts).rate, decoder)

        here = (self._options.lm_weight, self._options.word_bonus)
        trials = itertools.starmap(trial, itertools.product(lm_weights, word_bonuses))
        return min(trials, key=lambda tuning: (tuning.wer, math.dist(tuning[:2], here)))


class StreamUpdate(NamedTuple):
    """What a chunk changed."""

    stable: list[DecodedWord]
    """The words that have just become certain. Each is given once."""
    tentative: list[DecodedWord]
    """The best guess at the rest so far."""
    ended: bool
    """The speaker seems to have finished."""


class DecoderStream:
    """An utterance that arrives in chunks, from `Decoder.stream`. One thread at a time uses it."""

    def __init__(
        self,
        decoder: Decoder,
        boost: Handle | None,
        extras: Extras,
        end_silence: float,
        max_wait: float,
    ) -> None:
        self._decoder, self._boost, self._extras = decoder, boost, extras
        self._end_silence, self._max_wait = end_silence, max_wait
        self._search = Search(decoder._handle, decoder._frame_shift)
        self._lock = threading.Lock()
        self._restart()

    def _restart(self) -> None:
        self._search.start(self._decoder._options_for(self._extras), self._boost)
        self._num_given = 0

    def feed(self, chunk: Any) -> StreamUpdate:
        """Searches more outputs, of [frames, columns]. A chunk that is refused changes nothing."""
        with self._lock:
            self._search.feed(as_frames(chunk))
            best = self._search.best()
            words = self._search.words(best, self._num_given)
            count, self._num_given = best.num_stable - self._num_given, best.num_stable
        silence = best.num_silent_frames * self._decoder._frame_shift
        ended = silence >= (self._end_silence if best.num_words > 0 else self._max_wait)
        return StreamUpdate(words[:count], words[count:], ended)

    def _text(self, stable: bool) -> str:
        with self._lock:
            best = self._search.best()
            words = self._search.words(best)[: best.num_stable if stable else None]
        return " ".join(word.text for word in words)

    @property
    def text(self) -> str:
        """The best guess at the whole utterance so far."""
        return self._text(stable=False)

    @property
    def stable_text(self) -> str:
        """The beginning of that, which can no longer change."""
        return self._text(stable=True)

    def finish(self) -> Hypothesis:
        """Gives what `decode` would for all the chunks, and begins the next utterance."""
        with self._lock:
            try:
                return self._search.finish(self._extras)
            finally:
                self._restart()


def _split(outputs: Any, lengths: Any) -> tuple[list[NDArray[np.float32]], bool]:
    """The utterances, cut to their lengths, and whether they came as a batch."""
    if isinstance(outputs, list | tuple) and (not outputs or as_frames(outputs[0]).ndim == 2):
        utterances, is_batch = [as_frames(matrix) for matrix in outputs], True
    else:
        array = as_frames(outputs)
        if array.ndim not in (2, 3):
            raise ValueError(f"expected outputs of [batch, frames, columns], not of {array.shape}")
        is_batch = array.ndim == 3
        utterances = list(array) if is_batch else [array]
    if lengths is None:
        return utterances, is_batch
    given = lengths.tolist() if hasattr(lengths, "tolist") else lengths
    counts = as_integers(np.atleast_1d(given), "lengths").tolist()
    if len(counts) != len(utterances):
        raise ValueError(f"there are {len(counts)} lengths for {len(utterances)} utterances")
    for index, (count, matrix) in enumerate(zip(counts, utterances, strict=True)):
        if not 0 <= count <= len(matrix):
            raise ValueError(f"utterance {index} has {len(matrix)} frames, but a length of {count}")
    return [matrix[:count] for count, matrix in zip(counts, utterances, strict=True)], is_batch
