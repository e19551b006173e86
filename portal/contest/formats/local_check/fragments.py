"""Deal an input's fragments to the ranks, as the sites do."""

from __future__ import annotations

import os
import shutil
from collections.abc import Mapping
from pathlib import Path
from typing import Any

from testbed.onsite.runner.judging import dealing

OWNERS, FOR_CHECKER = "owners", "checker"


def listed(owners: list[int]) -> bytes:
    return b"".join(b"%d\n" % rank for rank in owners)


def deal(whole: Path, ranks: int, how: Mapping[str, Any], target: Path) -> list[Path]:
    """Give each rank a folder in `target`, and return those. The checker's is there too."""
    owners = dealing.owners(sum(path.name.isdecimal() for path in whole.iterdir()), ranks, how)
    folders = [target / str(rank) for rank in range(ranks)]
    shutil.rmtree(target, ignore_errors=True)
    for folder in (*folders, target / FOR_CHECKER):
        folder.mkdir(parents=True)
        (folder / OWNERS).write_bytes(listed(owners))
    for number, rank in enumerate(owners):
        paths = whole / str(number), folders[rank] / str(number)
        try:
            os.link(*paths)
        except OSError:  # The kit's sample may be on another disk.
            shutil.copyfile(*paths)
    return folders
