"""Times the building of graphs and the rescoring of lattices beside Kaldi, on one core."""

import gzip
import os
import random
import shlex
import shutil
import subprocess
import tarfile
import tempfile
from collections.abc import Iterator
from pathlib import Path

from measure import (
    ROOT,
    Usage,
    argument_parser,
    measure,
    print_table,
    processor_name,
    single_threaded_environment,
)

GRAMMAR = "arpa2fst --disambig-symbol=#0 --read-symbol-table="
HEADER = ["Work", "Kaldi, s", "chainlat, s", "Speed-up", "Kaldi, MB", "chainlat, MB", "Output"]


class Toolkits:
    """Runs command lines, in the current folder, with Kaldi's programs or ours."""

    def __init__(self, kaldi: Path, build: Path, repeats: int) -> None:
        self.kaldi, self.program, self.repeats = kaldi, build / "chainlat", repeats

    def prepare(self, script: str) -> None:
        env = single_threaded_environment(self.kaldi)
        subprocess.run(["bash", "-ec", script], env=env, check=True, capture_output=True)

    def ours(self, line: str) -> Usage:
        return measure([self.program, *shlex.split(line)], repeats=self.repeats)

    def both(self, line: str, output: str) -> tuple[Usage, Usage, float]:
        """Gives the usage of each, and the size of our output as a part of Kaldi's."""
        theirs = measure(shlex.split(line), self.kaldi, self.repeats)
        size = Path(output).stat().st_size
        ours = self.ours(line)
        return theirs, ours, Path(output).stat().st_size / size


def row(title: str, theirs: Usage, ours: Usage, size: float) -> list[str]:
    return [
        title,
        f"{theirs.cpu_seconds:.2f}",
        f"{ours.cpu_seconds:.3f}",
        f"{theirs.cpu_seconds / ours.cpu_seconds:.1f}",
        f"{theirs.peak_bytes / 1e6:,.0f}",
        f"{ours.peak_bytes / 1e6:,.0f}",
        f"{size:.2f}",
    ]


def in_turn(a: Usage, b: Usage) -> Usage:
    peak = max(a.peak_bytes, b.peak_bytes)
    return Usage(a.cpu_seconds + b.cpu_seconds, a.wall_seconds + b.wall_seconds, peak)


def unpack(data: Path, lm: str, tree: str) -> None:
    with tarfile.open(data / "lvcsr/lang.tar.gz") as archive:
        archive.extractall(filter="data")
    Path("lm.arpa").write_bytes(gzip.decompress((data / f"lvcsr/{lm}.arpa.gz").read_bytes()))
    Path("model").mkdir()
    shutil.copyfile(data / "workloads" / tree / "tree", "model/tree")
    shutil.copyfile(data / "workloads" / tree / "0.trans_mdl", "model/final.mdl")


def labels_of(table: Path) -> dict[str, str]:
    return dict(line.split() for line in table.read_text().splitlines())


def compare_graphs(tools: Toolkits, data: Path) -> Iterator[list[str]]:
    grammar = tools.both(f"{GRAMMAR}lang/words.txt lm.arpa lang/G.fst", "lang/G.fst")
    yield row("`arpa2fst`", *grammar)
    script = ROOT / "bench/kaldi_mkgraph.sh"
    ours = tools.ours("mkgraph --self-loop-scale 1.0 lang model ours")
    theirs = measure([script, "lang", "model", "theirs", "1.0", "1.0"], tools.kaldi, repeats=1)
    size = Path("ours/HCLG.fst").stat().st_size / Path("theirs/HCLG.fst").stat().st_size
    yield row(
        "`arpa2fst` and `mkgraph`", in_turn(grammar[0], theirs), in_turn(grammar[1], ours), size
    )

    an4 = data / "an4"
    labels = labels_of(an4 / "lang/words.txt")
    lines = map(str.split, (an4 / "corpus/train/text").read_text().splitlines())
    texts = (f"{key} {' '.join(labels[word] for word in words)}\n" for key, *words in lines)
    Path("text").write_text("".join(texts))
    files = shlex.join(
        str(an4 / name) for name in ("model/gmm/tree", "model/gmm/final.mdl", "lang/L.fst")
    )
    line = f"compile-train-graphs {files} ark:text ark:graphs"
    yield row("`compile-train-graphs`, AN4", *tools.both(line, "graphs"))


def compare_rescoring(tools: Toolkits, data: Path) -> Iterator[list[str]]:
    """The lattices are Kaldi's, of the noisy outputs on a CTC graph of the pruned model."""
    lvcsr = shlex.quote(str(data / "lvcsr"))
    tools.prepare(f"""
        {shlex.quote(str(data.parent / "kaldi/make-ctc-graph"))} \\
          {lvcsr}/tokens.txt {lvcsr}/pruned.arpa.gz ctc
        latgen-faster-mapped --acoustic-scale=1.5 --beam=16 --max-active=7000 --lattice-beam=8 \\
          --phone-determinize=false {lvcsr}/ctc.mdl ctc/TLG.fst ark:{lvcsr}/noisy.ark ark:lattices
        {shlex.quote(str(tools.program))} {GRAMMAR}ctc/words.txt lm.arpa G.fst
        fstproject --project_type=output ctc/G.fst | fstarcsort >old.fst
        fstproject --project_type=output G.fst | fstarcsort >new.fst""")
    labels = labels_of(Path("ctc/words.txt"))
    with Path("lm.arpa").open() as text, Path("labels.arpa").open("w") as out:
        for line in text:
            first, *rest = line.split() or [""]
            print(first, *(labels.get(field, field) for field in rest), file=out)
    marks = f"--bos-symbol={labels['<s>']} --eos-symbol={labels['</s>']}"
    for title, command, output in (
        ("`arpa-to-const-arpa`", f"arpa-to-const-arpa {marks} labels.arpa G.carpa", "G.carpa"),
        (
            "`lattice-lmrescore`, pruned model out",
            "lattice-lmrescore --lm-scale=-1 ark:lattices old.fst ark:bare",
            "bare",
        ),
        ("`lattice-lmrescore`, model in", "lattice-lmrescore ark:bare new.fst ark:out", "out"),
        (
            "`lattice-lmrescore-const-arpa`",
            "lattice-lmrescore-const-arpa ark:bare G.carpa ark:out",
            "out",
        ),
    ):
        yield row(title, *tools.both(command, output))


