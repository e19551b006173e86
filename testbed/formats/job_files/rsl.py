"""Globus RSL: `&(executable=solve)(count=4)`, or a fragment without the ampersand."""

import re
from collections.abc import Iterator
from dataclasses import dataclass

from accounts.formats.patterns import POSSESSIVE_WORKAROUND
from testbed.formats.job_files import gram
from testbed.formats.job_files.records import (
    MAX_VALUE,
    Findings,
    JobFileError,
    check_length,
    plain_name,
    quoted,
)

MAX_DEPTH = 10
_TOKEN = re.compile(
    rf"""(?P<blank>\s+|\(\*.*?(?:\*\)|\Z))
    |(?P<string>"(?:[^"]|"")*+"|'(?:[^']|'')*+'
        |\^(?P<mark>\S)(?:(?!(?P=mark)).|(?P=mark)(?P=mark){POSSESSIVE_WORKAROUND})*+(?P=mark))
    |(?P<variable>\$\(\s*+[^\s()]{{1,100}}+\s*+\))
    |(?P<word>[^\s+&|()=<>!"'^\#$]+)
    |(?P<sign>[<>!]=|.)""",
    re.DOTALL | re.VERBOSE,
)
_ADVICE = {
    "+": "A file can describe only one job. To use several sites, name them when you start the run.",
    "|": "Alternatives can't be honoured. Keep one of them.",
    "$": "Only a plain variable, such as $(NAME), can be expanded. Write the value out.",
    '"': "This quotation mark is never closed.",
    "'": "This quotation mark is never closed.",
    "": "The text ends too soon, so it may have been cut short.",
}


@dataclass(frozen=True)
class Token:
    kind: str
    text: str
    line: int
    is_attached: bool = False  # No blank stands before it.

    def is_sign(self, text: str) -> bool:
        return self.kind == "sign" and self.text == text


def read(text: str, found: Findings, *, first_line: int = 1, within: str = "") -> None:
    parser = _Parser(text, first_line)
    for count, (name, values) in enumerate(parser.relations(0)):
        check_length(count)
        source = f"{name.text[:60]} {within}on line {name.line}"
        if plain_name(name.text) != "rslsubstitution":
            gram.record(found, name.text, values, source, parser.unknown)
    parser.expect("")


class _Parser:
    def __init__(self, text: str, first_line: int) -> None:
        self.tokens = _tokens(text, first_line)
        self.next = next(self.tokens)
        self.substitutions: dict[str, tuple[str, list[str]]] = {}  # Each value, and what is unknown in it.
        self.unknown: list[str] = []  # The variables of the last relation that have no value.
        self.is_substituting = False
        self.expanded = 0

    def take(self) -> Token:
        taken, self.next = self.next, next(self.tokens, self.next)
        return taken

    def expect(self, sign: str) -> None:
        if not self.next.is_sign(sign):
            raise self.unexpected(quoted(sign or "("))
        self.take()

    def unexpected(self, wanted: str) -> JobFileError:
        token = self.next
        advice = _ADVICE.get(token.text, "") if token.kind == "sign" else ""
        said = advice or f"Expected {wanted}, but found {quoted(token.text)}."
        return JobFileError(f"The RSL can't be read on line {token.line}. {said}")

    def relations(self, depth: int) -> Iterator[tuple[Token, list[gram.Value]]]:
        self._check(depth)
        if self.next.is_sign("&"):
            self.take()
        while self.next.is_sign("("):
            self.take()
            if self.next.is_sign("&"):
                yield from self.relations(depth + 1)
                self.expect(")")
            elif self.next.kind == "sign":
                raise self.unexpected("an attribute's name")
            else:
                name = self.take()
                self.expect("=")
                self.unknown, self.is_substituting = [], plain_name(name.text) == "rslsubstitution"
                values = self.values(depth)
                self.expect(")")
                yield name, values

    def values(self, depth: int) -> list[gram.Value]:
        self._check(depth)
        values: list[gram.Value] = []
        while self.next.kind != "sign" or self.next.is_sign("("):
            if self.next.kind != "sign":
                values.append(self.joined())
                continue
            self.take()
            values.append(pair := self.values(depth + 1))
            self.expect(")")
            if self.is_substituting and len(pair) == 2:
                self.substitutions[str(pair[0])], self.unknown = (str(pair[1]), self.unknown), []
        return values

    def joined(self) -> str:
        """A value's pieces are joined by #, which may be left out beside a variable."""
        pieces = []
        while True:
            token = self.take()
            pieces.append(self.value_of(token.text) if token.kind == "variable" else token.text)
            if self.next.is_sign("#"):
                self.take()
                if self.next.kind == "sign":
                    raise self.unexpected("a value")
            elif self.next.kind == "sign" or not (
                self.next.is_attached and "variable" in (token.kind, self.next.kind)
            ):
                return "".join(pieces)

    def value_of(self, variable: str) -> str:
        value, unknown = self.substitutions.get(variable[2:-1].strip(), ("", [variable]))
        self.expanded += len(value) + len(unknown)
        if self.expanded > MAX_VALUE:
            raise JobFileError(f"The variables expand to more than {MAX_VALUE:,} characters.")
        self.unknown += unknown
        return value

    def _check(self, depth: int) -> None:
        if depth > MAX_DEPTH:
            raise JobFileError(f"Brackets are nested more than {MAX_DEPTH} deep on line {self.next.line}.")


def _tokens(text: str, line: int) -> Iterator[Token]:
    is_attached = False
    for match in _TOKEN.finditer(text):
        kind, said = str(match.lastgroup), match[0]
        if said.startswith("(*") and not (len(said) > 3 and said.endswith("*)")):
            raise JobFileError(f"The comment on line {line} is never closed.")
        if kind == "string":
            said = said.removeprefix("^")
            said = said[1:-1].replace(said[0] * 2, said[0])
        if kind != "blank":
            yield Token(kind, said, line, is_attached)
        is_attached = kind != "blank"
        line += match[0].count("\n")
    yield Token("sign", "", line)
