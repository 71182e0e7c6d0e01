"""Times the lattice commands at ten times the length of a lattice, the count of lattices, and n.

The long lattice is AN4's test set joined end to end, and then ten times over: 6 and 59 minutes.
Kaldi is not run, since its MBR tables alone would take 7 GiB.
"""

import gzip
import random
import shlex
import subprocess
import tempfile
from collections.abc import Iterator
from pathlib import Path

from lattices import alignment_lexicon, reference_ids
from measure import argument_parser, measure, print_table, processor_name

SCALE = "--acoustic-scale=0.1"
THROUGH = "ark:{lattices} ark:/dev/null"

# Each command with the options that its row shows, and its other arguments.
CASES = {
    "lattice-copy": THROUGH,
    "lattice-best-path": f"{SCALE} {THROUGH}",
    "lattice-to-nbest --n=100": f"{SCALE} {THROUGH}",
    "lattice-to-nbest --n=100 --unique": f"{SCALE} {THROUGH}",
    "lattice-prune": f"{SCALE} {THROUGH}",
    "lattice-determinize-pruned --minimize": f"{SCALE} --max-mem=0 {THROUGH}",
    "lattice-push": THROUGH,
    "lattice-to-fst": THROUGH,
    "lattice-align-words": f"{{boundaries}} {{model}} {THROUGH}",
    "lattice-align-words-lexicon": f"{{lexicon}} {{model}} {THROUGH}",
    "lattice-align-phones": f"--replace-output-symbols {{model}} {THROUGH}",
    "lattice-to-post": f"{SCALE} {THROUGH}",
    "lattice-to-ctm-conf": f"{SCALE} ark:{{lattices}} /dev/null",
    "lattice-oracle": "ark:{lattices} ark:{ids} ark:/dev/null",
    "score": "{lattices} {words} {text}",
}


def join_lattices(archive: str, repeats: int) -> Iterator[str]:
    """The lines of one lattice that goes through each of a text archive's in turn."""
    offset = 0
    for record in archive.strip().split("\n\n") * repeats:
        lines = [line.split() for line in record.splitlines()[1:]]
        end = offset + 1 + max(int(fields[0]) for fields in lines)
        for source, *rest in lines:
            is_arc = len(rest) > 1
            head = f"{offset + int(rest[0])} {rest[1]}" if is_arc else f"{end} 0"
            yield " ".join([str(offset + int(source)), head, *(rest[2:] if is_arc else rest)])
        offset = end
    yield str(offset)


def copy(program: Path, archive: bytes, wspecifier: str) -> bytes:
    command = [str(program), "lattice-copy", "ark:-", wspecifier]
    return subprocess.run(command, input=archive, check=True, capture_output=True).stdout


def make_long(archive: str, transcripts: list[str], repeats: int) -> list[str]:
    """One lattice made of all, and then its transcripts."""
    lattice = "\n".join(["long ", *join_lattices(archive, repeats), "\n"])
    said = ([word for line in t.splitlines() for word in line.split()[1:]] for t in transcripts)
    return [lattice, *(f"long {' '.join(words * repeats)}\n" for words in said)]


def make_many(archive: str, transcripts: list[str], repeats: int) -> list[str]:
    """Each lattice and transcript under several keys."""
    return [
        "".join(f"{i}-{record}{end}" for i in range(repeats) for record in t.strip().split(end))
        for t, end in [(archive, "\n\n"), *((transcript, "\n") for transcript in transcripts)]
    ]


def write_inputs(folder: Path, texts: list[str], an4: Path, program: Path) -> dict[str, Path]:
    folder.mkdir()
    files = {name: folder / name for name in ("lattices", "ids", "text", "lexicon")}
    files["lexicon"].write_text(alignment_lexicon(an4))
    copy(program, texts[0].encode(), f"ark:{files['lattices']}")
    files["ids"].write_text(texts[1])
    files["text"].write_text(texts[2])
    return files | {
        "model": an4 / "model/0.trans_mdl",
        "words": an4 / "lang/words.txt",
        "boundaries": an4 / "lang/phones/word_boundary.int",
    }


def write_network(folder: Path, slots: int, program: Path) -> dict[str, Path]:
    """A confusion network whose slots have two words and an epsilon, and a noisy reference."""
    draws, vocabulary = random.Random(0), range(1, 5001)
    words = iter(draws.choices(vocabulary, [1 / rank for rank in vocabulary], k=3 * slots))
    lines, reference = ["network "], ["network"]
    for slot, (first, second, absent) in enumerate(zip(words, words, words, strict=True)):
        lines += [f"{slot} {slot + 1} {word} 1,1,1" for word in (0, first, second)]
        reference += draws.choices([[str(first)], [str(absent)], []], [60, 5, 35])[0]
    files = {name: folder / f"{name}{slots}" for name in ("lattices", "ids")}
    copy(program, "\n".join([*lines, str(slots), "\n"]).encode(), f"ark:{files['lattices']}")
    files["ids"].write_text(" ".join(reference) + "\n")
    return files


def growth(program: Path, lines: list[str], inputs: list[dict[str, Path]]) -> list[str]:
    """The time and the memory, each before and after."""
    small, large = (
        measure([program, *(word.format(**files) for word in shlex.split(line))])
        for line, files in zip(lines, inputs, strict=True)
    )
    return [
        f"{1000 * small.cpu_seconds:,.0f} → {1000 * large.cpu_seconds:,.0f}",
        f"{small.peak_bytes / 2**20:.0f} → {large.peak_bytes / 2**20:.0f}",
    ]


def main() -> None:
    options = argument_parser(__doc__, needs_kaldi=False).parse_args()
    program, an4 = options.build.resolve() / "chainlat", options.data.resolve() / "an4"
    lattices = gzip.decompress((an4 / "lattices/lat.1.gz").read_bytes())
    archive = copy(program, lattices, "ark,t:-").decode()
    transcripts = [reference_ids(an4), (an4 / "corpus/test/text").read_text()]
    with tempfile.TemporaryDirectory() as folder:
        long, many = (
            [
                write_inputs(
                    Path(folder, name + str(n)), make(archive, transcripts, n), an4, program
                )
                for n in (repeats, 10 * repeats)
            ]
            for name, make, repeats in (("long", make_long, 1), ("many", make_many, 5))
        )
        print(f"CPU time and peak memory on one core of {processor_name()}\n")
        header = ["Command", "Length, ms", "Length, MiB", "Count, ms", "Count, MiB"]
        rows = []
        for name, arguments in CASES.items():
            lines = 2 * [f"{name} {arguments}"]
            rows.append([f"`{name}`", *growth(program, lines, long), *growth(program, lines, many)])
        print_table(header, rows)

        deep = 2 * [{"lattices": an4 / "lattices/deep.gz"}]
        rows = []
        for name in ("lattice-to-nbest", "lattice-to-nbest --unique"):
            lines = [f"{name} --n={n} {SCALE} {THROUGH}" for n in (1000, 10000)]
            rows.append([f"`{name}`", *growth(program, lines, deep)])
        print()
        print_table(["From n = 1,000 to 10,000", "ms", "MiB"], rows)

        networks = [write_network(Path(folder), slots, program) for slots in (4000, 40000)]
        lines = 2 * [f"lattice-oracle {CASES['lattice-oracle']}"]
        rows = [["`lattice-oracle`", *growth(program, lines, networks)]]
        print()
        print_table(["From 4,000 slots to 40,000", "ms", "MiB"], rows)


if __name__ == "__main__":
    main()
