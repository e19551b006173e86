import codecs

import pytest

from tests import zoo
from tests.support.entries import packing
from tests.support.sites.runner import job_files, specimens

pytestmark = pytest.mark.slow

# These are judged on a problem of their own, whose answer is twice the input, to keep each language short.
DOUBLING = {
    "generate.py": b"print(int(input()[:6], 16))",
    "double.py": b"import sys\nprint(2 * int(open(sys.argv[1]).read()))",
}
C = b"""#include <stdio.h>
int main(int c, char **v) { int n; fscanf(fopen(v[1], "r"), "%d", &n); printf("%d\\n", 2 * n); }
"""
OPENMP = b"""#include <stdio.h>
int main(int c, char **v) {
    int n, sum = 0;
    fscanf(fopen(v[1], "r"), "%d", &n);
    #pragma omp parallel num_threads(2) reduction(+: sum)
    sum += n;
    printf("%d\\n", sum);
}
"""
CPP = b"""#include <fstream>
#include <iostream>
int main(int, char **v) { int n; std::ifstream(v[1]) >> n; std::cout << 2 * n; }
"""
FORTRAN = b"""program solve
  character(4096) :: path
  call get_command_argument(1, path)
  open(10, file=path, action='read')
  read(10, *) n
  print *, 2 * n
end program
"""
JAVA = b"""import java.nio.file.*;
class Helper { public static class Inner {} }
// public class Decoy {
public final class Doubler {
    public static void main(String... args) throws Exception {
        System.out.println(2 * Integer.parseInt(Files.readString(Path.of(args[0])).trim()));
    }
}
"""
JAVA_HOG = (
    b"class Hog { public static void main(String[] a) { System.out.println(new long[1 << 26].length); } }"
)
PYTHON = DOUBLING["double.py"]
MAKEFILE = b"solve: main.c\n\t$(CC) -o solve \\\n\t  main.c\n"
RECURSIVE = C.replace(b"2 * n", b"2 * n + down(60000)").replace(
    b"int main",
    b"int down(int n) { volatile char pad[500] = {0}; return n ? down(n - 1) + pad[n % 500] : 0; }\nint main",
)
CALLS_TWICE = b'#include "twice.h"\n' + C.replace(b"2 * n", b"twice(n)")
FIXED_FORM = b"""C     A comment.
      CHARACTER*4096 PATH
      CALL GETARG(1, PATH)
      OPEN(10, FILE=PATH, ACTION='READ')
      READ(10, *) N
      PRINT *, 2 *
     &  N
      END
"""
RUST = b"""fn main() {
    let text = std::fs::read_to_string(std::env::args().nth(1).unwrap()).unwrap();
    println!("{}", 2 * i64::try_from(text.trim().parse::<u32>().unwrap()).unwrap());
}
"""
CRATE = b'[package]\nname = "%s"\nversion = "1.0.0"\nedition = "2021"\n'


def from_windows(text):
    return codecs.BOM_UTF8 + text.replace(b"\n", b"\r\n")


def as_uploaded(files):
    """What the portal sends to a site for this file, or for a zip of these files."""
    if len(files) == 1:
        ((name, content),) = files.items()
        return packing.contents(packing.entry_of(content, name))
    return packing.contents(packing.entry_of(packing.zip_of(files)))


