"""Whether a hidden data set that lies outside the work folder could be read by a participant."""

from __future__ import annotations

import grp
import os
import pwd
import stat
import sys
from contextlib import suppress
from pathlib import Path

from ..host.checksums import Listing, files
from ..job import Job
from ..sandbox.isolation import SYSTEM_FOLDERS, SYSTEM_PATTERNS


def why_exposed(job: Job, found: Listing) -> str:
    """Each way in which `found` can be read, with what to do about it. Empty if there is none."""
    root = next(iter(found))
    places = {**{parent: parent.stat() for parent in root.parents}, **found}
    reasons = []
    if job.sandbox and (shown := _shown_folder(job, places)):
        reasons.append(
            f"Every sandbox shows {shown}, to practice runs too. "
            "Keep the data set apart from the system's folders and the site's extra paths."
        )
    if linked := next((path for path in files(found) if found[path].st_nlink > 1), None):
        reasons.append(f"{linked} has a hard link elsewhere, which may be in the open. Replace it by a copy.")
    enterable = {path for path, status in places.items() if _lets_others(path, status, stat.S_IXOTH)}
    for path in files(found):
        if enterable.issuperset(path.parents) and _lets_others(path, found[path], stat.S_IROTH):
            reasons.append(
                f"Other accounts can read {path}. Give the data set to the judge account, "
                f"and run chmod go-rwx {root}."
            )
            break
    return " ".join(reasons)


def _shown_folder(job: Job, places: Listing) -> Path | None:
    """A folder that sandboxes show, and that holds the data set or a part of it, under whatever name."""
    shown = [path for pattern in SYSTEM_PATTERNS for path in Path("/").glob(pattern)]
    shown += [Path(path).expanduser() for path in (*SYSTEM_FOLDERS, sys.base_prefix, *job.extra_paths)]
    identities = {(status.st_dev, status.st_ino) for path, status in places.items() if path != Path("/")}
    for path in shown:
        with suppress(OSError):
            if ((status := path.stat()).st_dev, status.st_ino) in identities:
                return path
    return None


def _lets_others(path: Path, status: os.stat_result, right: int) -> bool:
    """`right` is a mode's bit for others. Participants may be in any group but the judge's own."""
    if status.st_mode & right:
        return True
    if not status.st_mode & (right << 3):
        return False
    with suppress(OSError):  # With an access list, the group's bits bound what any named account may do.
        if "system.posix_acl_access" in os.listxattr(path):
            return True
    with suppress(KeyError):
        judge, group = pwd.getpwuid(os.getuid()).pw_name, grp.getgrgid(status.st_gid)
        return group.gr_name != judge or bool(set(group.gr_mem) - {judge})
    return True
