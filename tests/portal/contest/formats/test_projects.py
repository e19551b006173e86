"""Which of a project's files are the program, and what builds it."""

import subprocess
import tarfile
import tempfile
import tracemalloc
import zipfile
from random import Random

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from portal.contest.formats.entries.reader import ArchiveError, read_entry
from testbed.onsite.runner.building import java, recipes
from tests.support.entries.packing import as_tar, contents, entry_of, tar_of, unpack, zip_of
from tests.support.entries.projects import (
    CLION,
    CMAKE_OUTPUT,
    COFF,
    JOB,
    MACH_O,
    MAKEFILE,
    WRONG,
    link,
    under,
)

MAIN = b"int main(int argc, char **argv) {}\n"
SCRIPT = b"import sys\nprint(sys.argv[1])\n"
COMPANY = {
    "job scripts": {"job.sh": JOB, "run.sh": JOB, "job.slurm": JOB, "slurm-12.out": b"1"},
    "a build script that asks for nothing": {"build.sh": b"rm -f main\ngcc -O2 -Wall -fopenmp main.c -lm\n"},
    "checkpoints": {".ipynb_checkpoints/main-checkpoint.c": WRONG, "a.ipynb": b"{}"},
    "an environment": {
        "py/pyvenv.cfg": b"",
        "py/bin/activate_this.py": SCRIPT,
        "py/lib/x/Makefile": MAKEFILE,
    },
    "an environment without its mark": {"venv/lib/python3.9/site-packages/a/b.c": WRONG},
    "CMake's output": under("build", CMAKE_OUTPUT),
    "Visual Studio": {
        "a.sln": b"",
        "a.vcxproj": b"",
        "x64/Debug/main.obj": COFF,
        "pch.cpp": b"//",
        "pch.h": b"",
    },
    "Xcode": {
        "a.xcodeproj/project.pbxproj": b"",
        "DerivedData/a/Build/DerivedSources/a_vers.c": WRONG,
        "main": MACH_O,
        "main.dSYM/Contents/Resources/DWARF/main": MACH_O,
    },
    "VS Code": {".vscode/tasks.json": b"{}", ".history/main_20260301.c": WRONG},
    "Dev-C++": {"a.dev": b"", "Makefile.win": b"CC = gcc.exe"},
    "plots": {"speedup.py": b"import matplotlib.pyplot as plt\n" + SCRIPT, "times.py": b"print(1)"},
    "a generator and tests": {
        "gen.py": SCRIPT,
        "test_main.c": WRONG,
        "tests/Makefile": b"a: a.c",
        "tests/a.c": WRONG,
    },
    "old versions": {"old/main.c": WRONG, "main_old.c": WRONG, "main - Copy.c": MAIN},
    "a report": {"writeup/Makefile": b"a.pdf: a.tex\n\tpdflatex a\n", "writeup/a.tex": b""},
    "assembly output": {"main.s": b".text", "main.o": b"\x7fELF\0"},
    "the starter kit": {"try.py": SCRIPT, "check.py": SCRIPT, "generate.c": WRONG, "slow.c": WRONG},
}


def refusal(files, name="entry.zip"):
    with pytest.raises(ArchiveError) as caught:
        entry_of(files if isinstance(files, bytes) else zip_of(files), name)
    return str(caught.value)


def headers(entry):
    with as_tar(entry) as tar:
        return {info.name.removeprefix("entry/"): info for info in tar}


@pytest.mark.parametrize("folder", ["hw", "build", "test"])
@pytest.mark.parametrize("company", COMPANY)
def test_a_lone_source_is_found_in_any_company(company, folder):
    entry = entry_of(zip_of(under(folder, {"main.c": MAIN} | COMPANY[company])))
    assert (entry.language, contents(entry)) == ("C", {"main.c": MAIN})


def test_a_lone_source_is_found_in_all_that_company_at_once():
    files = {name: content for company in COMPANY.values() for name, content in company.items()}
    assert contents(entry_of(zip_of(files | {"main.c": MAIN}))) == {"main.c": MAIN}


def test_an_environment_does_not_count_against_the_limit_of_files():
    files = {f"venv/lib/site-packages/{number}": b"" for number in range(10_001)} | {"venv/pyvenv.cfg": b""}
    assert entry_of(zip_of(files | {"a.py": SCRIPT}, zipfile.ZIP_STORED)).files == ("solve.py",)


