"""The starter kit that participants download for a problem."""

import functools
import json
from importlib import metadata
from pathlib import Path, PurePosixPath
from typing import Any

from portal.contest.formats.entries import sources
from portal.contest.formats.packages import Package, zip_files
from testbed.schedulers.shapes import Shape

LOCAL_CHECK = Path(__file__).with_name("local_check.py")
# What try.py imports, so that it reads and builds an entry as the portal and the sites do.
LIBRARY_MODULES = (
    "accounts/formats/decoding.py",
    "accounts/formats/messages.py",
    "portal/contest/formats/entries/*.py",
    "testbed/onsite/runner/building/java.py",
    "testbed/onsite/runner/building/recipes.py",
)


def starter_kit(package: Package) -> bytes:
    """Return a zip with the package's public files, its statement, a local check and a README."""
    public = package.public_files()
    settings = _settings(package, public)
    files = {
        "README.md": _readme(package, settings, public).encode(),
        **public,
        "statement.md": f"# {package.title}\n\n{package.statement}".encode(),
        "try.py": LOCAL_CHECK.read_bytes(),
        "try.lib": _library(),
        "try.json": json.dumps(settings, indent=2).encode() + b"\n",
    }
    return zip_files({f"{package.name}/{name}": content for name, content in files.items()})


@functools.cache
def _library() -> bytes:
    """Return try.lib, a zip that Python can import from."""
    top = Path(__file__).parents[3]
    modules = [path.relative_to(top) for pattern in LIBRARY_MODULES for path in top.glob(pattern)]
    files = {f"{folder}/__init__.py": b"" for path in modules for folder in path.parents[:-1]}
    files |= {str(path): (top / path).read_bytes() for path in modules}
    for file in metadata.files("webencodings") or ():
        if file.suffix == ".py" or file.name == "LICENSE":
            files[f"webencodings/{file.name}"] = file.read_binary()
    return zip_files(files)


def _settings(package: Package, public: dict[str, bytes]) -> dict[str, Any]:
    """Return the content of try.json. It must not name any file that is private."""
    manifest = package.manifest
    generator = package.public_name(manifest.programs.generator)
    answers_from = package.public_name(manifest.kit.answers_from)
    makes_inputs = generator and answers_from
    example = package.example_names()
    return {
        "build": manifest.build.model_dump(),
        "shape": manifest.shape.model_dump(),
        "seconds": manifest.limits.seconds,
        "example": example if example[0] in public else None,
        "checker": package.public_name(manifest.programs.checker),
        "generator": generator,
        "answers_from": answers_from,
        "kinds": [*manifest.inputs.gate, manifest.inputs.ranked] if makes_inputs else [],
        "file_name": manifest.inputs.file_name,
    }


def _readme(package: Package, settings: dict[str, Any], public: dict[str, bytes]) -> str:
    limits, build = package.manifest.limits, package.manifest.build
    example, answer = package.example_names()
    purposes = {
        settings["answers_from"]: "A correct but slow program, which `try.py` gets its answers from",
        example: "A sample input",
        answer: "Its answer",
        settings["generator"]: "Makes inputs like the hidden ones: `generate KIND`, with any seed on stdin",
        settings["checker"]: "Decides whether an output is right, as the judge does",
    }
    start = next((name for name in public if PurePosixPath(name).with_suffix("").as_posix() == "start"), None)
    purposes[start] = "A correct but slow entry to start from"
    table = "".join(f"| `{name}` | {purpose} |\n" for name, purpose in purposes.items() if name in public)
    slow = start or settings["answers_from"]
    mine = "solve" + (PurePosixPath(slow).suffix if slow else ".c")
    copy = f"cp {slow} {mine}\n" if slow else ""
    flags = "".join(
        f"| {sources.LANGUAGES[suffix]} | `{' '.join(chosen + build.libraries)}` |\n"
        for suffix, chosen in ((".c", build.c), (".cpp", build.cpp), (".f90", build.fortran))
    )
    return f"""# Starter kit: {package.title}

Read `statement.md`, then write your program and try it. You need Python 3.9 or later and a compiler.

```sh
{copy}python3 try.py {mine}
```

When it is right, upload it on the problem's page, or run `gridchallenge submit {mine} --wait`.

| File | What it is |
|---|---|
| `try.py` | Builds your program, runs it and checks its output. `--help` lists its options |
| `try.lib`, `try.json` | What `try.py` needs beside it |
{table}
## Entries

An entry is one `.c`, `.cpp`, `.f90`, `.java` or `.py` file, or a zip or tar archive whose Makefile
builds `solve`, or whose `CMakeLists.txt` builds one program. `try.py` takes the file, the archive or the
folder. Your program gets the input's path as its one argument, and prints its answer. A single file is
compiled with these flags:

| Language | Flags |
|---|---|
{flags}
The judge allows a run {limits.seconds} s, {limits.memory_mb} MB of memory,
{limits.processes} processes or threads, and {limits.output_kb} KB of output.
`try.py` applies only the time limit, and its times are those of your own machine.
{_about_shape(package.shape)}"""


def _about_shape(shape: Shape) -> str:
    if shape.type == "single":
        return ""
    how = (
        "It is built with `mpicc`, `mpicxx` or `mpif90`, which a Makefile finds in `CC`, `CXX` and `FC`.\n"
        "Have one rank print the answer. You need an MPI, such as MPICH, to try it."
        if shape.type == "mpi"
        else "Each finds its number, from 0, in `GRIDCHALLENGE_RANK`, and how many there are in\n"
        "`GRIDCHALLENGE_SIZE`. What they print is joined in that order."
    )
    java = "Only a `.java` file is taken. " if shape.type == "java" else ""
    return f"""
## Processes

{java}An entry runs as {shape}. The limits on memory and processes are for each node.
{how}
`try.py` starts them all on your own machine.
"""
