"""Remove what copying adds to a subject. A real subject may contain it, so the person confirms."""

import contextlib
import re
from urllib.parse import unquote

_TAIL = re.compile(
    r"""(?:
        \ +\#\ .*                                       # a comment
      | \ {2}[\w.,-]+                                   # an account, as in an unquoted grid-mapfile line
      | \[[\w.-]+@[^\]]+\][$\#%]                        # the next prompt
      | /Role=[\w-]+(?:/Capability=\w+)?                # a VOMS attribute
      | (?<!\\)[,;][\w.+-]+@[\w.-]+                     # the next cell of a table
      | (?<!\\)[,;%!]
      | (?<=\w{3})(?<!\bInc)(?<!\bLtd)(?<!\bPhD)\.      # a full stop, but not that of Jr. or an initial
    )$""",
    re.VERBOSE,
)


def without_debris(text: str) -> str:
    text = _TAIL.sub("", text).rstrip(" ")
    if text.startswith("/"):
        text = re.sub(r"(?<!\\)\\ ", " ", text)  # As typed for a shell.
    if "%20" in text and " " not in text:
        text = unquote(text)
    # UTF-8 shown in the code page of Windows or of its console, as PowerShell does to a program's output.
    for code_page in ("cp1252", "cp437", "cp850"):
        with contextlib.suppress(UnicodeError):
            return text.encode(code_page).decode()
    return text