def test_a_header_that_includes_itself_by_new_paths_is_copied_only_so_often():
    files = {"a.c": b'#include "a.h"', "a.h": b'#include "x/a.h"\n#include "y/a.h"'}
    assert entry_of(zip_of(files)).files == ("a.c", "a.h", "x/a.h", "y/a.h")


def test_the_log_says_what_was_not_used(tmp_path):
    entry = entry_of(zip_of({"main.c": MAIN, "job.sh": JOB, "a.vcxproj": b"", "report.pdf": b""}))
    assert "The program is 'main.c'. Not used: 'job.sh', 'a.vcxproj'." in recipes.note(
        unpack(entry, tmp_path)
    )


@pytest.mark.parametrize(
    "files",
    [
        {"a.c": MAIN, "b.c": WRONG},
        {"main.c": MAIN, "solve.py": SCRIPT},
        {"main.c": MAIN, "kernel.s": b"x"},
        {"a.c": b"int a;", "b.c": b"int b;"},
        {"v1/main.c": MAIN, "v2/main.c": WRONG},
        {"a.py": SCRIPT, "b.py": SCRIPT + b"#"},
        {"Main.java": b"class Main {}", "Grid.java": b"class Grid {}"},
    ],
    ids=" ".join,
)
def test_sources_that_are_not_one_program_are_refused_by_name(files):
    message = refusal(files)
    assert "no Makefile" in message
    assert all(repr(name) in message for name in files)


@pytest.mark.parametrize(
    ("files", "languages", "built"),
    [
        ({"kernel.cu": b"x", "main.cc": MAIN}, "C++, CUDA", ["main.cpp", "kernel.cu"]),
        ({"a.c": b"int a; // int main() {}", "z.c": MAIN, "gen.c": WRONG}, "C", ["z.c", "a.c"]),
        ({"bench.c": MAIN, "grid.c": b"int a;"}, "C", ["bench.c", "grid.c"]),
        ({"main.c": MAIN, "check.c": b"int a;", "tests/a.c": b"int b;"}, "C", ["main.c", "check.c"]),
        ({"main.c": b'#include "check.c"\n' + MAIN, "check.c": b"int x;"}, "C", ["main.c"]),
        ({"a.FOR": b"      END", "b.f95": b"Program b"}, "Fortran", ["b.f90", "a.F"]),
        ({"main.py": b"from tools import grid\n" + SCRIPT, "tools/grid.py": b"x = 1"}, "Python", ["main.py"]),
        ({"count.py": b"import grid\n" + SCRIPT, "grid.py": SCRIPT}, "Python", ["count.py"]),
        ({"main.rs": b"mod a; fn main() {}", "a/mod.rs": b"fn main() {}"}, "Rust", ["main.rs"]),
        ({"main.rs": b"mod tools; fn main() {}", "tools/mod.rs": b"//"}, "Rust", ["main.rs"]),
        ({"main.c": b'#include "Grid.c"\n' + MAIN, "lib/grid.c": b"int x;"}, "C", ["main.c"]),
    ],
    ids=range(11),
)
def test_several_sources_make_one_program(files, languages, built, tmp_path):
    data = zip_of(under("hw/src", files))
    entry = entry_of(data)
    assert entry.language == f"{languages} (several files)"
    assert recipes.starting_files(unpack(entry, tmp_path)) == built
    assert contents(entry_of(data, taken_as=entry.language)) == contents(entry)


@pytest.mark.parametrize(
    ("name", "content"),
    [
        ("meson.build", b""),
        ("SConstruct", b""),
        ("Makefile.am", b""),
        ("main.mk", b""),
        ("build.sh", b"gcc -O3 main.c"),
        ("compile.bat", b"gcc -ffast-math main.c\r\n"),
    ],
)
def test_another_build_file_is_never_ignored(name, content):
    assert repr(name) in refusal({"main.c": MAIN, name: content})


@pytest.mark.parametrize("name", ["meson.build", "CMakeLists.txt", "Cargo.toml", "other.rs", "check.c"])
def test_a_stored_entry_is_built_as_it_was_when_it_got_its_rank(name):
    entry = entry_of(zip_of({"main.c": MAIN, name: CLION}), taken_as="C")
    assert (entry.language, contents(entry)) == ("C", {"main.c": MAIN})


