"""Markdown for people who write about programs: n*m stays a product, and pasted code keeps its layout."""

import re

import nh3
from markdown_it import MarkdownIt
from markdown_it.rules_block import StateBlock, fence
from markdown_it.rules_inline import StateInline

_BETWEEN_OPERANDS = re.compile(r"(?<=[A-Za-z0-9)\]])\*{1,2}(?=[A-Za-z0-9(])")


def _product(state: StateInline, silent: bool) -> bool:
    """Keep the asterisks of n*m*k and x**2 from being read as emphasis."""
    found = _BETWEEN_OPERANDS.match(state.src, state.pos, state.posMax)
    if found:
        state.pos = found.end()
        if not silent:
            state.pending += found[0]
    return bool(found)


def _pasted_code(state: StateBlock, start: int, end: int, silent: bool) -> bool:
    """A paragraph with an indented line is code, up to a fence or a blank line before unindented prose."""
    if state.level:
        return False
    first_end = _end_of_paragraph(state, start, end)
    if not any(state.sCount[line] for line in range(start + 1, first_end)):
        return False
    state.line = first_end
    while (line := state.skipEmptyLines(state.line)) < end and not fence(state, line, end, True):
        if line > state.line and not (state.sCount[line] or state.src[state.bMarks[line]] == "}"):
            break
        state.line = line + 1
    state.push("code_block", "code", 0).content = state.getLines(start, state.line, 0, False) + "\n"
    return True


def _end_of_paragraph(state: StateBlock, start: int, end: int) -> int:
    interrupters = state.md.block.ruler.getRules("paragraph")
    for line in range(start + 1, end):
        if state.isEmpty(line) or any(rule(state, line, end, True) for rule in interrupters):
            return line
    return end


def markdown_reader(*, is_message: bool) -> MarkdownIt:
    reader = MarkdownIt("commonmark", {"html": False, "breaks": is_message}).enable("table")
    reader.inline.ruler.before("emphasis", "product", _product)
    if is_message:
        reader.block.ruler.before("lheading", "pasted_code", _pasted_code)
    return reader


_READERS = {kind: markdown_reader(is_message=kind) for kind in (False, True)}


def to_html(text: str, *, is_message: bool = False) -> str:
    """Render safe HTML. A message is also mailed as plain text, so its line breaks are kept."""
    return nh3.clean(_READERS[is_message].render(text))
