"""Faults that any command can meet, tried on each of its inputs and outputs in turn."""

import gzip
import importlib
import os
import random
import re
import resource
import shutil
import signal
import subprocess
from pathlib import Path

import pytest

# "<name" is an input that `corpus` makes, and ">" an output. PRINTS marks a report on standard
# output. A new command needs a line here, or in a module of support/command_lines, which has
# LINES of its own and a `prepare(folder, chainlat, sample)` that adds their inputs to the corpus.
LINES = """
chain-objective --device=cpu <den.fst ark:<egs ark:<outputs ark:> ark:> PRINTS
chain-benchmark --device=cpu --repeats=1 <den.fst ark:<egs PRINTS
chain-est-phone-lm ark:<phones.txt >
chain-make-den-fst <tree <model <lm.fst > >
chain-get-supervision <tree <model ark:<lengths.txt ark:>
nnet3-chain-get-egs --num-frames=-1 --online-ivectors=ark:<ivectors --online-ivector-period=10
  <normalization.fst ark:<features ark:<supervision ark:>
nnet3-chain-e2e-get-egs --num-frames=WIDTHS
  <normalization.fst ark:<features ark:<graphs.txt <model ark:>
nnet3-chain-normalize-egs <normalization.fst ark:<egs ark:>
egs-info --den-fst=<den.fst ark:<egs PRINTS
nnet3-chain-copy-egs --weights=ark:<weights.txt ark:<egs ark:> ark:>
nnet3-chain-shuffle-egs ark:<egs ark:>
nnet3-chain-subset-egs --n=1 ark:<egs ark:>
nnet3-chain-merge-egs --minibatch-size=1:2 ark:<egs ark:>
nnet3-discriminative-copy-egs ark:<degs ark:>
nnet3-discriminative-shuffle-egs ark:<degs ark:>
nnet3-discriminative-subset-egs --n=1 ark:<degs ark:>
nnet3-discriminative-merge-egs --minibatch-size=1:2 ark:<degs ark:>
discriminative-objective --log-priors=<priors.txt <model ark:<degs ark:<degs-outputs ark:> PRINTS
lattice-best-path --word-symbol-table=<words.txt ark:<lattices ark:> ark:>
lattice-1best ark:<lattices ark:>
lattice-to-nbest --n=2 ark:<lattices ark:>
nbest-to-linear ark:<nbest ark:> ark:> ark:> ark:>
linear-to-nbest ark:<alignments ark:<best.txt ark:<costs.txt ark:<more-costs ark:>
nbest-to-lattice ark:<nbest ark:>
nbest-to-ctm ark:<nbest >
lattice-copy --include=<keys.txt ark:<lattices.txt ark:>
lattice-scale --acoustic-scale=0.1 ark:<lattices ark:>
lattice-add-penalty --word-ins-penalty=1 ark:<lattices ark:>
lattice-rmali ark:<lattices ark:>
lattice-to-fst ark:<lattices ark:>
lattice-prune --beam=5 ark:<lattices ark:>
lattice-determinize-pruned --beam=5 ark:<lattices ark:>
lattice-align-words <word_boundary.txt <model ark:<lattices ark:>
lattice-align-phones <model ark:<lattices ark:>
ali-to-phones <model ark:<alignments ark:>
lattice-to-post ark:<lattices ark:> ark:>
lattice-mbr-decode ark:<lattices ark:> ark:> ark:> ark:>
lattice-to-ctm-conf ark:<lattices ark:<best.txt >
lattice-oracle --write-lattices=ark:> ark:<lattices ark:<best.txt ark:> ark:>
lattice-depth ark:<lattices ark:>
lattice-draw --format=dot --key=LAST --word-symbol-table=<words.txt ark:<lattices >
score ark:<lattices <words.txt <text.txt PRINTS
compute-wer ark:<text.txt ark:<best.txt PRINTS
completion PRINTS
reference PRINTS
"""
SUBJECTS = [
    importlib.import_module(f"support.command_lines.{path.stem}")
    for path in sorted(Path(__file__).resolve().parents[1].glob("support/command_lines/*.py"))
]
COMMANDS = {
    name: words
    for lines in [LINES, *(subject.LINES for subject in SUBJECTS)]
    for name, *words in map(str.split, re.split(r"\n\b", lines.strip()))
}
# Commands that read or write whole folders, and have such tests of their own.
EXEMPT = {"doctor", "kaldi-links"}.union(*(getattr(subject, "EXEMPT", ()) for subject in SUBJECTS))
DATA = Path(__file__).resolve().parent.parent / "data"
STORED = DATA / "discriminative"
MEMORY_CAP = 2 << 30


