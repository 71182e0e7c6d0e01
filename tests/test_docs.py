"""Runs the examples of README.md and docs/, and follows their links.

The `sh`, `python` and `c` blocks of a page run in order, in one scratch folder that has the
checkout's build/, data/, examples/ and tests/. Python blocks share their names. A C block without a
`main` becomes the body of one. What cannot run there is fenced as `text`.

This file is also the script that runs a page, so that no example can disturb pytest's process.
"""

import importlib.util
import os
import re
import shlex
import subprocess
import sys
import textwrap
from pathlib import Path

import pytest

ROOT = Path(__file__).resolve().parent.parent
PAGES = [ROOT / "README.md", *sorted(ROOT.glob("docs/**/*.md")), ROOT / "CONTRIBUTING.md"]
FENCE = re.compile(r"^( *)```(\w*)\n(.*?)^\1```$", re.DOTALL | re.MULTILINE)

# Building and installing have tests of their own. Here a make target only has to exist.
SHELL_PRELUDE = f"""
make() {{ command make --dry-run -C {shlex.quote(str(ROOT))} "$@" >/dev/null; }}
pip() {{ :; }}
"""


def run_shell(code, _names):
    subprocess.run(["bash", "-e", "-c", SHELL_PRELUDE + code], check=True)


def run_python(code, names):
    exec(compile(code, "<example>", "exec"), names)


def run_c(code, _names):
    if not re.search(r"\bint main\(", code):
        code = f"#include <chainlat/chainlat.h>\n#include <stdio.h>\nint main(void) {{\n{code}}}\n"
    Path("example.c").write_text(code)
    build = os.environ["CHAINLAT_BUILD"]
    flags = ["-std=c11", "-Wall", "-Werror", f"-I{ROOT}/include", f"-L{build}"]
    libraries = ["-lchainlat", "-lm", f"-Wl,-rpath,{build}"]
    subprocess.run(["cc", *flags, "example.c", *libraries, "-o", "example"], check=True)
    subprocess.run(["./example"], check=True)


RUNNERS = {"sh": run_shell, "python": run_python, "c": run_c}


def examples_of(page):
    """Each block's line number, language and code."""
    text = page.read_text()
    return [
        (text.count("\n", 0, block.start()) + 1, block[2], textwrap.dedent(block[3]))
        for block in FENCE.finditer(text)
        if block[2] in RUNNERS
    ]


def name_of(page):
    return str(page.relative_to(ROOT))


def run_page(page):
    names = {"__name__": "__example__"}
    for line, language, code in examples_of(page):
        print(f"---- {page.name}, line {line}", flush=True)
        RUNNERS[language](code, names)


@pytest.mark.parametrize("page", list(filter(examples_of, PAGES)), ids=name_of)
@pytest.mark.slow
def test_the_examples_run(page, build, tmp_path):
    code = "".join(code for *_, code in examples_of(page))
    if re.search(r"import torch|chainlat\.torch|examples/train\.py", code):
        for module in ("torch", "tqdm", "matplotlib"):
            if importlib.util.find_spec(module) is None:
                pytest.skip(f"{module} is not installed")
    for folder in ("data", "examples", "tests"):
        (tmp_path / folder).symlink_to(ROOT / folder)
    (tmp_path / "build").symlink_to(build)
    path = [build, build / "kaldi-bin", Path(sys.executable).parent, os.environ["PATH"]]
    settings = {
        "PATH": os.pathsep.join(map(str, path)),
        "PYTHONPATH": str(ROOT / "python"),
        "CHAINLAT_BUILD": str(build),
        "HOME": str(tmp_path),
        "OMP_NUM_THREADS": "1",
    }
    result = subprocess.run(
        [sys.executable, __file__, page],
        stdin=subprocess.DEVNULL,
        stdout=subprocess.PIPE,
        stderr=subprocess.STDOUT,
        cwd=tmp_path,
        env=os.environ | settings,
        timeout=900,
        check=False,
    )
    last_example = result.stdout.decode(errors="replace").rpartition(f"---- {page.name}")[2]
    assert result.returncode == 0, f"{page.name}{last_example}"


def anchors_of(page):
    """As GitHub names headings."""
    headings = re.findall(r"^#+ (.*)", FENCE.sub("", page.read_text()), re.MULTILINE)
    return {re.sub(r"[^\w\- ]", "", heading.lower()).replace(" ", "-") for heading in headings}


def broken_links(page):
    prose = re.sub(r"`[^`]*`", "", FENCE.sub("", page.read_text()))
    for link in re.findall(r"\]\((?!\w+:)([^)\s]+)\)", prose):
        name, _, anchor = link.partition("#")
        target = page.parent / name if name else page
        if not target.exists() or (anchor and anchor not in anchors_of(target)):
            yield link


@pytest.mark.parametrize("page", PAGES, ids=name_of)
def test_relative_links_lead_somewhere(page):
    assert list(broken_links(page)) == []


def test_a_broken_link_would_be_noticed(tmp_path):
    page = tmp_path / "page.md"
    page.write_text("# The `C` API\n[a](#the-c-api) [b](page.md#absent) [c](absent.md) `x[0](y)`\n")
    assert list(broken_links(page)) == ["page.md#absent", "absent.md"]


if __name__ == "__main__":
    run_page(Path(sys.argv[1]))
