"""What every command shares: options, help, links, completion, the reference and progress."""

import os
import pty
import re
import select
import shlex
import subprocess

import pytest


@pytest.fixture
def scale(chainlat):
    """Runs lattice-scale on one arc whose costs are both 1. The result also has `costs`."""

    def run(*options, status=0):
        lattice = b"a\n0 1 5 1,1,\n1\n\n"
        result = chainlat(
            "lattice-scale", *options, "ark:-", "ark,t:-", stdin=lattice, status=status
        )
        result.costs = result.text.split()[4] if status == 0 else None
        return result

    return run


@pytest.fixture(scope="module")
def names(chainlat):
    return re.findall(r"^  (\S+) {1,}[A-Z]", chainlat("--help").text, re.M)


def test_options_are_spelled_as_in_kaldi(scale):
    assert scale("--acoustic_scale=2", "--LM-Scale= 3 ").costs == "3,2,"
    assert scale("--lm-scale=2", "--lm-scale=4", "--").costs == "4,1,"


def test_the_command_line_overrides_configs_wherever_they_stand(scale, tmp_path):
    (tmp_path / "a").write_text("--lm-scale=2\n--acoustic-scale=3\n")
    (tmp_path / "b").write_text("# Only a comment\n--acoustic-scale=4  # and another\n")
    assert scale(f"--config={tmp_path}/a").costs == "2,3,"
    assert scale("--lm-scale=5", f"--config={tmp_path}/a", f"--config={tmp_path}/b").costs == "5,4,"


def test_a_config_may_be_untidy(scale, tmp_path):
    text = "\ufeff--lm-scale=2 \r\n\r\n\t--acoustic-scale\t=\t0.5\t# naïve"
    (tmp_path / "a").write_bytes(text.encode())
    assert scale(f"--config={tmp_path}/a").costs == "2,0.5,"


@pytest.mark.parametrize(
    ("text", "message"),
    [
        (b"\nlm_scale=2", 'line 2: expected --name=value, not "lm_scale=2"'),
        (b"#\n--lm-scale=0,5", 'line 2: --lm-scale: expected a number such as 0.5, not "0,5"'),
        (b"--lm-scale=2 --acoustic-scale=3", "line 1: --lm-scale: expected a number"),
        (b"--lm-scal=2", "line 1: there is no option --lm-scal; did you mean --lm-scale?"),
        (b"#\r--lm-scale=2\r", "line 1: a carriage return inside the line"),
        ("--lm-scale=2".encode("utf-16"), "line 1: the text is UTF-16"),
        (b"-- config = other", "line 1: a config file cannot name another"),
    ],
)
def test_a_bad_config_names_its_line(scale, tmp_path, text, message):
    (tmp_path / "a").write_bytes(text)
    assert f"{tmp_path}/a, {message}" in scale(f"--config={tmp_path}/a", status=1).log


@pytest.mark.parametrize(
    ("line", "message"),
    [
        ("latice-copy", "did you mean lattice-copy?"),
        ("best-path", "did you mean lattice-best-path?"),
        ("lattice_to_nbest", "did you mean lattice-to-nbest?"),
        ("help latice-copy", "did you mean lattice-copy?"),
        ("gmm-align", "there is no command gmm-align; chainlat --help lists them"),
        ("--verbose=1 lattice-copy", "options go after the command"),
        ("lattice-prune --baem=4 ark:a ark:b", "did you mean --beam?"),
        ("lattice-prune --verbos=1 ark:a ark:b", "did you mean --verbose?"),
        ("lattice-prune --colour ark:a ark:b", "there is no option --colour; --help lists them"),
        ("lattice-prune -beam=4 ark:a ark:b", "did you mean --beam=4?"),
        ("lattice-prune --beam 4 ark:a ark:b", '--beam: expected "=" and a number'),
        ("lattice-prune ark:a ark:b --beam=4", "options go before the other arguments"),
        ("lattice-prune --config=absent ark:a ark:b", "cannot read absent"),
        ("score --mode=any a b c", '--mode: expected strict, present or all, not "any"'),
        ("lattice-draw --format=png ark:a", '--format: expected svg, dot or auto, not "png"'),
        ("lattice-oracle --wildcard-symbols=3,4 a b c", "--wildcard-symbols: expected ids such as"),
        ("lattice-prune ark:a", "1 argument is too few; usage: lattice-prune [options] <"),
        ("lattice-prune ark:a ark:b ark:c", "3 arguments are too many"),
        ("compute-wer ark:- ark:-", "standard input: only one input can come from it"),
    ],
)
def test_mistakes_are_explained(chainlat, tmp_path, line, message):
    result = chainlat(*line.split(), status=1, cwd=tmp_path)
    assert message in result.log.splitlines()[-1]
    assert not result.stdout
    assert not list(tmp_path.iterdir())


def test_the_echoed_command_line_can_be_pasted(chainlat, build, sample):
    args = ["lattice-copy", f"ark:cat '{sample}/lat.ark' |", "ark:/dev/null"]
    echo = chainlat(*args).stderr.decode().splitlines()[0]
    assert shlex.split(echo) == [str(build / "chainlat"), *args]


