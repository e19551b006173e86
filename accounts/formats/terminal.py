"""Programs' output without the codes that colour a terminal or move its cursor."""

import re

# Control sequences, commands such as gcc's links, and the choice of character set that `tput sgr0` prints.
CODE = re.compile(r"\x1b(?:\[[0-?]{0,64}[ -/]{0,4}[@-~]|\][^\x07\x1b\n]{0,512}(?:\x07|\x1b\\)|\([0-9A-B])")
_UNFINISHED = re.compile(r"\x1b(?:\[[0-?]{0,64}[ -/]{0,4}|\][^\x07\x1b\n]{0,512}\x1b?|\()?\Z")


def plain(text: str) -> str:
    return CODE.sub("", text)


def unfinished_length(content: bytes) -> int:
    """Return the length in bytes of an incomplete escape code at the end of `content`, or 0."""
    found = _UNFINISHED.search(content[-520:].decode("latin-1"))
    return len(found[0]) if found else 0
