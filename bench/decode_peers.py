"""Runs flashlight or pyctcdecode for decode.py, in an environment that has them.

pip install --target DIR 'numpy<2' kenlm pyctcdecode flashlight-text
"""

import importlib
import json
import math
import resource
import sys
import time
from collections.abc import Callable
from pathlib import Path
from typing import Any

import numpy as np

Recognizer = Callable[[Any, int], str]
"""Takes log-probabilities and a number of hypotheses."""


def spellable_words(arpa: str, tokens: list[str]) -> list[str]:
    words: list[str] = []
    with Path(arpa).open(encoding="utf-8") as lines:
        for fields in map(str.split, lines):
            if fields == ["\\2-grams:"]:
                break
            if fields[1:] and fields[0] != "ngram" and set(tokens).issuperset(fields[1]):
                words.append(fields[1])
    return words


def load_pyctcdecode(tokens: list[str], arpa: str, weight: float) -> Recognizer:
    build = importlib.import_module("pyctcdecode").build_ctcdecoder
    decoder = build(tokens, arpa, spellable_words(arpa, tokens), alpha=weight, beta=0)
    return lambda outputs, width: str(decoder.decode(outputs, beam_width=width))


def load_flashlight(tokens: list[str], arpa: str, weight: float) -> Recognizer:
    package = "flashlight.lib.text"
    decoding = importlib.import_module(f"{package}.decoder")
    words = [*spellable_words(arpa, tokens), "<unk>"]
    dictionary = importlib.import_module(f"{package}.dictionary").Dictionary(words)
    lm = importlib.import_module(f"{package}.decoder.kenlm").KenLM(arpa, dictionary)
    ids, unknown = {token: i for i, token in enumerate(tokens)}, len(words) - 1
    trie, no_history = decoding.Trie(len(tokens), ids["|"]), lm.start(False)
    for word in range(unknown):
        trie.insert([ids[c] for c in words[word] + "|"], word, lm.score(no_history, word)[1])
    trie.smear(decoding.SmearingMode.MAX)
    decoders: dict[int, Any] = {}

    def recognize(outputs: Any, width: int) -> str:
        if width not in decoders:
            options = decoding.LexiconDecoderOptions(
                beam_size=width,
                beam_size_token=12,
                beam_threshold=12,
                lm_weight=weight * math.log(10),
                word_score=0,
                unk_score=-math.inf,
                sil_score=0,
                log_add=False,
                criterion_type=decoding.CriterionType.CTC,
            )
            marks = (ids["|"], ids["<pad>"], unknown)
            decoders[width] = decoding.LexiconDecoder(options, trie, lm, *marks, [], False)
        best = decoders[width].decode(outputs.ctypes.data, *outputs.shape)[0]
        return " ".join(words[word] for word in best.words if word >= 0)

    return recognize


def main() -> None:
    """Reads a request as JSON. Prints each width's times and texts for each set, and the rest."""
    request = json.load(sys.stdin)
    tokens = Path(request["tokens"]).read_text().split()[::2]
    load = {"flashlight": load_flashlight, "pyctcdecode": load_pyctcdecode}[request["peer"]]
    begin = time.process_time()
    recognize = load(tokens, request["arpa"], request["weight"])
    reply: dict[str, Any] = {"load": time.process_time() - begin}
    for name, path in request["sets"].items():
        utterances = dict(np.load(path))
        for width in request["widths"]:
            times = []
            for _ in range(3 if width <= 10 else 1):
                begin = time.process_time()
                texts = {key: recognize(outputs, width) for key, outputs in utterances.items()}
                times.append(time.process_time() - begin)
            reply[f"{name} {width}"] = (min(times), texts)
    reply["peak"] = 1024 * resource.getrusage(resource.RUSAGE_SELF).ru_maxrss
    json.dump(reply, sys.stdout)


if __name__ == "__main__":
    main()