def test_the_uppermost_build_file_builds():
    files = {"CMakeLists.txt": CLION, "src/Makefile": MAKEFILE, "src/main.c": MAIN}
    assert entry_of(zip_of(files)).language == "C (CMake)"
    assert entry_of(zip_of(files), taken_as="C (Makefile)").files == ("Makefile", "main.c")


def test_cargo_builds_only_an_entry_that_was_accepted_for_it():
    files = {"Cargo.toml": b"", "src/main.rs": b"x", "src/Makefile": b"solve:", "target/debug/a.d": b""}
    assert entry_of(zip_of(files)).files == ("Cargo.toml", "src/Makefile", "src/main.rs")
    assert entry_of(zip_of(files), taken_as="Makefile").files == ("Makefile", "main.rs")


def test_makes_built_in_rule_builds_only_an_entry_that_was_accepted_with_it(tmp_path):
    files = {"Makefile": b"app: solve.c\n\tcc -DSTATUS=7 -o app solve.c\n"}
    data = zip_of(
        files | {"solve.c": b"#ifndef STATUS\n#define STATUS 0\n#endif\nint main() { return STATUS; }"}
    )
    for taken_as, status in ((entry_of(data).language, 7), ("C (Makefile)", 0)):
        (tmp_path / taken_as).mkdir()
        folder = unpack(entry_of(data, taken_as=taken_as), tmp_path / taken_as)
        subprocess.run(recipes.for_entry(folder, "single", {}, {}).argv, cwd=folder, check=True)
        assert subprocess.run(folder / "solve").returncode == status


def test_a_makefile_beside_cmake_builds_and_the_log_says_so(tmp_path):
    entry = entry_of(zip_of({"CMakeLists.txt": CLION, "Makefile": MAKEFILE, "main.c": MAIN}))
    folder = unpack(entry, tmp_path)
    assert recipes.starting_files(folder) == ["Makefile"]
    assert "CMakeLists.txt is not used" in recipes.note(folder)


def test_cmake_with_two_programs_names_them(tmp_path):
    (tmp_path / "a.c").write_bytes(MAIN)
    (tmp_path / "CMakeLists.txt").write_text("project(a C)\nadd_executable(a a.c)\nadd_executable(b a.c)")
    done = subprocess.run(
        recipes.for_entry(tmp_path, "single", {}, {}).argv, cwd=tmp_path, capture_output=True
    )
    assert done.returncode
    assert done.stderr.endswith(b"one named solve. It built: a b\n")


def test_scripts_may_stay_outside_the_makefiles_folder():
    files = under("src", {"Makefile": MAKEFILE, "main.c": MAIN}) | {"job.sh": JOB, "speedup.py": SCRIPT}
    assert entry_of(zip_of(files | COMPANY["a report"])).files == ("Makefile", "main.c")


@pytest.mark.parametrize("folder", ["old", "build"])
def test_a_makefile_apart_from_the_program_is_refused(folder):
    files = {"main.c": MAIN, f"{folder}/Makefile": MAKEFILE, f"{folder}/main.c": WRONG}
    assert "'main.c' is outside the folder" in refusal(files)


@pytest.mark.parametrize("left", ["obj/", "obj/main.o", "obj/.DS_Store", "obj\\"])
def test_a_folder_outlives_what_is_left_out_of_it(left):
    files = {"Makefile": MAKEFILE, "main.c": MAIN, left: COFF if left[-1].isalpha() else b""}
    assert headers(entry_of(zip_of(under("hw", files))))["obj"].isdir()


def test_only_compiled_files_that_have_no_source_are_kept():
    classes = dict.fromkeys(["Main.class", "Main$1.class", "Given.class"], b"\xca\xfe\xba\xbe\0")
    files = {
        "Makefile": b"solve:",
        "Main.java": b"x",
        "libgiven.a": b"!<arch>\n",
        "a.exe": b"MZ\0",
        **classes,
    }
    assert entry_of(zip_of(files)).files == ("Given.class", "Main.java", "Makefile", "libgiven.a")


def test_a_folder_from_the_last_build_does_not_stop_the_next(tmp_path):
    files = {"Makefile": b"solve:\n\tmkdir obj\n\ttouch solve\n", "obj/main.o": COFF}
    subprocess.run(["make", "-s"], cwd=unpack(entry_of(zip_of(files)), tmp_path), check=True)


