"""With no arguments, answer the portal. With any, take a command from the site's administrator."""

import json
import os
import sys

from . import interpreter


def main() -> int:
    interpreter.replace_if_old()  # An old Python can't even read the other modules.
    if sys.argv[1:] or os.isatty(0):
        from . import commands

        return commands.main(sys.argv[1:] or ["--help"])
    from . import request, verbs
    from .core import system

    if os.geteuid() != 0:
        print("gridchallenge-agent: run this as root.", file=sys.stderr)
        return 1
    system.start_clean()
    print(json.dumps(verbs.answer(sys.stdin.buffer.read(request.MAX_BYTES + 1)), separators=(",", ":")))
    return 0
