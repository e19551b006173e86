"""With no arguments, answer the portal. With any, take a command from the site's administrator."""

from __future__ import annotations

import json
import os
import sys

from . import request, verbs
from .core import system


def main() -> int:
    if sys.argv[1:] or os.isatty(0):
        from . import commands

        return commands.main(sys.argv[1:] or ["--help"])
    if os.geteuid() != 0:
        print("gridchallenge-agent: run this as root.", file=sys.stderr)
        return 1
    system.start_clean()
    print(json.dumps(verbs.answer(sys.stdin.buffer.read(request.MAX_BYTES + 1)), separators=(",", ":")))
    return 0