def test_logs_have_kaldis_form_and_follow_the_verbosity(scale):
    assert re.fullmatch(r"(LOG \(lattice-scale\S+\) .*\n)+", scale("--print-args=false").log)
    assert scale("--print-args=false", "--verbose=-1").log == ""


def test_help_comes_before_anything_else(chainlat):
    text = chainlat("help", "lattice-prune").text
    assert "Usage: chainlat lattice-prune [options] <lattice-rspecifier>" in text
    assert re.search(r"--beam=10\S*  \(float\)", text)
    assert chainlat("lattice-prune", "-h").text == text
    assert chainlat("lattice-prune", "--bad", "ark:a", "--help").text == text
    assert chainlat("lattice-prune", status=1).log.startswith(text)
    assert re.fullmatch(r"chainlat \d+\.\d+\.\d+\n", chainlat("--version").text)


def test_help_and_reference_agree_and_every_default_is_valid(chainlat, names):
    _, *parts = re.split(r"^### (\S+)$", chainlat("reference").text, flags=re.M)
    assert parts[::2] == names
    assert len(set(names)) == len(names) > 40
    for name, section in zip(names, parts[1::2], strict=True):
        own, _, _ = chainlat(name, "--help").text.partition("Options of every command")
        options = re.findall(r'^  (--[^=\s]+)="?(.*?)"?  \(\w+\)$', own, re.M)
        assert options == re.findall(r"^\| `(\S+)` \| \w+ \| `?(.*?)`? \|", section, re.M)
        assert len(dict(options)) == len(options)
        chainlat(name, *map("=".join, options), "--help=true")


def test_links_run_their_commands_and_replace_only_links(chainlat, names, sample, tmp_path):
    for _ in range(2):
        chainlat("kaldi-links", tmp_path / "bin")
    links = {link.name for link in (tmp_path / "bin").iterdir()}
    assert {"lattice-copy", "nnet3-chain-merge-egs"} < links <= set(names) - {"score", "doctor"}
    command = [tmp_path / "bin/lattice-copy", f"ark:{sample}/lat.ark", "ark,t:-"]
    copied = subprocess.run(command, capture_output=True, check=True)
    assert copied.stdout == (sample / "lat.txt").read_bytes()

    (tmp_path / "lattice-copy").write_text("a program")
    assert "is not a link" in chainlat("kaldi-links", tmp_path, status=1).log
    assert (tmp_path / "lattice-copy").read_text() == "a program"


@pytest.mark.parametrize(
    ("words", "expected"),
    [
        ("chainlat nnet3-chain-s", ["nnet3-chain-shuffle-egs", "nnet3-chain-subset-egs"]),
        ("chainlat lattice-prune --be", ["--beam="]),
        ("chainlat lattice-prune --pr", ["--print-args"]),
        ("chainlat lattice-prune file", []),
    ],
)
def test_bash_completes_commands_and_options(chainlat, words, expected):
    script = chainlat("completion").text + (
        f'COMP_WORDS=({words}); COMP_CWORD={words.count(" ")}; _chainlat; echo "${{COMPREPLY[@]}}"'
    )
    result = subprocess.run(["bash"], input=script, capture_output=True, text=True, check=True)
    assert sorted(result.stdout.split()) == expected


def test_outputs_that_share_standard_output_keep_their_order(chainlat, sample):
    text = chainlat("lattice-best-path", f"ark:{sample}/lat.ark", "ark,t:-", "ark,t:-").text
    keys = [line.split()[0] for line in text.splitlines()]
    assert keys[::2] == keys[1::2] != []


@pytest.mark.parametrize(
    "line",
    [
        "lattice-oracle {lattices} scp:list ark:out",
        "lattice-to-ctm-conf {lattices} scp:list out",
        "lattice-to-ctm-conf {lattices} ark:words scp:list out",
    ],
)
def test_a_failed_look_up_ends_the_run_at_once(chainlat, sample, tmp_path, line):
    lattices = f"ark:{sample}/lat.ark"
    chainlat("lattice-best-path", lattices, "ark,t:words", cwd=tmp_path)
    key = (tmp_path / "words").read_text().split()[0]
    (tmp_path / "list").write_text(f"{key} words:{len(key) + 1}[0:1]\n")
    name, *args = (word.format(lattices=lattices) for word in line.split())
    log = chainlat(name, "--print-args=false", *args, status=1, cwd=tmp_path).log
    assert re.fullmatch(r"ERROR .*scp:list.*a range cannot be taken.*\n", log)


def test_examples_without_weight_give_no_average(chainlat, sample, tmp_path):
    key = (sample / "objf.txt").read_text().split()[0]
    (tmp_path / "weights").write_text(f"{key} 0\n")
    egs = f"ark:nnet3-chain-copy-egs --weights=ark:weights 'ark:{sample}/egs.ark' ark:- |"
    arguments = ("--device=cpu", sample / "den.fst", egs, f"ark:{sample}/output.ark")
    log = chainlat("chain-objective", *arguments, cwd=tmp_path).log
    assert "Scored 1 examples" in log
    assert "Overall" not in log


