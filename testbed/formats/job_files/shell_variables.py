"""Follows what a script's commands do to its variables."""

import re
from dataclasses import dataclass

from testbed.formats.job_files import records, shell
from testbed.formats.job_files.shell import ASSIGNMENT, Command, Word

MAX_EXPORTED = 200


@dataclass
class Variables:
    """The variables at one point of a script."""

    values: dict[str, Word]
    exported: dict[str, int]  # The line that last set each, or 0 for a directive.
    _is_after_test: bool = False
    _size: int = 0

    def run(self, command: Command) -> list[Word] | None:
        """Take a command that only sets variables. For any other, return its words."""
        first, *rest = command.words
        is_conditional = command.after == "||" or (command.after == "&&" and self._is_after_test)
        self._is_after_test = is_conditional or first in ("test", "[", "[[")
        exports = first in ("export", "setenv") or (first in ("declare", "typeset") and "-x" in rest)
        if first == "setenv" or (first == "set" and rest[1:2] == ["="]):  # As in csh.
            written = [f"{''.join(rest[:1])}={''.join(rest[1:][-1:])}"]
        elif first in ("export", "declare", "typeset", "readonly", "unset", "read", "let"):
            written = rest
        elif all(map(ASSIGNMENT.match, command.words)):
            written = command.words
        else:
            return self._words(command.words)
        for word in written:
            assignment = ASSIGNMENT.match(word)
            name = assignment[1] if assignment else word
            if first in ("read", "let") or command.inside or is_conditional:
                self.values[name] = Word(f"${name}", f"${name}")
            elif assignment:
                self.values[name] = self._value(assignment)
            elif first == "unset":
                self.values[name] = Word("")
                self.exported.pop(name, None)
            if (exports or name in self.exported) and not name.startswith("-"):
                self.exported[name] = command.line
        if len(self.exported) > MAX_EXPORTED:
            raise records.JobFileError(f"The script passes the limit of {MAX_EXPORTED} exported variables.")
        return None

    def environment(self) -> dict[str, tuple[Word, int]]:
        return {
            name: (self.values.get(name, Word("", f"${name}")), line) for name, line in self.exported.items()
        }

    def _value(self, assignment: re.Match[str]) -> Word:
        earlier = f"${{{assignment[1]}}}" if assignment[2] else ""
        return self._counted([shell.assigned(earlier + assignment[3], self.values)])[0]

    def _counted(self, words: list[Word]) -> list[Word]:
        self._size += sum(len(word.text) + 1 for word in words)
        if self._size > records.MAX_VALUE:
            raise records.JobFileError(
                f"With their variables, the commands pass the limit of {records.MAX_VALUE:,} characters."
            )
        return words

    def _words(self, written: list[str]) -> list[Word]:
        words: list[Word] = []
        is_prefix = True
        for each in written:
            assignment = ASSIGNMENT.match(each)
            is_prefix = is_prefix and (bool(assignment) or each == "time")
            if assignment and is_prefix:
                value = self._value(assignment)
                words.append(Word(f"{assignment[1]}={value.text}", value.unknown))
            else:
                words += self._counted(shell.expand(each, self.values))
            records.check_length(len(words))
        return words