GOOD = {
    "c": {"main.c": C},
    "openmp": {"main.c": OPENMP},
    "deep recursion": {"main.c": RECURSIVE},
    "c in utf-16": {"main.c": C.decode().encode("utf-16")},
    "cpp": {"main.cpp": CPP},
    "fortran": {"main.f90": from_windows(FORTRAN)},
    "java under another name": {"Doubler (1).java": from_windows(JAVA)},
    "java in a package, in latin-1": {
        "x.java": b"package a.b; // caf\xe9\n" + JAVA.replace(b"public final ", b"")
    },
    "python named after a module": {"queue.py": b"from queue import Queue\n" + PYTHON},
    "makefile": {"Makefile": MAKEFILE, "main.c": C},
    "makefile with the compiler that is reported": {
        "Makefile": MAKEFILE + b"\ttest $(CC) = gcc\n",
        "main.c": C,
    },
    "makefile from windows": {"Makefile": from_windows(MAKEFILE), "main.c": from_windows(C)},
    "makefile from a mac": {
        "e/Makefile": MAKEFILE,
        "e/main.c": C,
        "e/solve": b"\xcf\xfa\xed\xfe stale",
        "__MACOSX/e/._main.c": b"\0",
        ".DS_Store": b"\0",
    },
    "makefile whose first target is another": {"makefile": b"help:\n\techo hello\n" + MAKEFILE, "main.c": C},
    "makefile with a name that is not utf-8": {"Makefile": MAKEFILE, "main.c": C, b"caf\xe9.txt": b""},
    "makefile that runs a script": {
        "Makefile": b"all:\n\t./build\n",
        "build": b"#!/bin/sh\r\nmkdir bin\r\ncc -o bin/x main.c\r\nln -s $PWD/bin/x solve\r\n",
        "main.c": C,
    },
    "makefile whose program has another name": {
        "Makefile": b"app: solve.c\n\tmkdir bin\n\tcc -shared -o bin/a.so solve.c\n"
        b"\tcc -o 'bin/my app' solve.c\n",
        "solve.c": C,
    },
    "fixed-form fortran": {"OLD.FOR": FIXED_FORM},
    "c and c++ with no makefile": {
        "src/main.c": CALLS_TWICE,
        "src/a b.cc": b'#include <string>\nextern "C" int twice(int n) { return std::stoi("2") * n; }',
        "include/twice.h": b"int twice(int);",
    },
    "fortran modules with no makefile": {
        "a.f90": FORTRAN.replace(b"solve\n", b"solve\n  use Outer\n").replace(b"2 * n", b"two * n"),
        "b.f90": b"MODULE outer\n  use, non_intrinsic :: inner\nend module\n",
        "c.f90": b"module inner ! Constants\n  integer, parameter :: two = 2\nend module\n",
    },
    "java in two files": {
        "a/b/Doubler.java": b"package a.b;" + JAVA.replace(b"2 *", b"Two.TWO *"),
        "a/b/Two.java": b"package a.b; public class Two { static int TWO = 2; }",
    },
    "python with a package": {
        "main.py": b"from numbers_.small import TWO\n" + PYTHON.replace(b"2 *", b"TWO *"),
        "numbers_/__init__.py": b"",
        "numbers_/small.py": b"TWO = 2",
    },
    "rust with a module": {
        "main.rs": from_windows(b"mod two;\n" + RUST.replace(b"2 *", b"two::TWO *")),
        "two.rs": b"pub const TWO: i64 = 2;",
    },
    "cargo with a vendored crate": {
        "Cargo.toml": from_windows(CRATE % b"doubler" + b'[dependencies]\ntwo = "1"\n'),
        "Cargo.lock": b"version = 4\n",
        "src/main.rs": b'#[cfg(debug_assertions)]\ncompile_error!("");\n'
        + RUST.replace(b"2 *", b"two::TWO *"),
        "vendor/two/Cargo.toml": CRATE % b"two",
        "vendor/two/src/lib.rs": b"pub const TWO: i64 = 2;\r\n",
        "vendor/two/.cargo-checksum.json": b'{"files":{".vscode/a":"00","src/lib.rs":"00"},"package":null}',
    },
    "solve is a script": {
        "Makefile": b"all:\n",
        "solve": b'#!/bin/sh\necho > scratch.txt && exec python3 lib/main.py "$@"\n',
        "lib/main.py": PYTHON,
    },
}
BAD = {
    "c error": ({"main.c": b"int main() { return nothing; }"}, "build_failed", "main.c:1"),
    "python error": ({"a.py": b"x = 1\nprint(("}, "build_failed", "line 2"),
    "java without main": ({"A.java": b"class A {}"}, "build_failed", "No class has a method"),
    "java out of heap": ({"Hog.java": JAVA_HOG}, "memory_limit", "Java heap"),
    "two files": ({"a.c": C, "b.c": C}, "build_failed", "Makefile"),
    "unknown language": ({"a.go": b""}, "build_failed", "Makefile"),
    "two programs": (
        {"Makefile": b"all:\n\tcp /bin/true a\n\tcp a b\n"},
        "build_failed",
        "not just one other. It built: ./",
    ),
    "a helper is built, and solve is not": (
        {"Makefile": b"helper:\n\tcp /bin/true helper\nsolve:\n\tfalse\n"},
        "build_failed",
        "solve] Error 1",
    ),
    "no solve": ({"Makefile": b"solve:\n\ttouch other\n"}, "build_failed", "no program named solve"),
    "solve can't be run": ({"Makefile": b"solve:\n\ttouch solve\n"}, "build_failed", "not executable"),
    "solve is not a program": (
        {"Makefile": b"solve:\n\techo x > solve; chmod +x solve\n"},
        "crashed",
        "format",
    ),
    "noisy build": (
        {"Makefile": b"solve:\n\thead -c 3000000 /dev/zero | tr '\\0' x; false\n"},
        "build_failed",
        "cut at",
    ),
}


