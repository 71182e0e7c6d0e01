"""Times every lattice command beside Kaldi's, on one core, and compares their peak memory."""

import gzip
import shlex
import subprocess
import tempfile
from pathlib import Path

from measure import Usage, argument_parser, measure, print_table, processor_name

SCALE = "--acoustic-scale=0.1"

Inputs = dict[str, Path | str]

# What each row adds to the command's name, and its arguments. Paths are filled in by name.
CASES = [
    ("lattice-to-nbest", "--n=100", f"{SCALE} ark:{{lattices}} ark:/dev/null"),
    ("lattice-1best", "", f"{SCALE} ark:{{lattices}} ark:/dev/null"),
    ("lattice-best-path", "", f"{SCALE} ark:{{lattices}} ark:/dev/null ark:/dev/null"),
    ("nbest-to-linear", "", "ark:{nbest}" + 4 * " ark:/dev/null"),
    ("linear-to-nbest", "", "ark:{alignments} ark,s,cs:{words} '' '' ark:/dev/null"),
    ("nbest-to-lattice", "", "ark:{nbest} ark:/dev/null"),
    ("nbest-to-ctm", "", "ark:{nbest} /dev/null"),
    ("lattice-copy", "", "ark:{lattices} ark:/dev/null"),
    ("lattice-copy", "--write-compact=false", "ark:{lattices} ark:/dev/null"),
    ("lattice-copy", "(to text)", "ark:{lattices} ark,t:/dev/null"),
    ("lattice-copy", "(from text)", "ark:{text} ark:/dev/null"),
    ("lattice-scale", "", f"{SCALE} ark:{{lattices}} ark:/dev/null"),
    ("lattice-add-penalty", "", "--word-ins-penalty=1 ark:{lattices} ark:/dev/null"),
    ("lattice-prune", "--beam=6", f"{SCALE} ark:{{lattices}} ark:/dev/null"),
    ("lattice-determinize-pruned", "", f"{SCALE} ark:{{lattices}} ark:/dev/null"),
    ("lattice-determinize-pruned", "--minimize", f"{SCALE} ark:{{lattices}} ark:/dev/null"),
    ("lattice-determinize-pruned", "(state-level)", "--beam=20 ark:{raw} ark:/dev/null"),
    (
        "lattice-determinize-phone-pruned",
        "(state-level)",
        "--beam=20 {model} ark:{raw} ark:/dev/null",
    ),
    ("lattice-push", "", "ark:{lattices} ark:/dev/null"),
    ("lattice-compose", "", "--phi-label={backoff} ark:{lattices} {grammar} ark:/dev/null"),
    ("lattice-union", "", "ark:{shallow} ark:{shallow} ark:/dev/null"),
    ("lattice-combine", "", f"{SCALE} ark:{{lattices}} ark:{{shallow}} ark:/dev/null"),
    ("lattice-boost-ali", "", "--silence-phones=1 {model} ark:{lattices} ark:{best} ark:/dev/null"),
    ("lattice-align-words-lexicon", "", "{lexicon} {model} ark:{shallow} ark:/dev/null"),
    ("lattice-rmali", "", "ark:{lattices} ark:/dev/null"),
    ("lattice-to-fst", "", "ark:{lattices} ark:/dev/null"),
    ("lattice-align-words", "", "{boundaries} {model} ark:{lattices} ark:/dev/null"),
    ("lattice-align-phones", "", "{model} ark:{lattices} ark:/dev/null"),
    ("lattice-to-post", "", f"{SCALE} ark:{{lattices}} ark:/dev/null"),
    ("lattice-mbr-decode", "", f"{SCALE} ark:{{lattices}} ark:/dev/null"),
    ("lattice-to-ctm-conf", "", f"{SCALE} ark:{{lattices}} /dev/null"),
    ("lattice-oracle", "", "ark:{lattices} ark:{references} ark:/dev/null"),
    ("lattice-depth", "", "ark:{lattices}"),
    ("ali-to-phones", "", "{model} ark:{alignments} ark:/dev/null"),
    ("compute-wer", "", "--text ark:{words} ark:{words}"),
]

# What steps/score_kaldi.sh runs for the settings that `score` has by default.
RECIPE = """set -e
for penalty in 0.0 0.5 1.0; do for weight in $(seq 7 17); do
  lattice-scale --inv-acoustic-scale=$weight "ark:$1" ark:- |
    lattice-add-penalty --word-ins-penalty=$penalty ark:- ark:- |
    lattice-best-path ark:- ark,t:- | compute-wer --mode=present "ark:$2" ark:-
done; done"""


def reference_ids(an4: Path) -> str:
    ids = dict(line.split() for line in (an4 / "lang/words.txt").read_text().splitlines())
    lines = (line.split() for line in (an4 / "corpus/test/text").read_text().splitlines())
    return "".join(f"{key} {' '.join(ids[word] for word in words)}\n" for key, *words in lines)