def write_model(words: list[str], count: int) -> None:
    """A trigram with `count` bigrams and as many trigrams, of words drawn by Zipf's law."""
    rng = random.Random(0)

    def draw() -> str:
        return words[int(len(words) ** rng.random()) - 1]

    bigrams: dict[str, None] = {}
    trigrams: dict[str, None] = {}
    while len(bigrams) < count:
        a, b, c = draw(), draw(), draw()
        bigrams[f"{a} {b}"] = bigrams[f"{b} {c}"] = None
        trigrams[f"{a} {b} {c}"] = None
    orders = [["<s>", "</s>", *words], sorted(bigrams), sorted(trigrams)]
    with Path("lm.arpa").open("w") as out:
        out.write("\\data\\\n")
        out.writelines(f"ngram {n}={len(ngrams)}\n" for n, ngrams in enumerate(orders, 1))
        for n, ngrams in enumerate(orders, 1):
            out.write(f"\\{n}-grams:\n")
            backoff = " -0.4" if n < 3 else ""
            out.writelines(f"{-5 * rng.random():.3f} {ngram}{backoff}\n" for ngram in ngrams)
        out.write("\\end\\\n")


def write_utterance(words: list[str], count: int) -> None:
    """A transcript, and a lattice with four words to choose from in each place."""
    rng = random.Random(0)
    places = [rng.sample(words, 4) for _ in range(count)]
    Path("text").write_text(f"key {' '.join(place[0] for place in places)}\n")
    arcs = (f"{i} {i + 1} {word} 0,1,1_1\n" for i, place in enumerate(places) for word in place)
    Path("lattice").write_text(f"key\n{''.join(arcs)}{count}\n\n")


def measure_growth(tools: Toolkits, ngrams: int) -> Iterator[list[str]]:
    labels = labels_of(Path("lang/words.txt"))
    words = [word for word in labels if word[0] not in "<#"]
    random.Random(0).shuffle(words)
    lines = [
        f"{GRAMMAR}lang/words.txt lm.arpa lang/G.fst",
        "arpa-to-const-arpa --read-symbol-table=lang/words.txt lm.arpa G.carpa",
        "mkgraph lang model ours",
        "compile-train-graphs --read-disambig-syms=lang/phones/disambig.int model/tree "
        "model/final.mdl lang/L_disambig.fst ark:text ark:/dev/null",
        "lattice-lmrescore --backoff=best ark:lattice lang/G.fst ark:/dev/null",
        "lattice-lmrescore-const-arpa ark:lattice G.carpa ark:/dev/null",
    ]
    runs = []
    for factor in (1, 10):
        write_model(words, factor * ngrams)
        write_utterance([labels[word] for word in words[:200]], factor * 1000)
        runs.append([tools.ours(line) for line in lines])
    for line, *usages in zip(lines, *runs, strict=True):
        times = (f"{usage.cpu_seconds:.3f}" for usage in usages)
        peaks = (f"{usage.peak_bytes / 1e6:,.0f}" for usage in usages)
        yield [f"`{line.split()[0]}`", *times, *peaks]


def main() -> None:
    parser = argument_parser(__doc__)
    parser.add_argument("--lm", choices=("pruned", "full"), default="full")
    parser.add_argument("--tree", choices=("biphone", "triphone"), default="biphone")
    parser.add_argument("--only", choices=("arpa2fst", "graphs", "rescoring", "growth"))
    parser.add_argument("--repeats", type=int, default=1, help="runs, of which the least counts")
    parser.add_argument("--bigrams", type=int, default=200_000, help="of growth's smaller model")
    parser.add_argument("--folder", type=Path, help="an empty one, to keep what is made")
    options = parser.parse_args()
    data = options.data.resolve()
    tools = Toolkits(options.kaldi_bin.resolve(), options.build.resolve(), options.repeats)
    print(f"CPU time and peak memory on one core of {processor_name()}\n")
    with tempfile.TemporaryDirectory() as folder:
        os.chdir(options.folder or folder)
        unpack(data, options.lm, options.tree)
        parts = {"graphs": compare_graphs, "rescoring": compare_rescoring}
        chosen = [part for name, part in parts.items() if options.only in (None, name)]
        if options.only == "arpa2fst":
            print_table(HEADER, [next(compare_graphs(tools, data))])
        if chosen:
            print_table(HEADER, [line for part in chosen for line in part(tools, data)])
        if options.only in (None, "growth"):
            print()
            header = ["Command", "Small, s", "Ten times, s", "Small, MB", "Ten times, MB"]
            print_table(header, list(measure_growth(tools, options.bigrams)))


if __name__ == "__main__":
    main()
