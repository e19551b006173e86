"""Harnesses, further flags and CUDA, built in a sandbox on this machine."""

import os
import subprocess
from types import SimpleNamespace
from unittest.mock import Mock

import pytest

from testbed.onsite.runner.building import recipes
from testbed.onsite.runner.building.builder import BUILD_MEMORY, Build, Builder
from testbed.onsite.runner.faults import SiteFault
from testbed.onsite.runner.job import Harness
from testbed.onsite.runner.sandbox.executor import Executor
from tests.support.entries.packing import entry_of, unpack, zip_of

pytestmark = [pytest.mark.slow, pytest.mark.usefixtures("system_toolchain")]

MAIN = b'#include <stdio.h>\nint kernel(void);\nint main(void) { printf("harness %d", kernel()); }\n'
KERNEL = b"int kernel(void) { return FLAG; }\n"
CMAKE = b"cmake_minimum_required(VERSION 3.10)\nproject(a C)\nadd_executable(solve main.c kernel.c)\n"
HARNESS = {
    "Makefile": b"CFLAGS = -DFLAG=1\nsolve: main.o kernel.o\n\t$(CC) -o $@ $^\n",
    "main.c": MAIN,
    "kernel.c": b"#error a stub",
    "kernel.o": b"From the author's own build",
}


def write(folder, files):
    for name, content in files.items():
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        (folder / name).write_bytes(content)
    return folder


@pytest.fixture
def build(tmp_path):
    (tmp_path / "tools").mkdir()

    def build(upload, harness=None, hand_in=(), command=("make",), extra=()):
        executor = Executor(
            tmp_path / "work", sandbox=True, extra_paths=[str(tmp_path / "tools")], private=[]
        )
        given = harness and Harness(write(tmp_path / "harness", harness), list(hand_in), list(command))
        flags = {"c": ["-DFLAG=3"], "cuda": ["-O3"], "libraries": ["-lm", "-pthread"]}
        builder = Builder(executor, flags, 300, BUILD_MEMORY, harness=given).with_flags(*extra)
        return builder.entry(unpack(entry_of(zip_of(upload), hand_in=hand_in), tmp_path), tmp_path / "built")

    return build


def output(built):
    assert built.program, built
    return subprocess.run(built.program.argv, cwd=built.program.folder, capture_output=True).stdout


def test_an_entry_replaces_neither_the_harness_nor_its_flags(build):
    own = {"Makefile": b"solve:\n\tcc -DFLAG=2 -o solve *.c\n", "main.c": MAIN.replace(b"harness", b"mine")}
    built = build(own | {"kernel.c": KERNEL}, HARNESS, ["kernel.c"])
    assert output(built) == b"harness 1"
    assert built.log.startswith("The problem's harness takes only kernel.c. Not used: 'Makefile', 'main.c'.")
    assert (built.command, "-DFLAG=3" in built.log, "skew" in built.log) == ("make", False, False)


def test_a_main_in_the_file_that_is_handed_in_does_not_link(build):
    built = build({"kernel.c": KERNEL + b"int main(void) {}"}, HARNESS, ["kernel.c"])
    assert built.program is None
    assert "multiple definition of `main'" in built.log


def test_a_python_file_is_handed_in_to_scripts(build):
    harness = {
        "build.sh": b"#!/bin/sh\ncp main.py solve\n",
        "main.py": b"#!/usr/bin/env python3\nimport kernel\nprint(kernel.ANSWER)\n",
    }
    built = build({"mine.py": b"ANSWER = 42"}, harness, ["kernel.py"], ["./build.sh"])
    assert (output(built), built.compiler.split()[0]) == (b"42\n", "Python")


def test_a_harness_with_cmake_finds_the_sites_compiler(build, monkeypatch):
    monkeypatch.setenv("CC", "gcc -DFLAG=4")
    command = ["sh", "-c", "cmake . && make"]
    built = build({"kernel.c": KERNEL}, {"CMakeLists.txt": CMAKE, "main.c": MAIN}, ["kernel.c"], command)
    assert output(built) == b"harness 4"


@pytest.mark.parametrize(
    "project",
    [
        {},
        {"Makefile": b"solve:\n\t$(CC) -o solve main.c kernel.c\n"},
        {"Makefile": b"CC = gcc\nsolve:\n\t$(CC) -o solve main.c kernel.c\n"},
        {"CMakeLists.txt": CMAKE},
    ],
    ids=["no build file", "makefile", "makefile that names its compiler", "cmake"],
)
def test_further_flags_reach_the_compiler(build, project):
    files = project | {"main.c": MAIN, "kernel.c": KERNEL.replace(b"FLAG", b"EXTRA")}
    assert output(build(files, extra=["-DEXTRA=5"])) == b"harness 5"


