"""Times the timing and scoring commands on one lattice of an hour: AN4's test set, ten times over.

Kaldi is not run, since its MBR tables alone would take 7 GiB.
"""

import gzip
import shlex
import subprocess
import tempfile
from collections.abc import Iterator
from pathlib import Path

from lattices import reference_ids
from measure import argument_parser, measure, print_table, processor_name

REPEATS = 10

CASES = {
    "lattice-align-words": "{boundaries} {model} ark:{lattice} ark:/dev/null",
    "lattice-align-phones": "--replace-output-symbols {model} ark:{lattice} ark:/dev/null",
    "lattice-to-post": "--acoustic-scale=0.1 ark:{lattice} ark:/dev/null",
    "lattice-to-ctm-conf": "--acoustic-scale=0.1 ark:{lattice} /dev/null",
    "lattice-oracle": "ark:{lattice} ark:{ids} ark:/dev/null",
    "score": "{lattice} {words} {text}",
}


def join_lattices(archive: str) -> Iterator[str]:
    """The lines of one lattice that goes through each of a text archive's in turn."""
    offset = 0
    for record in archive.strip().split("\n\n") * REPEATS:
        lines = [line.split() for line in record.splitlines()[1:]]
        end = offset + 1 + max(int(fields[0]) for fields in lines)
        for source, *rest in lines:
            is_arc = len(rest) > 1
            head = f"{offset + int(rest[0])} {rest[1]}" if is_arc else f"{end} 0"
            yield " ".join([str(offset + int(source)), head, *(rest[2:] if is_arc else rest)])
        offset = end
    yield str(offset)


def join_transcripts(text: str) -> str:
    words = [word for line in text.splitlines() for word in line.split()[1:]]
    return f"hour {' '.join(words * REPEATS)}\n"


def make_inputs(folder: Path, an4: Path, program: Path) -> dict[str, Path]:
    def copy(data: bytes, wspecifier: str) -> bytes:
        command = [str(program), "lattice-copy", "ark:-", wspecifier]
        return subprocess.run(command, input=data, check=True, capture_output=True).stdout

    files = {name: folder / name for name in ("lattice", "ids", "text")}
    archive = copy(gzip.decompress((an4 / "lattices/lat.1.gz").read_bytes()), "ark,t:-").decode()
    copy("\n".join(["hour ", *join_lattices(archive), "\n"]).encode(), f"ark:{files['lattice']}")
    files["ids"].write_text(join_transcripts(reference_ids(an4)))
    files["text"].write_text(join_transcripts((an4 / "corpus/test/text").read_text()))
    return files | {
        "model": an4 / "model/0.trans_mdl",
        "words": an4 / "lang/words.txt",
        "boundaries": an4 / "lang/phones/word_boundary.int",
    }


def main() -> None:
    options = argument_parser(__doc__).parse_args()
    program = options.build.resolve() / "chainlat"
    rows = []
    with tempfile.TemporaryDirectory() as folder:
        files = make_inputs(Path(folder), options.data.resolve() / "an4", program)
        for name, arguments in CASES.items():
            usage = measure([program, name, *(a.format(**files) for a in shlex.split(arguments))])
            rows.append([f"`{name}`", f"{usage.cpu_seconds:.2f}", round(usage.peak_bytes / 2**20)])
    print(f"CPU time and peak memory on one core of {processor_name()}\n")
    print_table(["Command", "Seconds", "MiB"], rows)


if __name__ == "__main__":
    main()
