"""Right programs for the problem `objects`, packed as students and their tools pack them."""

import io
import subprocess
import tarfile
import zipfile

from portal.contest.formats.problems.packages import bundled
from tests.support import paths
from tests.support.entries.packing import tar_of, zip_of

INPUTS = paths.INPUTS / "entries"
C = bundled()["objects"].files["kit/slow.c"]
JAVA = (INPUTS / "Main.java").read_bytes()
WRONG = b'#include <stdio.h>\nint main(void) { puts("-1"); }\n'
JOB = b"#!/bin/bash\n#SBATCH --time=5\ngcc -O3 main.c\nsrun ./a.out\n"
MAKEFILE = b"solve: main.c\n\t$(CC) -o solve main.c\n"
MACH_O, COFF = b"\xcf\xfa\xed\xfe\0", b"d\x86\0\0"
# It builds only if the flags of its CMakeLists.txt and the problem's both reach the compiler.
NEEDS_FLAGS = b"#if !defined(__FAST_MATH__) || !defined(_OPENMP)\n#error no flags\n#endif\n" + C
CLION = b"""cmake_minimum_required(VERSION 3.99)
project(untitled C)
set(CMAKE_C_STANDARD 11)
set(CMAKE_C_FLAGS "-Ofast")
add_executable(untitled main.c)
"""
CMAKE_OUTPUT = {
    "CMakeCache.txt": b"CMAKE_CACHEFILE_DIR:INTERNAL=/Users/ada/hw/build\n",
    "Makefile": b"# CMAKE generated file: DO NOT EDIT!\nsolve:\n\t/Applications/CLion.app/cmake\n",
    "CMakeFiles/3.99.1/CompilerIdC/CMakeCCompilerId.c": WRONG,
    "untitled": MACH_O,
}
PYTHON = b"""import sys
_, size, pixels = open(sys.argv[1], "rb").read().split(b"\\n", 2)
width, height = map(int, size.split())
row = (width + 7) // 8
left = {(x, y) for y in range(height) for x in range(width) if pixels[y * row + x // 8] << x % 8 & 128}
count = 0
while left:
    count, edge = count + 1, [left.pop()]
    while edge:
        x, y = edge.pop()
        near = left & {(x - 1, y), (x + 1, y), (x, y - 1), (x, y + 1)}
        left -= near
        edge += near
print(count)
"""


def under(folder, files):
    return {f"{folder}/{name}": content for name, content in files.items()}


def link(name, target, kind=tarfile.SYMTYPE):
    info = tarfile.TarInfo(name)
    info.type, info.linkname = kind, target
    return {info: b""}


def dated(files):
    """Each file is a day newer than the one before it."""
    return {zipfile.ZipInfo(name, (2090, 1, day, 0, 0, 0)): files[name] for day, name in enumerate(files, 1)}


def compiled(source, folder, *options):
    subprocess.run(["cc", *options, "-xc", "-", "-o", folder / "made"], input=source, check=True)
    return (folder / "made").read_bytes()


