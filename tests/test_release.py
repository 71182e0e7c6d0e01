"""What the released commit offered is still there: its ABI, its Python names and its flags."""

import importlib.util
import io
import json
import os
import re
import subprocess
import sys
import tarfile
from pathlib import Path

import pytest

ROOT = Path(__file__).resolve().parent.parent
RELEASE = "c97d058"

LIST_SIGNATURES = """
import importlib, inspect, json, sys
found = {}
def add(name, value):
    found[name] = []
    if inspect.isfunction(value) or inspect.ismethod(value):
        found[name] = [
            (p.name, p.kind.name, None if p.default is p.empty else repr(p.default))
            for p in inspect.signature(value).parameters.values()
        ]
for module in map(importlib.import_module, sys.argv[1:]):
    for name in module.__all__:
        add(f"{module.__name__}.{name}", value := getattr(module, name))
        for member in dir(value) if inspect.isclass(value) else ():
            if not member.startswith("_") or member == "__init__":
                add(f"{module.__name__}.{name}.{member}", getattr(value, member, None))
print(json.dumps(found))
"""


@pytest.fixture(scope="module")
def released(tmp_path_factory):
    command = ["git", "archive", RELEASE, "include", "python", "docs/commands.md"]
    archive = subprocess.run(command, cwd=ROOT, capture_output=True, check=False)
    if archive.returncode != 0:
        pytest.skip(f"this checkout lacks the released commit, {RELEASE}")
    folder = tmp_path_factory.mktemp("released")
    with tarfile.open(fileobj=io.BytesIO(archive.stdout)) as files:
        files.extractall(folder, filter="data")
    return folder


def declarations(root):
    text = "\n".join(path.read_text() for path in sorted(root.glob("include/chainlat/*.h")))
    return re.sub("//.*", "", text)


def run_c(root, body, folder, libraries=()):
    (folder / "probe.c").write_text(f"#include <chainlat/chainlat.h>\n#include <stdio.h>\n{body}")
    command = [os.environ.get("CC", "cc"), f"-I{root}/include", "probe.c", *libraries, "-oprobe"]
    result = subprocess.run(command, cwd=folder, capture_output=True, text=True, check=False)
    assert result.returncode == 0, result.stderr
    return subprocess.check_output([folder / "probe"], text=True)


def test_constants_and_structs_keep_their_layout(released, tmp_path):
    text = declarations(released)
    facts = re.findall(r"\b(CHL_\w+) = ", text)
    for body, struct in re.findall(r"typedef struct \{(.*?)\} (\w+);", text, re.S):
        fields = re.findall(r"(\w+)[,;]", body)
        facts += [] if fields[0] == "size" else [f"sizeof({struct})"]
        facts += [f"offsetof({struct}, {field})" for field in fields]
        facts += [f"sizeof((({struct} *)0)->{field})" for field in fields]
    assert len(facts) > 200
    lines = "".join(f'printf("{fact} %ld\\n", (long){fact});\n' for fact in facts)
    program = f"int main(void) {{\n{lines}}}\n"
    assert run_c(ROOT, program, tmp_path) == run_c(released, program, tmp_path)


def test_functions_keep_their_types_and_are_exported(released, build, tmp_path):
    """The compiler refuses a second declaration that differs, and the linker a missing symbol."""
    prototypes = re.findall(r"^(CHL_API [^;(]*?(chl_\w+)\([^;]*;)", declarations(released), re.M)
    assert len(prototypes) > 60
    table = ", ".join(f"(void *){name}" for _, name in prototypes)
    program = "\n".join(text for text, _ in prototypes) + f"\nvoid *volatile all[] = {{{table}}};\n"
    program += "int main(void) { puts(chl_version()); }\n"
    assert run_c(ROOT, program, tmp_path, [build / "libchainlat.so.0", f"-Wl,-rpath,{build}"])


def run_python(root, build, *arguments):
    env = os.environ | {"PYTHONPATH": str(root / "python"), "CHAINLAT_BUILD": str(build)}
    return subprocess.check_output([sys.executable, "-c", *arguments], env=env, text=True)


def test_the_released_package_runs_on_this_library(released, build, sample):
    program = """
import sys, chainlat
key, example = next(chainlat.read_table(f"ark:{sys.argv[1]}/egs.ark", chainlat.EXAMPLE))
_, outputs = next(chainlat.read_table(f"ark:{sys.argv[1]}/output.ark", chainlat.MATRIX))
graph = chainlat.Denominator(f"{sys.argv[1]}/den.fst")
result = chainlat.chain_objective(outputs[None], [example], graph, leaky_hmm_coefficient=0.1)
print(result.objective[0])
"""
    kaldis = float((sample / "objf.txt").read_text().split()[1])
    assert float(run_python(released, build, program, sample)) == pytest.approx(kaldis, abs=1e-3)


@pytest.mark.slow
def test_python_keeps_its_names_and_arguments(released, build):
    modules = ["chainlat", "chainlat.profile"]
    modules += ["chainlat.torch"] if importlib.util.find_spec("torch") else []
    old, new = (
        json.loads(run_python(root, build, LIST_SIGNATURES, *modules)) for root in (released, ROOT)
    )
    assert len(old) > 200
    assert old.keys() - new.keys() == set()
    for name, parameters in old.items():
        by_place = [parameter for parameter in parameters if parameter[1].startswith("POSITIONAL")]
        assert [p[:2] for p in new[name][: len(by_place)]] == [p[:2] for p in by_place], name
        now = {parameter[0]: parameter[2] for parameter in new[name]}
        for parameter, _, default in parameters:
            assert parameter in now, name
            assert default in (None, now[parameter]), (name, parameter)
        added = [p for p in new[name] if p[0] not in [q[0] for q in parameters]]
        assert all(p[2] is not None or p[1].startswith("VAR") for p in added) or not parameters, (
            name
        )


def options_by_command(reference):
    sections = re.split(r"^### ", reference, flags=re.M)[1:]
    return {
        (section.split()[0], option)
        for section in sections
        for option in ["", *re.findall(r"^\| `(--[\w.-]+)", section, re.M)]
    }


def test_commands_keep_their_flags(released, chainlat):
    old = options_by_command((released / "docs" / "commands.md").read_text())
    assert len(old) > 200
    assert old - options_by_command(chainlat("reference").text) == set()
