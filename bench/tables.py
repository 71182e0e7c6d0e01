"""Times tables and the discriminative objective at two sizes, beside Kaldi where it has the job."""

import re
import struct
import subprocess
import tempfile
from pathlib import Path

from measure import Usage, argument_parser, measure, print_table, processor_name

EXAMPLES = 640
TRANSCRIPTS = 50_000
MATRIX_HEADER = re.compile(rb"(\S+) \0BFM \x04(....)\x04(....)", re.S)

# Kaldi has no program that scores stored outputs.
OBJECTIVE = "discriminative-objective --criterion=smbr {model}"
JOBS = {
    "Copy an archive": "nnet3-discriminative-copy-egs ark:{0}/egs ark:/dev/null",
    "Copy through a list": "nnet3-discriminative-copy-egs scp:{0}/egs.scp ark:/dev/null",
    "Look up, `ark,s,cs`": "compute-wer ark:{0}/text ark,s,cs:{0}/text",
    "Look up, reversed `ark`": "compute-wer ark:{0}/text ark:{0}/reversed",
    "sMBR, outputs in a list": OBJECTIVE + " ark:{0}/egs scp:{0}/outputs.scp",
    "sMBR, outputs as ranges of one matrix": OBJECTIVE + " ark:{0}/egs scp:{0}/ranges.scp",
    "sMBR, all in one minibatch": OBJECTIVE + " ark:{0}/merged ark:{0}/merged-output",
}


def matrix_bytes(rows: int, cols: int, values: bytes) -> bytes:
    return b"\0BFM " + struct.pack("<bibi", 4, rows, 4, cols) + values


def make_files(folder: Path, program: Path, an4: Path, scale: int) -> None:
    """Repeats AN4's first discriminative example, and its output, under new keys."""
    output = (an4 / "outputs/degs.output.ark").read_bytes()
    header = MATRIX_HEADER.match(output)
    assert header is not None
    rows, cols = struct.unpack("<ii", header[2] + header[3])
    values, offset = output[header.end() :][: 4 * rows * cols], len(header[1]) + 1
    keys = [f"u{i:07}" for i in range(scale * EXAMPLES)]
    for name, source in (("first.scp", "degs.egs.ark"), ("outputs.scp", "degs.output.ark")):
        (folder / name).write_text("".join(f"{k} {an4}/outputs/{source}:{offset}\n" for k in keys))
    whole = matrix_bytes(rows * len(keys), cols, values * len(keys))
    key = f"merged-0-{len(keys)} "
    (folder / "merged-output").write_bytes(key.encode() + whole)
    (folder / "ranges.scp").write_text(
        "".join(
            f"{k} {folder}/merged-output:{len(key)}[{i * rows}:{(i + 1) * rows - 1}]\n"
            for i, k in enumerate(keys)
        )
    )
    for line in (
        f"nnet3-discriminative-copy-egs scp:first.scp ark,scp:{folder}/egs,egs.scp",
        f"nnet3-discriminative-merge-egs --minibatch-size={len(keys)} ark:egs ark:merged",
    ):
        subprocess.run([program, *line.split()], cwd=folder, check=True, capture_output=True)
    lines = [f"u{i:07} rubout g m e f three nine\n" for i in range(scale * TRANSCRIPTS)]
    (folder / "text").write_text("".join(lines))
    (folder / "reversed").write_text("".join(reversed(lines)))


def describe(usage: Usage) -> str:
    return f"{usage.cpu_seconds:.3f} s, {usage.peak_bytes / 2**20:.0f} MiB"


def main() -> None:
    args = argument_parser(__doc__).parse_args()
    program, an4 = (args.build / "chainlat").resolve(), (args.data / "an4").resolve()
    rows = []
    with tempfile.TemporaryDirectory() as small, tempfile.TemporaryDirectory() as large:
        make_files(Path(small), program, an4, 1)
        make_files(Path(large), program, an4, 10)
        for title, job in JOBS.items():
            lines = [job.format(f, model=an4 / "model/0.trans_mdl").split() for f in (small, large)]
            cells = [describe(measure([program, *line])) for line in lines]
            name, *words = lines[-1]
            has_kaldi = not job.startswith(OBJECTIVE)
            kaldi = describe(measure([args.kaldi_bin / name, *words])) if has_kaldi else ""
            rows.append([title, *cells, kaldi])
    print(f"Processor time and peak memory, on one core of {processor_name()}\n")
    print_table(["Job", "chainlat", "chainlat, 10 times", "Kaldi, 10 times"], rows)


if __name__ == "__main__":
    main()
