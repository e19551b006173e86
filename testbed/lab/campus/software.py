"""The campus's software: Debian's packages, unpacked once for all of a user's labs, and never installed."""

import fcntl
import hashlib
import os
import shutil
import subprocess
import sys
from pathlib import Path

from testbed.lab.model import SYSTEM_PATH, LabError

RECIPE = [Path(__file__).with_name(name) for name in ("unpack", "like_nfs.c")]
UNPACK_SECONDS = 1800


def ensure() -> Path:
    """Return the tree, having made it if it is missing. A changed recipe gets a new one."""
    digest = hashlib.sha256(b"".join(path.read_bytes() for path in RECIPE)).hexdigest()
    cache = Path(os.environ.get("XDG_CACHE_HOME") or Path.home() / ".cache", "gridchallenge").resolve()
    tree = cache / f"campus-{digest[:12]}"
    if not tree.exists():
        try:
            cache.mkdir(parents=True, exist_ok=True)
            with (cache / "campus.lock").open("w") as lock:
                fcntl.flock(lock, fcntl.LOCK_EX)
                if not tree.exists():
                    _unpack(cache / "campus.new").rename(tree)
        except (OSError, subprocess.TimeoutExpired) as error:
            raise LabError(f"Can't unpack the campus's software in {cache}: {error}") from error
    return tree


def _unpack(draft: Path) -> Path:
    print(f"Fetching the campus's software into {draft.parent}. This is done once.", file=sys.stderr)
    shutil.rmtree(draft, ignore_errors=True)
    draft.mkdir()
    done = subprocess.run(
        ["sh", RECIPE[0], draft],
        env=os.environ | {"PATH": SYSTEM_PATH},
        stdin=subprocess.DEVNULL,
        capture_output=True,
        text=True,
        errors="replace",
        timeout=UNPACK_SECONDS,
    )
    if done.returncode:
        shutil.rmtree(draft)
        raise LabError(f"Can't fetch the campus's software, which is Debian 12's: {done.stderr.strip()}")
    return draft