@pytest.mark.parametrize(
    ("makefile", "name"), [(b"SRC = Main\nsolve: $(SRC).c # main.c\n", "Main.c"), (MAKEFILE, "Time.h")]
)
def test_a_name_that_plain_make_can_use_stays(makefile, name):
    assert name in entry_of(zip_of({"Makefile": makefile, "a.c": b"#include <time.h>", name: b""})).files


@settings(derandomize=True, deadline=None, max_examples=150)
@given(
    st.dictionaries(
        st.sampled_from(["a", "b", "d/a", "d/e/a", "a/x"]),
        st.lists(st.sampled_from(["..", ".", "a", "b", "d", "", "main.c"]), min_size=1, max_size=4),
    )
)
def test_no_link_leads_out_of_the_entry(tmp_path_factory, targets):
    files = {"Makefile": MAKEFILE, "main.c": MAIN, "d/file": b""}
    for name, parts in targets.items():
        files |= link(name, "/".join(parts))
    try:
        entry = entry_of(tar_of(files))
    except ArchiveError:
        return
    folder = unpack(entry, tmp_path_factory.mktemp("links")).resolve()
    for name in headers(entry):
        assert (folder / name).resolve(strict=True).is_relative_to(folder)


MAIN_METHOD = "public static void main(String[] args) {}"


@pytest.mark.parametrize(
    ("sent", "source", "runs"),
    [
        ("Count.java", "class A { MAIN } class Count { MAIN } class Main { MAIN }", "Count"),
        ("count (2).java", "class A { MAIN } class Count { MAIN }", "Count"),
        ("hw3.java", "class A { MAIN } class Main { MAIN }", "Main"),
        ("hw3.java", "class A { MAIN } public class B { MAIN }", "B"),
        ("B.java", "public class B { static class A { MAIN } MAIN }", "B"),
        ("B.java", "public class B { static class A { MAIN } }", "B$A"),
        ("B.java", "public class B { static class A { MAIN } } class Z { MAIN }", "Z"),
        ("B.java", "class A { void f(String[] x) { Z.main(x); } } public class B {} class Z { MAIN }", "Z"),
        ("x.java", "class A { static void main(int n) {} } class Z { static void main(String a[]) {} }", "Z"),
        ("x.java", "/* package no; */ package a.b; enum A { X { }; MAIN }", "a.b.A"),
        ("x.java", r"""class A { String s = "\"{\\"; char c = '\''; } class B { MAIN }""", "B"),
        ("x.java", "@Tags({A.class }) public class B { MAIN }", "B"),
    ],
)
def test_java_runs_the_class_that_is_meant(sent, source, runs, tmp_path):
    entry = entry_of(source.replace("MAIN", MAIN_METHOD).encode(), sent)
    assert java.main_class(unpack(entry, tmp_path) / entry.files[0]) == runs


def test_java_with_no_clear_main_is_refused_unless_it_is_stored():
    source = f"class Z {{ {MAIN_METHOD} }} class A {{ {MAIN_METHOD} }}".encode()
    assert "'Z' and 'A' both have a main method" in refusal(source, "hw3.java")
    assert entry_of(source, "hw3.java", taken_as="Java").files == ("Z.java",)


@pytest.mark.parametrize("packing", ["source", "zip", "tar", "zip in a zip"])
def test_a_large_upload_is_not_held_in_memory(packing, tmp_path):
    files = {"Makefile": MAKEFILE, "table.bin": Random(1).randbytes(12 * 2**20)}
    makers = {
        "source": lambda: b"// x\n" * (2**20 * 3),
        "zip": lambda: zip_of(files, zipfile.ZIP_STORED),
        "tar": lambda: tar_of(files),
        "zip in a zip": lambda: zip_of({"a.zip": makers["zip"]()}, zipfile.ZIP_STORED),
    }
    (tmp_path / "a.c").write_bytes(makers[packing]())
    tracemalloc.start()
    try:
        with (tmp_path / "a.c").open("rb") as upload, tempfile.TemporaryFile() as bundle:
            with tarfile.open(fileobj=bundle, mode="w") as tar:
                read_entry("a.c", upload).write_tar(tar, "entry")
            assert bundle.tell() > 12 * 2**20
        assert tracemalloc.get_traced_memory()[1] < 4 * 2**20
    finally:
        tracemalloc.stop()