@pytest.fixture
def nvcc(tmp_path, monkeypatch, build, system_toolchain):
    """A stand-in, which leaves a program that prints the compiler's arguments."""
    (tmp_path / "tools/nvcc").write_text(
        "#!/bin/sh\n"
        'test "$1" = --version && printf "nvcc: NVIDIA\\nCuda compilation tools, V9.1\\n" && exit\n'
        'printf "#!/bin/sh\\necho %s" "$*" >solve && chmod +x solve\n'
    )
    (tmp_path / "tools/nvcc").chmod(0o755)
    monkeypatch.setenv("PATH", f"{tmp_path / 'tools'}:{os.defpath}")


@pytest.mark.usefixtures("nvcc")
def test_cuda_gets_its_own_flags_and_hands_on_gccs(build):
    built = build({"a.cu": b"x"}, extra=["-g", "-fsanitize=address,undefined"])
    assert built.compiler == "Cuda compilation tools, V9.1"
    assert output(built).decode().split() == [
        *("-g", "-Xcompiler=-fsanitize=address", "-Xcompiler=-fsanitize=undefined"),
        *("-O3", "-o", "solve", "a.cu", "-lm", "-Xcompiler=-pthread"),
    ]


@pytest.mark.usefixtures("nvcc")
def test_a_harness_is_told_the_cuda_compiler(build):
    harness = {"Makefile": b"solve:\n\t$(NVCC) $(CUDACXX) kernel.cu\n"}
    built = build({"a.cu": b"x"}, harness, ["kernel.cu"])
    assert (output(built), built.compiler.split("; ")[1]) == (
        b"nvcc kernel.cu\n",
        "Cuda compilation tools, V9.1",
    )


def test_the_systems_compiler_never_stands_in_for_a_hidden_one(build, tmp_path, monkeypatch):
    (write(tmp_path / "hidden", {"rustc": b"#!/bin/sh\n"}) / "rustc").chmod(0o755)
    monkeypatch.setenv("PATH", f"{tmp_path / 'hidden'}:{os.defpath}")
    with pytest.raises(SiteFault, match=r"hidden/rustc could not be started.*extra paths"):
        build({"a.rs": b"fn main() {}"})


def test_a_makefile_may_find_a_cuda_compiler_that_is_not_on_the_path(monkeypatch):
    monkeypatch.setenv("CUDACXX", "no-such-nvcc")
    assert recipes.variables(recipes.compilers()).keys() == {"CC", "CXX", "FC"}


def test_a_build_that_fails_beside_others_is_tried_alone(tmp_path):
    """Beside another, a build has half of the memory, which it sees in the limit of its stack."""
    executor = Executor(tmp_path / "work", sandbox=True, extra_paths=[], private=[])
    executor.cpus = executor.cpus * 2  # So that two build at once, even on one CPU.
    builder = Builder(executor, {"c": []}, 60, 0)
    builder.build_memory = 256 << 20
    greedy = b"solve:\n\ttest `ulimit -s` -gt 200000 && cp /bin/true solve\n"
    sources = {"greedy/Makefile": greedy, "plain/a.c": b"int main(void) {}", "broken/a.c": b"oops"}
    write(tmp_path / "entries", sources)
    job = SimpleNamespace(folder=tmp_path, labels=["greedy", "broken", "plain"])
    builds = builder.entries(job, lambda *_: None)
    assert [(label, bool(one.program)) for label, one in builds.items()] == [
        ("greedy", True),
        ("broken", False),
        ("plain", True),
    ]
    assert "oops" in builds["broken"].log


def test_builds_stop_sharing_the_node_once_failures_have_wasted_one_builds_time(tmp_path, monkeypatch):
    builder, shared = Builder(Mock(cpus=[0, 1], work=tmp_path), {}, 60, 0), []

    def entry(self, source, target):
        shared.append(self is not builder)
        return Build(None, "The build passed the time limit.", seconds=60)

    monkeypatch.setattr(Builder, "entry", entry)
    builder.entries(SimpleNamespace(folder=tmp_path, labels=list("abcdefgh")), lambda *_: None)
    assert (shared.count(True), shared.count(False)) in [(1, 8), (2, 8)]
