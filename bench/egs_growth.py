"""Times the egs and preparation commands at a usual size and at ten times that."""

import itertools
import random
import shlex
import tempfile
from pathlib import Path

from measure import argument_parser, measure, print_table, processor_name

# Each line runs in a folder with the inputs of one size.
PRELUDE = """set -eo pipefail
repeat() { for i in $(seq $((SCALE * $1))); do cat $2; done; }
egs() { repeat 28 an4/egs/constrained.ark; }
units="an4/model/tree an4/model/0.trans_mdl" norm=an4/model/normalization.fst
supervise() { chain-get-supervision --frame-subsampling-factor=3 "$@" ark:-; }
cut_up() { nnet3-chain-get-egs --frame-subsampling-factor=3 "$@" ark,s,cs:- ark:-; }
"""
CASES = {
    "Copy, 10,388 egs": "egs | nnet3-chain-copy-egs --frame-shift=1 ark:- ark:-",
    "Shuffle, `--buffer-size=5000`": "egs | nnet3-chain-shuffle-egs --buffer-size=5000 ark:- ark:-",
    "Shuffle, `--max-memory=64M`": "egs | nnet3-chain-shuffle-egs --max-memory=64M ark:- ark:-",
    "Subset": "egs | nnet3-chain-subset-egs ark:- ark:-",
    "Merge": "egs | nnet3-chain-merge-egs --minibatch-size=128 ark:- ark:-",
    "Discriminative merge, 10,120 egs": "repeat 40 an4/egs/degs/degs.ark | "
    "nnet3-discriminative-merge-egs --minibatch-size=128 ark:- ark:-",
    "`egs-info --den-fst`, 1,113 egs": "repeat 3 an4/egs/constrained.ark | "
    "egs-info --den-fst=an4/model/den.fst ark:-",
    "Normalise, 1,024 egs": "repeat 16 an4/egs/constrained_unnormalized.ark | "
    "nnet3-chain-normalize-egs $norm ark:- ark:-",
    "Phone LM, 500,000 phones": "chain-est-phone-lm --ngram-order=5 --no-prune-ngram-order=2 "
    "--num-extra-lm-states=$((SCALE * 2000)) ark:phones.txt lm.fst",
    "`den.fst` from that LM": "chain-make-den-fst $units lm.fst den.fst normalization.fst",
    "Egs from 1,000 utterances": "supervise $units ark:short.txt | "
    "cut_up --num-frames=140,100,160 $norm ark:short.ark",
    "Egs from one of 5 minutes": "supervise $units ark:long.txt | "
    "cut_up --num-frames=140,100,160 $norm ark:long.ark",
    "The same as one unconstrained example": "supervise --convert-to-pdfs=false $units "
    "ark:long.txt | cut_up --num-frames=-1 --max-states=1000000 "
    "--transition-model=an4/model/0.trans_mdl ark:long.ark",
}
PHONE_FRAMES = 9


def write_utterances(stem: Path, utterances: list[list[str]]) -> None:
    """Their phones with lengths, and features of one dimension."""
    with stem.with_suffix(".txt").open("w") as lengths, stem.with_suffix(".ark").open("w") as ark:
        for i, phones in enumerate(utterances):
            print(f"{i:06}", " ; ".join(f"{p} {PHONE_FRAMES}" for p in phones), file=lengths)
            print(f"{i:06} [", "\n0" * (len(phones) * PHONE_FRAMES), "]", file=ark)


def make_inputs(folder: Path, an4: Path, scale: int) -> None:
    folder.mkdir()
    (folder / "an4").symlink_to(an4.resolve())
    said = [line.split()[1:] for line in (an4 / "model/phones.ark").read_text().splitlines()]
    usable = [phones for phones in said if len(phones) * PHONE_FRAMES > 102]
    write_utterances(
        folder / "short", list(itertools.islice(itertools.cycle(usable), 1000 * scale))
    )
    stream = itertools.cycle(itertools.chain.from_iterable(said))
    write_utterances(
        folder / "long", [list(itertools.islice(stream, 30_000 * scale // PHONE_FRAMES))]
    )
    rng, alphabet = random.Random(0), sorted({phone for phones in said for phone in phones})[:40]
    lines = (f"u {' '.join(rng.choices(alphabet, k=50))}\n" for _ in range(10_000 * scale))
    (folder / "phones.txt").write_text("".join(lines))


def main() -> None:
    args = argument_parser(__doc__, needs_kaldi=False).parse_args()
    program = shlex.quote(str((args.build / "chainlat").resolve()))
    rows = {title: [title] for title in CASES}
    with tempfile.TemporaryDirectory() as root:
        for scale in (1, 10):
            folder = Path(root) / str(scale)
            make_inputs(folder, args.data / "an4", scale)
            for title, line in CASES.items():
                setup = f"cd {shlex.quote(str(folder))}; SCALE={scale}; {PRELUDE}"
                command = ["bash", "-c", setup + line.replace("egs-info", f"{program} egs-info")]
                usage = measure(command, args.build / "kaldi-bin", repeats=1)
                rows[title] += [f"{usage.cpu_seconds:.2f}", f"{usage.peak_bytes / 2**20:.0f}"]
    print(f"CPU time and the largest process's peak memory, on {processor_name()}.\n")
    print_table(["Job", "Seconds", "MiB", "At ten times: seconds", "MiB"], list(rows.values()))


if __name__ == "__main__":
    main()
