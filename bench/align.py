"""Forced alignment: a batch beside torchaudio, long recordings, Kaldi, and boundary errors.

Each part needs only its own peer: `batch` torchaudio, `kaldi` Kaldi's programs, and `boundaries`
transformers and praatio.
"""

import argparse
import json
import random
import statistics
import subprocess
import tempfile
import time
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path

import numpy as np
from numpy.typing import NDArray

import chainlat
from measure import argument_parser, measure, print_table, processor_name

FRAME_SHIFT = 0.02
Outputs = NDArray[np.float32]


def read_corpus(data: Path, condition: str) -> list[tuple[Outputs, list[str]]]:
    lines = (data / "lvcsr" / "text").read_text().splitlines()
    texts = {key: words for key, *words in map(str.split, lines)}
    table = chainlat.read_table(f"ark:{data}/lvcsr/{condition}.ark", chainlat.MATRIX)
    return [(outputs, texts[key]) for key, outputs in table]


def batch(args: argparse.Namespace) -> None:
    import torch
    import torchaudio  # type: ignore[import-not-found, import-untyped, unused-ignore]

    from chainlat.torch import forced_align

    torch.set_num_threads(1)
    aligner = chainlat.Aligner(args.data / "lvcsr" / "tokens.txt", FRAME_SHIFT)
    corpus = read_corpus(args.data, "clean")[:64]
    numbers = {name: number for number, name in enumerate(aligner.units.names)}
    outputs = [torch.tensor(matrix, device=args.device) for matrix, _ in corpus]
    targets = [
        torch.tensor([numbers[c] for c in "|".join(words)], dtype=torch.int32, device=args.device)
        for _, words in corpus
    ]
    padded = [torch.nn.utils.rnn.pad_sequence(part, True) for part in (outputs, targets)]
    lengths = [torch.tensor([*map(len, part)], device=args.device) for part in (outputs, targets)]
    texts = [words for _, words in corpus]

    def theirs() -> list[torch.Tensor]:
        pairs = zip(outputs, targets, strict=True)
        return [torchaudio.functional.forced_align(x[None], y[None])[0][0] for x, y in pairs]

    def ours() -> torch.Tensor:
        return forced_align(padded[0], padded[1], lengths[0], lengths[1])[0]

    same = sum(torch.equal(a, b[: len(a)]) for a, b in zip(theirs(), ours(), strict=True))
    contenders: dict[str, Callable[[], object]] = {
        f"torchaudio {torchaudio.__version__}, one at a time": theirs,
        "`forced_align`": ours,
        "`Aligner.align_batch`": lambda: aligner.align_batch(padded[0], texts, lengths[0]),
    }
    on_gpu = args.device != "cpu"
    clock = time.perf_counter if on_gpu else time.process_time
    times: dict[str, list[float]] = {name: [] for name in contenders}
    for _ in range(args.repeats):
        for name, run in contenders.items():
            begin = clock()
            run()
            if on_gpu:
                torch.cuda.synchronize()
            times[name].append(clock() - begin)
    medians = [statistics.median(runs) for runs in times.values()]
    machine = torch.cuda.get_device_name() if on_gpu else processor_name()
    print(f"{machine}: {int(lengths[0].sum())} frames; {same} of 64 paths are torchaudio's")
    rows = [
        [name, f"{1e3 * median:.2f}", f"{medians[0] / median:.1f}"]
        for name, median in zip(times, medians, strict=True)
    ]
    print_table(["Batch of 64", "ms", "Speed-up"], rows)


@dataclass
class Recording:
    outputs: Outputs
    words: list[str]
    truth: dict[int, tuple[float, float]]
    """By index, where the words that are spoken fall in their own utterances."""


def join(args: argparse.Namespace, condition: str, hours: float, lost: float) -> Recording:
    """Shuffles the utterances again and again, with `lost` of them missing from each side."""
    corpus, generator = read_corpus(args.data, condition), random.Random(args.seed)
    aligner = chainlat.Aligner(args.data / "lvcsr" / "tokens.txt", FRAME_SHIFT)
    alone = [aligner.align(outputs, words).words for outputs, words in corpus]
    parts, recording, frames = [], Recording(np.zeros(0, np.float32), [], {}), 0
    while frames * FRAME_SHIFT < 3600 * hours:
        for index in generator.sample(range(len(corpus)), len(corpus)):
            (outputs, words), draw, offset = corpus[index], generator.random(), frames * FRAME_SHIFT
            if offset >= 3600 * hours:
                break
            is_written, is_spoken = draw >= lost, not lost <= draw < 2 * lost
            for word in alone[index] if is_written and is_spoken else ():
                times = offset + word.start, offset + word.end
                recording.truth[len(recording.words) + word.index] = times
            recording.words += words if is_written else []
            if is_spoken:
                parts.append(outputs)
                frames += len(outputs)
    recording.outputs = np.concatenate(parts)
    return recording