def test_a_misleading_output_name_gets_a_warning(chainlat, sample, tmp_path):
    log = chainlat("lattice-copy", f"ark:{sample}/lat.ark", "ark:lat.gz", cwd=tmp_path).log
    assert 'lat.gz will not be gzipped; for that, write to "| gzip -c >lat.gz"' in log


@pytest.mark.parametrize(
    ("script", "status", "message"),
    [
        ('lattice-copy "ark:$1" ark,t:out <&- >&- 2>&-', 0, ""),
        ('trap "" CHLD; exec lattice-copy "ark:cat $1 |" ark,t:out', 0, ""),
        ('lattice-copy "ark:$1" ark:- >&-', 1, "cannot write standard output"),
        ("lattice-copy ark:- ark:out <&-", 1, "standard input"),
        ('ulimit -f 8; lattice-copy "ark:$1" ark:out', 1, "cannot write out: File too large"),
    ],
)
def test_odd_surroundings_lose_nothing_unnoticed(build, sample, tmp_path, script, status, message):
    result = subprocess.run(
        ["bash", "-c", script, "bash", sample / "lat.ark"],
        cwd=tmp_path,
        env={"PATH": f"{build}/kaldi-bin:{os.environ['PATH']}"},
        capture_output=True,
        text=True,
        check=False,
    )
    assert result.returncode == status
    assert message in result.stderr
    if status == 0:
        assert (tmp_path / "out").read_text() == (sample / "lat.txt").read_text()


def test_an_offset_may_pass_4_gib(chainlat, sample, tmp_path):
    with (tmp_path / "sparse").open("wb") as file:
        file.seek(5 << 30)
        file.write((sample / "lat.ark").read_bytes())
    copied = chainlat("lattice-copy", f"ark:{tmp_path}/sparse:{5 << 30}", "ark,t:-").text
    (tmp_path / "sparse").unlink()
    assert copied == (sample / "lat.txt").read_text()


def wait_for(screen, pattern, shown=b""):
    """Reads on from `shown` until the pattern appears."""
    while not re.search(pattern, shown):
        assert select.select([screen], [], [], 60)[0], shown
        shown += os.read(screen, 1 << 16)
    return shown


class HeldCopy:
    """Runs lattice-copy on an scp list whose third entry waits until `finish` is called."""

    def __init__(self, build, sample, folder, output, *, on_terminal=True, **env):
        first = f"{sample}/lat.ark:{(sample / 'lat.ark').read_bytes().index(b' ') + 1}"
        (folder / "list").write_text(f"a {first}\nb {first}\nc cat; printf '\\n0\\n' |\n")
        self.screen, stderr = pty.openpty() if on_terminal else os.pipe()
        self.process = subprocess.Popen(
            [build / "chainlat", "lattice-copy", f"scp:{folder}/list", output],
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            stderr=stderr,
            env={"PATH": os.environ["PATH"], "TERM": "xterm", **env},
        )
        os.close(stderr)
        self.shown = b""

    def wait_for(self, pattern):
        self.shown = wait_for(self.screen, pattern, self.shown)

    def finish(self):
        self.process.communicate(timeout=60)
        assert self.process.returncode == 0
        self.wait_for(rb"LOG .*\n")
        os.close(self.screen)
        return self.shown


def test_progress_is_shown_only_on_a_terminal(build, sample, tmp_path):
    def start(name, output="ark:/dev/null", **options):
        (tmp_path / name).mkdir()
        copy = HeldCopy(build, sample, tmp_path / name, output, **options)
        copy.wait_for(b"\n")  # The echo of its command line.
        return copy

    quiet = [
        start("log", on_terminal=False),
        start("pipe", "ark:-"),
        start("dumb", TERM="dumb"),
        start("off", CHAINLAT_NO_PROGRESS="1"),
    ]
    shown = start("terminal")
    shown.wait_for(rb"\rlattice-copy: 2 read \(\d\d%\), 2 written, \d:(?!01)\d\d\x1b\[K")
    assert b"\r\x1b[KLOG" in shown.finish()
    for copy in quiet:
        assert b"\x1b" not in copy.finish()


def test_a_transcript_does_not_share_the_line_of_progress(build, sample):
    screen, stderr = pty.openpty()
    words = f"--word-symbol-table={sample}/words.txt"
    with subprocess.Popen(
        [build / "chainlat", "lattice-mbr-decode", words, "ark:-", "ark:/dev/null"],
        stdin=subprocess.PIPE,
        stderr=stderr,
        env={"TERM": "xterm"},
    ) as process:
        shown = wait_for(screen, rb"\d:\d\d\x1b\[K")
        process.communicate(b"said\n0 1 5 1,1,1\n1\n\n", timeout=60)
    assert b"\r\x1b[Ksaid " in wait_for(screen, rb"said ", shown)
    os.close(stderr)
    os.close(screen)
