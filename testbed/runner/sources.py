"""Lay out an entry's files for building, undoing what editors and archivers did to them."""

from __future__ import annotations

import codecs
import os
import re
from pathlib import Path

LANGUAGES = {
    ".c": "c",
    ".cpp": "cpp",
    ".cc": "cpp",
    ".cxx": "cpp",
    ".f90": "fortran",
    ".java": "java",
    ".py": "python",
}
MAKEFILES = ("GNUmakefile", "makefile", "Makefile")
LITTER = ("__MACOSX", ".DS_Store", "Thumbs.db", "desktop.ini")
JAVA_NOISE = re.compile(
    r'//[^\n]*|/\*.*?(?:\*/|\Z)|""".*?(?:"""|\Z)|"(?:\\.|[^"\\\n])*"?|\'(?:\\.|[^\'\\\n])*\'?', re.S
)


class Unbuildable(Exception):
    """The files are not an entry. The message is for whoever sent them."""


def stage_entry(source: Path, target: Path) -> str | None:
    """Copy an entry to `target`, and return its one source file's name, or None if it has a Makefile."""
    members = _members(source)
    while len(members) == 1 and members[0].is_dir():
        source, members = members[0], _members(members[0])
    if any(member.name in MAKEFILES for member in members):
        stage_tree(source, target)
        return None
    if len(members) != 1 or members[0].suffix.lower() not in LANGUAGES:
        raise Unbuildable(
            "An entry is one .c, .cpp, .f90, .java or .py file, or an archive whose top folder has a Makefile"
            " that builds solve."
        )
    content = _plain(members[0].read_bytes())
    name = _source_name(members[0], content)
    target.mkdir(parents=True)
    (target / name).write_bytes(content)
    return name


def stage_tree(source: Path, target: Path) -> None:
    target.mkdir(parents=True)
    for member in _members(source):
        copy = target / member.name
        if member.is_dir():
            stage_tree(member, copy)
            continue
        content = member.read_bytes()
        script = content.removeprefix(codecs.BOM_UTF8).startswith(b"#!")
        if (
            script
            or member.name in MAKEFILES
            or member.suffix.lower() in (*LANGUAGES, ".h", ".hpp", ".mk", ".sh")
        ):
            content = _plain(content)
        copy.write_bytes(content)
        executable = script or member.suffix == ".sh" or content.startswith(b"\x7fELF")
        copy.chmod(0o700 if executable or member.stat().st_mode & 0o100 else 0o600)


def size(folder: Path) -> int:
    """The room that the files take in memory, where each fills whole pages."""
    page = os.sysconf("SC_PAGE_SIZE")
    return sum(path.stat().st_size + page for path in folder.rglob("*") if path.is_file())


def java_public_type(content: bytes) -> str | None:
    """The top-level public type, after which javac wants the file named."""
    depth = 0
    code = JAVA_NOISE.sub(" ", content.decode(errors="replace"))
    declaration = r"[{}]|\bpublic\s+(?:[\w-]+\s+){0,4}?(?:class|interface|enum|record)\s+([\w$]{1,60})"
    for match in re.finditer(declaration, code):
        if match[1] and not depth:
            return match[1]
        depth += {"{": 1, "}": -1}.get(match[0], 0)
    return None


def _members(folder: Path) -> list[Path]:
    members = sorted(path for path in folder.iterdir() if path.name not in LITTER and path.name[:2] != "._")
    for member in members:
        if member.is_symlink() or not (member.is_file() or member.is_dir()):
            raise Unbuildable(f"{member.name!a} is a link or a special file. Send the file itself.")
    return members


def _plain(text: bytes) -> bytes:
    if text.startswith((codecs.BOM_UTF16_LE, codecs.BOM_UTF16_BE)):
        text = text.decode("utf-16", errors="replace").encode()
    # A script may carry a binary payload, in which these bytes are not line ends.
    return text if b"\0" in text else text.removeprefix(codecs.BOM_UTF8).replace(b"\r\n", b"\n")


def _source_name(path: Path, content: bytes) -> str:
    suffix = path.suffix if path.suffix == ".F90" else path.suffix.lower()  # .F90 asks for the preprocessor.
    if suffix == ".java":
        return f"{java_public_type(content) or 'Solve'}.java"
    # A Python file named after a module, such as queue.py, would be imported in its place.
    keep = suffix != ".py" and re.fullmatch(r"\w[\w.-]*", path.stem, re.ASCII)
    return (path.stem if keep else "solve") + suffix