def long_row(args: argparse.Namespace, recording: Recording, flags: list[str]) -> list[str]:
    with tempfile.TemporaryDirectory() as folder:
        chainlat.write_table(f"ark:{folder}/ark", chainlat.MATRIX, [("long", recording.outputs)])
        Path(folder, "text").write_text(" ".join(["long", *recording.words]) + "\n")
        command: list[str | Path] = [args.build / "chainlat", "align", *flags, "--format=json"]
        command += [f"--tokens={args.data}/lvcsr/tokens.txt", f"--output-dir={folder}"]
        usage = measure([*command, f"ark:{folder}/ark", f"ark:{folder}/text"])
        words = json.loads(Path(folder, "long.json").read_text())["words"]
    truth = recording.truth
    errors = [
        max(
            abs(word["start"] - truth[word["index"]][0]), abs(word["end"] - truth[word["index"]][1])
        )
        for word in words
        if word["index"] in truth
    ]
    placed, surplus = sum(error <= 0.2 + 1e-6 for error in errors), len(words) - len(errors)
    shares = [f"{placed / len(truth):.2%}", f"{surplus / len(words):.2%}"]
    return [f"{usage.cpu_seconds:.2f}", f"{usage.peak_bytes / 1e6:.0f}", *shares]


def long(args: argparse.Namespace) -> None:
    allow = ["--allow-mismatch"]
    cases = [("clean", 1, 0.03, allow), ("noisy", 1, 0.03, allow), ("clean", 10, 0.03, allow)]
    cases += [("clean", 1, 0.03, []), ("clean", 1, 0, [])]
    rows = [
        [
            f"{hours} h, {condition}, {lost:.0%} missing, {flags[0] if flags else 'no flag'}",
            *long_row(args, join(args, condition, hours, lost), flags),
        ]
        for condition, hours, lost, flags in cases
    ]
    print_table([processor_name(), "Seconds", "MB", "Within 0.2 s", "Surplus"], rows)


def kaldi(args: argparse.Namespace) -> None:
    an4 = args.data / "an4"
    ids = dict(map(str.split, (an4 / "lang" / "words.txt").read_text().splitlines()))
    lines = map(str.split, (an4 / "corpus" / "test" / "text").read_text().splitlines())
    text = "".join(f"{key} {' '.join(ids[word] for word in words)}\n" for key, *words in lines)
    model, rows, results = an4 / "model" / "0.trans_mdl", [], []
    with tempfile.TemporaryDirectory() as folder:
        inputs = [an4 / "model" / "tree", model, an4 / "lang" / "L.fst"]
        compiler = [args.kaldi_bin / "compile-train-graphs", *inputs, "ark:-", f"ark:{folder}/fsts"]
        subprocess.run(compiler, input=text, text=True, check=True, capture_output=True)
        files = [model, f"ark:{folder}/fsts", f"ark:{an4}/outputs/test_loglikes.ark"]
        for name, programs in {
            "Kaldi": args.kaldi_bin,
            "chainlat": args.build / "kaldi-bin",
        }.items():
            usage = measure([programs / "align-compiled-mapped", *files, f"ark,t:{folder}/ali"])
            results.append(Path(folder, "ali").read_text().splitlines())
            same = len(set(results[0]) & set(results[-1]))
            rows.append([name, f"{usage.cpu_seconds:.3f}", f"{same} of {len(results[0])}"])
    print_table(["align-compiled-mapped", "Seconds", "Kaldi's alignments"], rows)


def boundaries(args: argparse.Namespace) -> None:
    from praatio import textgrid  # type: ignore[import-untyped]

    from chainlat.recipe.audio import read_utterances
    from chainlat.recipe.pretrained import PretrainedRecognizer

    model, folder = PretrainedRecognizer(args.model, "cpu"), args.data / "public" / "praatio"
    cases = []
    for audio, grid in [("bobby.wav", "bobby_words.TextGrid"), ("mary.wav", "mary.TextGrid")]:
        outputs = np.concatenate([*model.outputs(read_utterances(folder / audio)[0])])
        cases.append((outputs, textgrid.openTextgrid(folder / grid, False).getTier("word").entries))
    rows = []
    for widen in (0, 0.04, 0.1):
        aligner, starts, ends = (
            chainlat.Aligner(model.units, model.frame_shift, widen=widen),
            [],
            [],
        )
        for outputs, marked in cases:
            words = aligner.align(outputs, [entry.label for entry in marked]).words
            starts += [word.start - entry.start for word, entry in zip(words, marked, strict=True)]
            ends += [word.end - entry.end for word, entry in zip(words, marked, strict=True)]
        sizes = np.abs(starts + ends)
        figures = sizes.mean(), sizes.max(), np.mean(starts), np.mean(ends)
        rows.append([widen, len(sizes), *(f"{1e3 * figure:.0f}" for figure in figures)])
    print_table(
        ["Widened", "Boundaries", "Mean error, ms", "Worst", "Starts late", "Ends late"], rows
    )


def main() -> None:
    parts = {part.__name__: part for part in (batch, long, kaldi, boundaries)}
    parser = argument_parser(__doc__, needs_kaldi=False)
    parser.add_argument("part", choices=parts, nargs="?", default="batch")
    parser.add_argument("--device", default="cpu", help="for batch")
    parser.add_argument("--repeats", type=int, default=15, help="for batch")
    parser.add_argument("--seed", type=int, default=1, help="for long")
    parser.add_argument("--model", default="facebook/wav2vec2-base-960h", help="for boundaries")
    args = parser.parse_args()
    if args.part == "kaldi" and args.kaldi_bin is None:
        parser.error("kaldi needs --kaldi-bin")
    parts[args.part](args)


if __name__ == "__main__":
    main()
