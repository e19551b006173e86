"""The pilot's command line."""

from __future__ import annotations

import os
import sys
from pathlib import Path

from .node import Node


def main() -> int:
    if len(sys.argv) != 3 or sys.argv[1] != "run":
        sys.exit("usage: PILOT.pyz run BLOCK_FOLDER")
    os.umask(0o077)
    Node(Path(sys.argv[2]).resolve(), int(os.environ.get("GRIDCHALLENGE_NODE_INDEX", "0"))).work()
    return 0
