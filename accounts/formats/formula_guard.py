"""The apostrophe that keeps a spreadsheet from running a CSV file's text as a formula, and its removal."""

import re

# Where a cell can start: also after a semicolon, tab or line break, which a spreadsheet set to
# another country's separator splits on whatever the quotes say.
_START = r"(^|[;\t\r\n])"
# Text that already starts with an apostrophe gets a second, so that `unguard` restores any text exactly.
_BLANK, _FORMULA = r"['\s\"\ufeff\u200b]", r"[=+\-@＝＋－＠]"
_UNGUARDED = re.compile(f"{_START}(?={_BLANK}*+{_FORMULA})")
_GUARDED = re.compile(f"{_START}'(?={_BLANK}{{0,50}}+{_FORMULA})")  # Bounded, since the file is untrusted.


def guard(text: str) -> str:
    return _UNGUARDED.sub(r"\1'", text)


def unguard(text: str) -> str:
    return _GUARDED.sub(r"\1", text) if "'" in text else text
