"""The rules of docs/architecture.md that a machine can check."""

import graphlib
import re
import subprocess
from collections import defaultdict
from pathlib import Path

import pytest

ROOT = Path(__file__).resolve().parent.parent


def documented_layers():
    text = (ROOT / "docs" / "architecture.md").read_text()
    return re.findall(r"^\| `src/(\w+)` \|", text, re.MULTILINE)


def test_every_folder_is_documented():
    assert sorted(documented_layers()) == sorted(path.name for path in (ROOT / "src").iterdir())


def test_folders_include_only_those_above_them():
    allowed, wrong = {"chainlat"}, []
    for layer in documented_layers():
        allowed.add(layer)
        for source in (ROOT / "src" / layer).rglob("*.*"):
            included = re.findall(r'^#include "([^/"]+)/', source.read_text(), re.MULTILINE)
            wrong += [(source.name, folder) for folder in included if folder not in allowed]
    assert wrong == []


@pytest.mark.parametrize("folder", ["src", "cli"])
def test_no_modules_include_each_other(folder):
    """A module is a source file with the header of its name."""
    needs = defaultdict(set)
    for source in (ROOT / folder).rglob("*.*"):
        module = str(source.relative_to(ROOT / folder).with_suffix(""))
        included = re.findall(r'^#include "([^"]+)\.\w+"', source.read_text(), re.MULTILINE)
        needs[module] |= set(included) - {module}
    assert len(needs) > 20
    graphlib.TopologicalSorter(needs).prepare()  # Raises CycleError, which lists the cycle.


def test_the_library_cannot_exit_abort_or_print(build):
    listing = subprocess.check_output(["nm", "-Du", build / "libchainlat.so"], text=True)
    imported = set(re.findall(r" U (\w+)", listing))
    forbidden = {"exit", "_exit", "_Exit", "abort", "__assert_fail", "raise", "stdout", "stderr"}
    forbidden |= {"printf", "__printf_chk", "vprintf", "puts", "putchar", "perror"}
    assert "free" in imported
    assert imported & forbidden == set()


def test_the_command_reference_is_current(chainlat):
    stored = (ROOT / "docs" / "commands.md").read_text()
    assert stored == chainlat("reference").text, "run `make reference`"