def alignment_lexicon(an4: Path) -> str:
    """The corpus's lexicon in ids, with each phone marked by its place in the word."""
    words, phones = (
        dict(map(str.split, (an4 / "lang" / name).read_text().splitlines()))
        for name in ("words.txt", "phones.txt")
    )
    lines = [f"0 0 {phones['SIL']}"]
    for word, *spelling in map(str.split, (an4 / "corpus/lexicon.txt").read_text().splitlines()):
        places = "S" if len(spelling) == 1 else "B" + "I" * (len(spelling) - 2) + "E"
        ids = [phones[f"{phone}_{place}"] for phone, place in zip(spelling, places, strict=True)]
        lines.append(" ".join([words[word], words[word], *ids]))
    return "\n".join(lines) + "\n"


def make_inputs(folder: Path, an4: Path, kaldi: Path) -> Inputs:
    """Unzips the deep lattices, and has Kaldi derive the other inputs from them."""
    made = (
        "lattices",
        "text",
        "nbest",
        "alignments",
        "words",
        "references",
        "shallow",
        "best",
        "lexicon",
    )
    files = {name: folder / name for name in made}
    files["lattices"].write_bytes(gzip.decompress((an4 / "lattices/deep.gz").read_bytes()))
    files["shallow"].write_bytes(gzip.decompress((an4 / "lattices/lat.1.gz").read_bytes()))
    files["lexicon"].write_text(alignment_lexicon(an4))
    files["references"].write_text(reference_ids(an4))
    for line in (
        "lattice-copy ark:lattices ark,t:text",
        f"lattice-best-path {SCALE} ark:lattices ark:/dev/null ark:best",
        f"lattice-to-nbest --n=100 {SCALE} ark:lattices ark:nbest",
        "nbest-to-linear ark:nbest ark,t:alignments ark,t:words",
    ):
        name, *args = line.split()
        subprocess.run([kaldi / name, *args], cwd=folder, check=True, capture_output=True)
    for table in (files["alignments"], files["words"]):
        table.write_text("".join(sorted(table.read_text().splitlines(keepends=True))))
    symbols = dict(map(str.split, (an4 / "lang/words.txt").read_text().splitlines()))
    return {
        **files,
        "backoff": symbols["#0"],
        "symbols": an4 / "lang/words.txt",
        "grammar": an4 / "lang/G.fst",
        "truth": an4 / "corpus/test/text",
        "raw": an4 / "lattices/raw.ark",
        "model": an4 / "model/0.trans_mdl",
        "boundaries": an4 / "lang/phones/word_boundary.int",
    }


def compare(
    case: tuple[str, str, str], files: Inputs, folders: list[Path], repeats: int
) -> list[str]:
    name, variant, arguments = case
    is_option = variant.startswith("--")
    args = [variant] * is_option + [word.format(**files) for word in shlex.split(arguments)]
    theirs, ours = (measure([folder / name, *args], repeats=repeats) for folder in folders)
    return row(f"`{name} {variant}`" if is_option else f"`{name}` {variant}".strip(), theirs, ours)


def compare_scoring(files: Inputs, kaldi: Path, program: Path) -> list[str]:
    theirs = measure(["bash", "-c", RECIPE, "-", files["lattices"], files["references"]], kaldi, 1)
    ours = measure([program, "score", files["lattices"], files["symbols"], files["truth"]], None, 1)
    return row("`score` (Kaldi: 33 pipelines)", theirs, ours)


def row(title: str, theirs: Usage, ours: Usage) -> list[str]:
    return [
        title,
        f"{1000 * theirs.cpu_seconds:,.0f}",
        f"{1000 * ours.cpu_seconds:,.0f}",
        f"{theirs.cpu_seconds / ours.cpu_seconds:.1f}",
        f"{theirs.peak_bytes / 2**20:.1f}",
        f"{ours.peak_bytes / 2**20:.1f}",
    ]


def main() -> None:
    parser = argument_parser(__doc__)
    parser.add_argument("--repeats", type=int, default=3, help="runs, of which the least counts")
    parser.add_argument("--only", default="", help="time the commands whose names contain this")
    options = parser.parse_args()
    folders = [options.kaldi_bin.resolve(), options.build.resolve() / "kaldi-bin"]
    with tempfile.TemporaryDirectory() as folder:
        files = make_inputs(Path(folder), options.data.resolve() / "an4", folders[0])
        cases = [case for case in CASES if options.only in case[0]]
        rows = [compare(case, files, folders, options.repeats) for case in cases]
        if options.only in "score":
            rows.append(compare_scoring(files, folders[0], folders[1].parent / "chainlat"))
    print(f"CPU time and peak memory on one core of {processor_name()}\n")
    header = ["Command", "Kaldi, ms", "chainlat, ms", "Speed-up", "Kaldi, MiB", "chainlat, MiB"]
    print_table(header, rows)


if __name__ == "__main__":
    main()