@pytest.fixture(scope="module")
def entries(node):
    edit = {
        "programs": {"generator": "generate.py", "reference": "double.py"},
        "inputs": {"gate": []},
        "limits": {"seconds": 60, "memory_mb": 256},
    }
    trees = {name: as_uploaded(files) for name, files in GOOD.items()}
    trees |= {name: files for name, (files, _, _) in BAD.items()}
    return node.judge(trees, problem=DOUBLING, edit=edit)["entries"]


@pytest.mark.parametrize("name", GOOD)
def test_builds_and_runs(entries, name):
    assert entries[name]["verdict"] == "accepted", entries[name]


@pytest.mark.parametrize("name", BAD)
def test_says_what_is_wrong(entries, name):
    _, verdict, explanation = BAD[name]
    assert entries[name]["verdict"] == verdict, entries[name]
    assert explanation in entries[name]["detail"] + entries[name]["build"]["log"]
    assert len(entries[name]["build"]["log"]) < 1_100_000


def test_reports_the_exact_command_and_compiler(node, entries):
    build = entries["c"]["build"]
    assert build["command"] == "gcc -O2 -march=native -fopenmp -o solve main.c -lm"
    assert build["compiler"] == node.shell("gcc --version").splitlines()[0]


def test_names_the_compilers_of_all_the_sources(entries):
    assert [
        one.split()[0] for one in entries["c and c++ with no makefile"]["build"]["compiler"].split("; ")
    ] == ["gcc", "g++"]
    assert "; rustc 1." in entries["cargo with a vendored crate"]["build"]["compiler"]


def test_an_endless_build_is_stopped(node):
    node.judge({})  # The problem's own programs get their usual time.
    result = node.judge({"a": {"Makefile": b"solve:\n\tsleep 60\n"}}, edit={"limits": {"build_seconds": 0.5}})
    assert result["entries"]["a"]["verdict"] == "build_failed"
    assert "time limit of 0.5 s" in result["entries"]["a"]["detail"]


def test_a_link_among_the_sources_is_not_followed(node):
    folder = node.stage(job_files({"a": {"Makefile": b"solve:\n\tcat stolen\n"}}))
    node.shell('ln -s "$1"/job.json "$1"/entries/a/stolen', folder)
    assert "stolen: No such file" in node.run(folder)["entries"]["a"]["build"]["log"]


def test_a_source_named_like_an_option_is_built_as_a_file(node):
    result = node.judge({"a": {"-o x; y.c": zoo.BY_NAME["honest"].upload()[1]}})
    assert result["entries"]["a"]["verdict"] == "accepted"


def test_a_compiler_from_the_preamble_needs_its_folder_shown(node):
    node.lab.put(node.site.name, "/opt/tools/sitecc", b'#!/bin/sh\nexec gcc "$@"\n', 0o755)
    job = {"entries": specimens("honest"), "prefix": ["env", "CC=sitecc", "PATH=/opt/tools:/usr/bin"]}
    fault = node.fault(**job)
    assert fault["kind"] == "site"
    assert "Add /opt/tools to the site's extra paths" in fault["message"]
    entry = node.judge(**job, extra_paths=["/opt/tools"])["entries"]["honest"]
    assert (entry["verdict"], entry["build"]["command"].split()[0]) == ("accepted", "sitecc")


def test_the_bundled_samples_are_accepted(node):
    samples = {path.stem: {path.name: path.read_bytes()} for path in (zoo.OBJECTS / "samples").glob("*.c")}
    assert {entry["verdict"] for entry in node.judge(samples)["entries"].values()} == {"accepted"}
