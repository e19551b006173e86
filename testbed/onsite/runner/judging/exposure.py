"""Whether a hidden data set that lies outside the work folder could be read by a participant."""

from __future__ import annotations

import grp
import json
import os
import pwd
import stat
import sys
from contextlib import suppress
from pathlib import Path

from ..faults import ProblemFault
from ..host.checksums import Listing, files
from ..host.files import write_json
from ..job import DataSet, Job, Problem
from ..sandbox.isolation import SYSTEM_FOLDERS, SYSTEM_PATTERNS

RECORD = "hidden.json"  # In a data set's folder of the cache, so that the portal removes both at once.


def record(home: Path, data: DataSet) -> None:
    """Note where a hidden data set lies, for the site's jobs that aren't told of it."""
    if data.public:
        (home / RECORD).unlink(missing_ok=True)
    elif data.path:
        write_json(home / RECORD, {"name": data.name, "path": data.path})


def require_hidden(job: Job, problem: Problem | None) -> None:
    """Refuse a job whose sandboxes would show any problem's hidden data set.

    This comes before the first build: a build's log and the sample's output are reported too.
    """
    if not job.sandbox:
        return
    own = [case.data for case in problem.cases if case.data] if problem else []
    hidden = [(data.name, data.path) for data in own if data.path and not data.public]
    # Validation runs no participant's code, and may be of the version that makes a record obsolete.
    if job.cache_dir and (job.labels or job.is_practice):
        for path in job.cache_dir.glob(f"data/*/{RECORD}"):
            if not any(data.sha256 == path.parent.name and data.public for data in own):
                with suppress(FileNotFoundError):
                    noted = json.loads(path.read_bytes())
                    hidden.append((noted["name"], noted["path"]))
    public = [Path(data.path) for data in own if data.path and data.public]
    for name, place in hidden:
        with suppress(OSError):  # What the judge can't reach, no sandbox shows.
            root = Path(place).resolve()
            places = {path: path.stat() for path in (root, *root.parents)}
            reason = _why_shown(job, root, places)
            if not reason and (mounted := _overlapping(public, root, places)):
                reason = f"It overlaps the public data set at {mounted}. Move one of them."
            if reason:
                raise ProblemFault(f"The hidden data set {name} at {place} isn't hidden. {reason}")


def why_exposed(job: Job, found: Listing) -> str:
    """Each way in which `found` can be read, with what to do about it. Empty if there is none."""
    root = next(iter(found))
    places = {**{parent: parent.stat() for parent in root.parents}, **found}
    reasons = []
    if job.sandbox and (shown := _why_shown(job, root, places)):
        reasons.append(shown)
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


def _why_shown(job: Job, root: Path, places: Listing) -> str:
    folders = [path for pattern in SYSTEM_PATTERNS for path in Path("/").glob(pattern)]
    folders += [Path(path).expanduser() for path in (*SYSTEM_FOLDERS, sys.base_prefix, *job.extra_paths)]
    if not (shown := _overlapping(folders, root, places)):
        return ""
    return (
        f"Every sandbox shows {shown}, to practice runs too. "
        "Keep the data set apart from the system's folders and the site's extra paths."
    )


def _overlapping(paths: list[Path], root: Path, places: Listing) -> Path | None:
    """One of `paths` that is among `places` or lies inside `root`, under whatever name."""
    others = [status for place, status in places.items() if place != Path("/")]
    identities = {(status.st_dev, status.st_ino) for status in others}
    for path in paths:
        with suppress(OSError):
            is_inside = any(os.path.samestat(one.stat(), places[root]) for one in path.resolve().parents)
            if ((status := path.stat()).st_dev, status.st_ino) in identities or is_inside:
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