def rows(key, count):
    return f"{key} [\n" + "".join(f"{row} {row % 7}\n" for row in range(count)) + "]\n"


@pytest.fixture(scope="module")
def corpus(chainlat, sample, tmp_path_factory):
    """A folder with two records of each kind. The names of typed files end in .txt."""
    folder = tmp_path_factory.mktemp("corpus")

    def make(line):
        return chainlat(*line.split(), cwd=folder)

    def keep_two(command, source, name):
        chainlat(command, f"ark:{source}", "ark,scp:all,all.scp", cwd=folder)
        chainlat(command, "scp:head -n 2 all.scp |", f"ark:{name}", cwd=folder)
        return (folder / "all.scp").read_text().split()[0:4:2]

    def keep_outputs(source, following, name):
        data = source.read_bytes()
        (folder / name).write_bytes(data[: data.index(following.encode() + b" \0B")])

    for name in ("den.fst", "normalization.fst", "tree", "words.txt"):
        shutil.copyfile(sample / name, folder / name)
    shutil.copyfile(sample / "0.trans_mdl", folder / "model")
    shutil.copyfile(sample / "word_boundary.int", folder / "word_boundary.txt")
    shutil.copyfile(STORED / "log_priors.txt", folder / "priors.txt")

    keys = keep_two("nnet3-chain-copy-egs", sample / "egs.ark", "egs")
    keep_outputs(sample / "output.ark", (folder / "all.scp").read_text().split()[4], "outputs")
    (folder / "weights.txt").write_text("".join(f"{key} 0.5\n" for key in keys))
    keep_two("nnet3-discriminative-copy-egs", STORED / "egs.ark", "degs")
    (folder / "unzipped").write_bytes(gzip.decompress((STORED / "output.ark.gz").read_bytes()))
    keep_outputs(folder / "unzipped", (folder / "all.scp").read_text().split()[4], "degs-outputs")

    keys = keep_two("lattice-copy", sample / "lat.ark", "lattices")
    (folder / "keys.txt").write_text("".join(f"{key}\n" for key in keys))
    references = (sample / "text").read_text().splitlines(keepends=True)
    (folder / "text.txt").write_text("".join(r for r in references if r.split()[0] in keys))
    make("lattice-copy ark:lattices ark,t:lattices.txt")
    make("lattice-to-nbest --n=2 ark:lattices ark:nbest")
    make("lattice-1best ark:lattices ark:one")
    make("nbest-to-linear ark:one ark:alignments ark,t:best.txt ark,t:costs.txt ark:more-costs")
    make("ali-to-phones model ark:alignments ark,t:phones.txt")
    make("ali-to-phones --write-lengths model ark:alignments ark,t:lengths.txt")
    make("chain-est-phone-lm ark:phones.txt lm.fst")
    make("chain-get-supervision tree model ark:lengths.txt ark:supervision")

    lines = make("lattice-best-path ark:one ark:/dev/null ark,t:-").text.splitlines()
    ids = {key: rest for key, *rest in map(str.split, lines)}
    (folder / "features").write_text("".join(rows(key, len(ids[key])) for key in ids))
    (folder / "ivectors").write_text("".join(rows(key, len(ids[key]) // 10 + 1) for key in ids))
    with (folder / "graphs.txt").open("w") as graphs:
        for key, labels in ids.items():
            arcs = "".join(f"{i} {i + 1} {label} 0\n" for i, label in enumerate(labels))
            graphs.write(f"{key}\n{arcs}{len(labels)}\n\n")
    for subject in SUBJECTS:
        subject.prepare(folder, chainlat, sample)
    widths = ",".join(str(len(labels)) for labels in ids.values())
    return folder, {"WIDTHS": widths, "LAST": keys[-1]}


class Case:
    """One command in a folder of its own. Inputs and outputs are known by their place in it."""

    def __init__(self, program, name, corpus, folder):
        source, values = corpus
        self.program, self.name, self.folder = program, name, folder
        self.prints = "PRINTS" in COMMANDS[name]
        self.prefixes, self.files, self.inputs, self.outputs = [], [], [], []
        for place, word in enumerate(word for word in COMMANDS[name] if word != "PRINTS"):
            prefix, sign, file = re.fullmatch(r"([^<>]*)([<>]?)(.*)", word).groups()
            self.prefixes.append(re.sub("[A-Z]+", lambda found: values[found[0]], prefix))
            self.files.append(f"out{place}" if sign == ">" else file)
            if sign == ">":
                self.outputs.append(place)
            elif sign == "<":
                self.inputs.append(place)
                shutil.copyfile(source / file, folder / file)
        self.source = source

    def start(self, changes, env=None, **options):
        files = [changes.get(place, file) for place, file in enumerate(self.files)]
        return subprocess.Popen(
            [
                self.program,
                self.name,
                "--print-args=false",
                *map(str.__add__, self.prefixes, files),
            ],
            cwd=self.folder,
            env={"PATH": os.environ["PATH"], "TMPDIR": str(self.folder), **(env or {})},
            **{"stdout": subprocess.PIPE, "stderr": subprocess.PIPE, **options},
        )

    def run(self, changes, **options):
        """Gives the exit status, standard output and the lines of the log."""
        with self.start(changes, **options) as process:
            try:
                printed, log = process.communicate(timeout=60)
            finally:
                process.kill()
        return process.returncode, printed, log.decode(errors="replace").splitlines()

    def written(self, printed):
        timed = self.name == "chain-benchmark"
        files = [(self.folder / self.files[place]).read_bytes() for place in self.outputs]
        return [b"" if timed else printed, *files]

    def result(self, changes):
        status, printed, log = self.run(changes)
        assert status == 0, (changes, log)
        return self.written(printed)

    def refuses(self, changes, pattern, **options):
        status, _, log = self.run(changes, **options)
        assert status == 1, (changes, log)
        assert [line for line in log if line.startswith("ERROR")] == log[-1:], (changes, log)
        assert re.search(pattern, log[-1]), (changes, log)

    def read(self, place):
        return (self.folder / self.files[place]).read_bytes()

    def replace(self, place, data):
        (self.folder / "changed").unlink(missing_ok=True)
        (self.folder / "changed").write_bytes(data)
        return {place: "changed"}


@pytest.fixture(params=COMMANDS)
def case(request, build, corpus, tmp_path):
    return Case(build / "chainlat", request.param, corpus, tmp_path)


def test_no_command_is_left_out(chainlat):
    names = re.findall(r"^### (\S+)$", chainlat("reference").text, re.M)
    assert set(names) == {*COMMANDS, *EXEMPT}


def test_a_full_disk_is_an_error(case):
    for place in case.outputs:
        case.refuses({place: "/dev/full"}, "/dev/full: No space left")
    if case.prints:
        with Path("/dev/full").open("wb") as full:
            case.refuses({}, "standard output: No space left", stdout=full)


def test_a_closed_pipe_is_an_error(case):
    reading, writing = os.pipe()
    os.close(reading)
    for changes in [{place: "-"} for place in case.outputs] + [{}] * case.prints:
        case.refuses(changes, "standard output: Broken pipe", stdout=writing)
    os.close(writing)


def test_a_failing_command_is_an_error(case):
    for place in case.outputs:
        case.refuses({place: "| cat >/dev/null; exit 3"}, "exit status 3")
    for place in case.inputs:
        case.refuses({place: f"cat {case.files[place]}; exit 3 |"}, "exit status 3")


def test_an_interruption_is_no_success_and_leaves_nothing(case):
    before = {path.name for path in case.folder.iterdir()} | set(case.files)
    for place in case.inputs:
        held = {place: f"cat {case.files[place]}; kill -INT 0; sleep 60 |"}
        status, _, log = case.run(held, start_new_session=True, preexec_fn=heed_interruptions)
        assert status == -signal.SIGINT, log
        assert {path.name for path in case.folder.iterdir()} <= before


def heed_interruptions():
    """A shell starts its background jobs with the signal ignored."""
    signal.signal(signal.SIGINT, signal.SIG_DFL)


def test_an_input_is_never_overwritten(case):
    for source in case.inputs:
        before = case.read(source)
        for target in case.outputs:
            case.refuses({target: f"./{case.files[source]}"}, "both an input and an output")
            assert case.read(source) == before
        with (case.folder / case.files[source]).open("ab") as same:
            case.refuses({}, "both an input and an output", stdout=same)
        assert case.read(source) == before


def test_a_missing_prefix_is_suggested(case):
    for place, prefix in enumerate(case.prefixes):
        if prefix.endswith("ark:") and (case.name, place) != ("score", 0):  # That takes a file too.
            case.prefixes[place] = prefix.removesuffix("ark:")
            case.refuses({}, f'did you mean "ark:{case.files[place]}"')
            case.prefixes[place] = prefix


def test_a_file_of_the_wrong_kind_is_named(case):
    for place in case.inputs:
        wrong = "model" if case.files[place] == "tree" else "tree"
        case.refuses({place: str(case.source / wrong)}, f"looks like a {wrong}")


# Sound files that do not go with the rest of the corpus.
STRANGERS = {
    "model": (DATA / "models" / "triples.mdl").read_bytes(),
    "tree": b"ContextDependency 1 0 ToPdf CE 0 EndContextDependency\n",
    "words.txt": b"<eps> 0\nother 9999\n",
    "word_boundary.txt": b"9999 nonword\n",
    "priors.txt": b"[ -1 -2 ]\n",
    "lm.fst": b"0 0 9999 9999\n0\n",
    "den.fst": b"0 0 9999 9999\n0\n",
    "normalization.fst": b"0 0 1 1\n0\n",
}
# lattice-draw shows the number of a word that has no name.
COMPARERS = [
    name
    for name, words in COMMANDS.items()
    if name != "lattice-draw" and any(word.partition("<")[2] in STRANGERS for word in words)
]


@pytest.mark.parametrize("case", COMPARERS, indirect=True)
def test_a_file_from_another_system_is_named(case):
    for place in case.inputs:
        if case.files[place] in STRANGERS:
            _, _, log = case.run(case.replace(place, STRANGERS[case.files[place]]))
            assert re.search(r"^(ERROR|WARNING).*changed", "\n".join(log), re.M), (place, log)


def cap_memory():
    resource.setrlimit(resource.RLIMIT_AS, (MEMORY_CAP, MEMORY_CAP))


@pytest.mark.slow
def test_damage_gets_one_message_within_the_memory_cap(case):
    generator = random.Random(1)
    for place in case.inputs:
        data = case.read(place)
        if b"\0" not in data:
            continue
        key = r", key \S+" if case.prefixes[place].endswith("ark:") else ""
        cut = case.replace(place, data[:-3])
        case.refuses(cut, rf"changed{key}, offset \d+: .*ends early", preexec_fn=cap_memory)
        # In Kaldi's files a 4 comes before each integer; in OpenFst's most are aligned.
        integers = [found.end() for found in re.finditer(b"\4|\0(?=[^\0])", data)]
        for at in integers[:4] + generator.choices(integers, k=4):
            changes = case.replace(place, data[:at] + b"\xf0\xff\xff\x7f" + data[at + 4 :])
            status, _, log = case.run(changes, preexec_fn=cap_memory)
            assert status in (0, 1), (place, at, log)
            assert "out of memory" not in "".join(log), (place, at)


def test_typed_files_may_be_untidy(case):
    expected = case.result({})
    for place in case.inputs:
        if case.files[place].endswith(".txt"):
            text = case.read(place).replace(b" ", b"\t")
            # A blank line ends a graph, so more may stand only where there is one.
            gap = b"\n\n" if b"\n\n" in text else b"\n"
            text = text.replace(gap, gap + b"\n").replace(b"\n", b" \r\n").rstrip()
            assert case.result(case.replace(place, b"\xef\xbb\xbf\r\n" + text)) == expected


def test_any_allocation_may_fail(case, build):
    """Tries about 40 of a command's allocations, or all with CHAINLAT_EXHAUSTIVE=1."""
    case.program = build / "tests" / "scarcity" / "chainlat_scarce"
    if not case.program.exists():
        pytest.skip("configure with -DCHAINLAT_TESTS=ON")
    kept = 2 if case.name in ("chain-objective", "chain-benchmark") else 0  # The memory ledger's.

    def run(fail_at):
        status, printed, log = case.run({}, env={"FAIL_AT": str(fail_at)})
        assert status in (0, 1), (fail_at, log)
        unspent, leaked = map(int, log.pop().split())
        assert leaked <= kept, (fail_at, log)
        return status, printed, log, fail_at - unspent

    status, printed, _, count = run(1 << 30)
    assert status == 0
    expected = case.written(printed)
    for n in range(count, 0, -1 if "CHAINLAT_EXHAUSTIVE" in os.environ else -1 - count // 40):
        status, printed, log, _ = run(n)
        if status == 0:
            assert case.written(printed) == expected, (n, log)
        else:
            assert "memory" in log[-1], (n, log)
