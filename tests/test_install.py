"""`cmake --install`, and C programs built against the installed copy."""

import os
import re
import shutil
import subprocess
from pathlib import Path

import pytest

ROOT = Path(__file__).resolve().parent.parent
EXAMPLE = ROOT / "examples" / "best_paths.c"


def run(*command, **env):
    result = subprocess.run(
        list(map(str, command)), capture_output=True, text=True, env=os.environ | env, check=False
    )
    assert result.returncode == 0, result.stdout + result.stderr
    return result.stdout


@pytest.fixture(scope="module")
def prefix(build, tmp_path_factory):
    """Staged with DESTDIR and then moved, as a packager does, so no path may be absolute."""
    if not (build / "CMakeCache.txt").exists():
        pytest.skip("this is not a CMake build folder")
    if re.search("CHAINLAT_SANITIZE:STRING=.", (build / "CMakeCache.txt").read_text()):
        pytest.skip("a plain program cannot link a library built with sanitizers")
    folder = tmp_path_factory.mktemp("install")
    run("cmake", "--install", build, "--prefix", "/opt/chainlat", DESTDIR=str(folder / "stage"))
    return (folder / "stage" / "opt" / "chainlat").rename(folder / "moved")


@pytest.fixture(scope="module")
def library(prefix):
    [path] = prefix.glob("lib*/**/libchainlat.so")
    return path


def test_the_library_exports_exactly_its_headers(prefix, library):
    assert "[libchainlat.so.0]" in run("readelf", "--dynamic", library)
    headers = "".join(path.read_text() for path in prefix.glob("include/chainlat/*.h"))
    declared = set(re.findall(r"^CHL_API [^(]*\b(chl_\w+)\(", headers, re.MULTILINE))
    symbols = run("nm", "--dynamic", "--defined-only", library)
    assert {line.split()[-1] for line in symbols.splitlines()} == declared


def test_each_header_stands_alone_and_is_in_the_umbrella(prefix):
    umbrella = prefix / "include" / "chainlat" / "chainlat.h"
    flags = ("-Wpedantic", "-Werror", "-fsyntax-only", f"-I{prefix}/include")
    for header in umbrella.parent.iterdir():
        assert header == umbrella or f'"chainlat/{header.name}"' in umbrella.read_text()
        run("cc", "-std=c11", *flags, header)
    if shutil.which("c++"):
        run("c++", "-xc++", *flags, umbrella)


def test_the_program_and_its_links(prefix, sample):
    [link] = prefix.glob("lib*/chainlat/kaldi-bin/lattice-copy")
    assert link.resolve() == (prefix / "bin" / "chainlat").resolve()
    assert run(link, f"ark:{sample}/lat.ark", "ark,t:-") == (sample / "lat.txt").read_text()


def test_the_completion_script_completes(prefix):
    script = f"""
        source {prefix}/share/bash-completion/completions/chainlat
        COMP_WORDS=(chainlat lattice-cop) COMP_CWORD=1
        "$(complete -p chainlat | sed -E 's/.*-F ([^ ]+).*/\\1/')" chainlat lattice-cop chainlat
        echo "${{COMPREPLY[@]}}"
    """
    assert run("bash", "-c", script, PATH=f"{prefix}/bin:{os.environ['PATH']}") == "lattice-copy\n"


def check_example(program, library, chainlat, sample):
    lattices = f"ark:{sample}/lat.ark"
    printed = run(program, lattices, LD_LIBRARY_PATH=str(library.parent))
    nbest = chainlat("lattice-to-nbest", "--n=3", lattices, "ark:-").stdout
    expected = chainlat("nbest-to-linear", "ark:-", "ark:/dev/null", "ark,t:-", stdin=nbest).text
    paths = [[key, *words] for key, _, *words in map(str.split, printed.splitlines())]
    assert len(paths) == 30
    assert paths == [line.split() for line in expected.splitlines()]


def test_the_example_builds_with_pkg_config(library, chainlat, sample, tmp_path):
    if shutil.which("pkg-config") is None:
        pytest.skip("pkg-config is not installed")
    folder = str(library.parent / "pkgconfig")
    flags = run("pkg-config", "--cflags", "--libs", "chainlat", PKG_CONFIG_PATH=folder).split()
    run("cc", "-Wall", "-Wextra", "-Werror", EXAMPLE, *flags, "-o", tmp_path / "example")
    check_example(tmp_path / "example", library, chainlat, sample)


def test_the_example_builds_with_cmake(prefix, library, chainlat, sample, tmp_path):
    (tmp_path / "CMakeLists.txt").write_text(f"""
        cmake_minimum_required(VERSION 3.18)
        project(example C)
        find_package(chainlat 0.1 REQUIRED)
        add_executable(example "{EXAMPLE}")
        target_link_libraries(example chainlat::chainlat)
    """)
    run("cmake", "-S", tmp_path, "-B", tmp_path / "build", f"-DCMAKE_PREFIX_PATH={prefix}")
    run("cmake", "--build", tmp_path / "build")
    check_example(tmp_path / "build" / "example", library, chainlat, sample)
