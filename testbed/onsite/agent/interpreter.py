"""Start again under a Python that is new enough. This file and `__main__` also run on Python 3.6."""

import contextlib
import glob
import os
import re
import sys

FOLDERS = "/usr/bin:/usr/local/bin:/opt/rh/*/root/usr/bin:/opt/*/bin"
IS_NEW_ENOUGH = "import sys; sys.exit(sys.version_info < (3, 9))"


def replace_if_old() -> None:
    if sys.version_info >= (3, 9):  # noqa: UP036
        return
    import subprocess  # type: ignore[unreachable, unused-ignore]

    for python in candidates():
        with contextlib.suppress(OSError, subprocess.SubprocessError):
            subprocess.run([python, "-IS", "-c", IS_NEW_ENOUGH], check=True, timeout=20, cwd="/")
            os.execv(python, [python, "-I", *sys.argv])
    sys.exit(
        f"gridchallenge-agent: this is Python {sys.version.split()[0]}, and no Python 3.9 or later that only "
        "root can change was found. Install one (on RHEL 8: dnf install python3.12), or start this file "
        "with yours in place of python3."
    )


def candidates() -> "list[str]":
    patterns = [*FOLDERS.split(":"), *os.environ.get("PATH", "").split(":")]
    found = [
        os.path.realpath(path)
        for pattern in patterns
        if pattern.startswith("/")
        for path in sorted(glob.glob(f"{pattern}/python3*"))
        if re.fullmatch(r"python3(\.?\d+)?", os.path.basename(path))
    ]
    return [path for path in dict.fromkeys(found) if _is_roots(path)]


def _is_roots(path: str) -> bool:
    """It will run as root. In a user namespace, the machine's root shows as nobody."""
    try:
        status = os.stat(path)
    except OSError:
        return False
    is_safe = status.st_uid in (0, 65534) and not status.st_mode & (0o022 if status.st_gid else 0o002)
    return is_safe and (path == "/" or _is_roots(os.path.dirname(path)))
