"""Which class of a Java source file is the program."""

from __future__ import annotations

import re
from dataclasses import dataclass
from pathlib import Path

from .recipes import Unbuildable

ESCAPES = ("\\\\", '\\"', "\\'")
NON_CODE = re.compile(r'//[^\n]*|/\*.*?(?:\*/|\Z)|""".*?(?:"""|\Z)|"[^"\n]*"?|\'[^\'\n]*\'?', re.DOTALL)
LANDMARK = re.compile(
    r"[{}]|\bpublic\b|\bpackage\s+(?P<package>[\w$.]+)"
    r"|(?<![\w$.])(?:class|interface|enum|record)\s+(?!instanceof\b)(?P<type>[\w$]+)"
    r"|\bvoid\s+main\s*\((?P<parameters>[^(){}]{0,200})\)"
)
ONE_ARRAY_OF_STRINGS = re.compile(r"[^,]*\bString\b[^,]*(?:\[|\.\.\.)[^,]*")
USUAL_NAMES = ("main", "solve", "solution")
MAX_DEPTH = 16


@dataclass(frozen=True)
class Outline:
    package: str
    public: str | None  # javac insists that the file is named after this class.
    mains: list[str]  # In the file's order. A nested class is Outer$Inner, and a main outside any is "".

    def meant(self, stem: str) -> list[str]:
        """The classes that the owner of the file `stem`.java may mean to run. One, if it is clear."""
        names = (self.public or stem, stem, *USUAL_NAMES)
        for name in names:
            if name in self.mains:
                return [name]
            if alike := [one for one in self.mains if one.lower() == name.lower()]:
                return alike
        return [one for one in self.mains if "$" not in one] or self.mains


def outline(source: str) -> Outline:
    package, public, is_public, declared = "", None, False, None
    around: list[str | None] = []  # For each open brace, the class that it began.
    classic: list[str] = []
    bare: list[str] = []  # Newer Java also starts a main without parameters.
    for escape in ESCAPES:
        source = source.replace(escape, " ")
    for landmark in LANDMARK.finditer(NON_CODE.sub(" ", source)):
        if landmark[0] == "{":
            around.append(declared)
            declared = None
        elif landmark[0] == "}":
            del around[-1:]
        elif landmark["package"]:
            package = landmark["package"]
        elif landmark["type"]:
            declared = landmark["type"]
            if is_public and not around:
                public = public or declared
        elif landmark["parameters"] is not None and len(around) < MAX_DEPTH and all(around):
            name = "$".join(filter(None, around))
            if ONE_ARRAY_OF_STRINGS.fullmatch(landmark["parameters"]):
                classic.append(name)
            elif not landmark["parameters"].strip():
                bare.append(name)
        is_public = landmark[0] == "public"
    return Outline(package, public, list(dict.fromkeys(classic or bare)))


def main_class(path: Path) -> str:
    """What `java` is to start, once the file is compiled."""
    found = outline(path.read_bytes().decode(errors="replace"))
    if not found.mains:
        raise Unbuildable("No class has a method public static void main(String[] args).")
    return ".".join(filter(None, [found.package, found.meant(path.stem)[0] or path.stem]))