def uploads(scratch):
    """By file name. `scratch` is a folder in which to compile what an earlier build would have left."""
    stale, stale_object = compiled(WRONG, scratch), compiled(WRONG, scratch, "-c")
    venv = {"venv/pyvenv.cfg": b"", "venv/lib/python3.12/site-packages/six.py": b"import sys; sys.argv"}
    return {path.name: path.read_bytes() for path in INPUTS.iterdir() if path.suffix != ".json"} | {
        "clion.zip": zip_of(
            under("untitled", {"main.c": NEEDS_FLAGS, "CMakeLists.txt": CLION, ".idea/misc.xml": b""})
            | under("untitled/cmake-build-debug", CMAKE_OUTPUT)
        ),
        "cmake-in-place.zip": zip_of(
            {
                "main.c": C,
                "check.c": WRONG,
                "CMakeLists.txt": b"project(a C)\nadd_executable(a check.c)\nadd_executable(solve main.c)",
                **CMAKE_OUTPUT,
            }
        ),
        "eclipse.zip": zip_of(
            {
                "hw/src/hw.c": b'#include "Sizes.h"\n#include "../config.h"\n' + C,
                "hw/include/sizes.h": b"",
                "hw/config.h": b"",
                "hw/.cproject": b"",
                "hw/Debug/makefile": b"# Automatically-generated file. Do not edit!\nhw: src/hw.o\n",
                "hw/Debug/src/subdir.mk": b"",
                "hw/Debug/src/hw.o": COFF,
            }
        ),
        "intellij.zip": zip_of(
            {
                "hw/pom.xml": b"<project/>",
                "hw/src/main/java/org/x/Main.java": b"package org.x; // J\xf6rg\r\n" + JAVA,
                "hw/src/main/java/module-info.java": b"module hw {}",
                "hw/src/test/java/org/x/MainTest.java": b"class MainTest {}",
                "hw/target/classes/org/x/Main.class": b"\xca\xfe\xba\xbe\0",
            }
        ),
        "jupyter.tgz": tar_of(
            {
                "count.py": b"# J\xf6rg\n" + PYTHON,
                ".ipynb_checkpoints/count-checkpoint.py": b"import sys; print(len(sys.argv))",
                **venv,
                **link("venv/bin/python", "/usr/bin/python3"),
            },
            "gz",
        ),
        "stale-program.zip": zip_of(
            dated({"Makefile": b"solve:\n\t$(CC) -o solve main.c\n", "main.c": C, "solve": stale})
        ),
        "stale-objects.zip": zip_of(
            dated(
                {
                    "Makefile": b"solve: bin/app\n\tcp $< $@\nbin/app: obj/main.o\n\t$(CC) -o $@ $^\n"
                    b"obj/main.o:\n\t$(CC) -c -o $@ main.c\n-include obj/main.d\n",
                    "main.c": C,
                    "obj/main.o": stale_object,
                    "obj/main.d": b"obj/main.o: main.c /Library/Developer/stdio.h\n",
                    "bin/app": stale,
                }
            )
        ),
        "stale-script.zip": zip_of(
            dated(
                {
                    "Makefile": b"solve:\n\t$(CC) -o app main.c\n\tcp start solve\n",
                    "main.c": C,
                    "start": b'#!/bin/sh\nexec ./app "$@"\n',
                    "solve": b"#!/bin/sh\necho -1\n",
                }
            )
        ),
        # The names are in the other order, as a copy that lost the times would have them.
        "generated-source-is-old.zip": zip_of(
            dated(
                {
                    "z.c": WRONG,
                    "a.in": C,
                    "Makefile": b"solve: z.c\n\t$(CC) -o $@ $<\nz.c: a.in\n\tcp $< $@\n",
                }
            )
        ),
        "generated-source-is-new.zip": zip_of(
            dated(
                {
                    "z.y": b"",
                    "a.c": C,
                    "Makefile": b"solve: a.c\n\t$(CC) -o $@ $<\na.c: z.y\n\tno-such-tool\n",
                }
            )
        ),
        "object-without-source.zip": zip_of(
            {
                "Makefile": b"solve: main.c given.o\n\t$(CC) -o $@ $^\n",
                "main.c": b"extern int given; int *used = &given;\n" + C,
                "given.o": compiled(b"int given = 1;", scratch, "-c"),
            }
        ),
        "links.tar": tar_of(
            {"Makefile": b"solve:\n\t$(CC) -o solve src/copy.c\n", "v2/main.c": C}
            | link("v2/copy.c", "v2/main.c", tarfile.LNKTYPE)
            | link("src", "v2")
            | link("images", "/scratch/ada/images")
        ),
        "two-makefiles.zip": zip_of(
            {"GNUmakefile": b"include makefile\nsolve: makefile\n", "makefile": MAKEFILE, "main.c": C, **venv}
        ),
    }


def unzipped(data, folder):
    zipfile.ZipFile(io.BytesIO(data)).extractall(folder)
    return folder
