"""Pack a participant's folder as an entry, for the command line and for a kit's try.py."""

from __future__ import annotations

import os
import subprocess
import unicodedata
import zipfile
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import IO

from portal.contest.formats.entries import sources
from portal.contest.formats.entries.listing import LIMITS
from portal.contest.formats.entries.unpacking import MB, ArchiveError, is_clutter

# No other hidden file is sent, even if git tracks it, as it may hold a secret.
CARGO_SETTINGS = ("config", "config.toml")
CACHE_MARK = "CACHEDIR.TAG"  # Cargo leaves one in target/.


def pack(folder: Path, target: IO[bytes], say: Callable[[str], object]) -> None:
    """Write a zip file, without what git ignores, hidden files such as .env, and tools' own folders."""
    size = 0
    try:
        with zipfile.ZipFile(target, "w", zipfile.ZIP_DEFLATED, strict_timestamps=False) as archive:
            for path in _paths(folder, _ignored(folder, say), say):
                size += path.stat().st_size if path.is_file() else 0
                check_size(str(folder), len(archive.filelist) + 1, size)
                archive.write(path, path.relative_to(folder))
                if target.tell() > LIMITS.packed_mb * MB:
                    raise ArchiveError(
                        f"{folder}, packed, is larger than the limit of {LIMITS.packed_mb} MB."
                    )
    except OSError as error:
        raise ArchiveError(f"Can't read {error.filename}: {error.strerror}.") from error
    except UnicodeError as error:
        raise ArchiveError(f"A file's name in {folder} is not UTF-8. Rename it.") from error


def check_size(folder: str, count: int, size: int) -> None:
    if count > LIMITS.files or size > LIMITS.unpacked_mb * MB:
        raise ArchiveError(
            f"{folder} holds more than the limit of {LIMITS.unpacked_mb} MB or {LIMITS.files:,} files."
        )


def is_left_out(path: Path) -> bool:
    if path.parent.name == ".cargo":
        return path.name not in CARGO_SETTINGS
    is_hidden = path.name.startswith(".") and path.name not in (".cargo", sources.CRATE_CHECKSUMS)
    if is_hidden or path.name == "__pycache__":
        return True
    is_environment = any((path / mark).is_file() for mark in (*sources.ENVIRONMENT_MARKS, CACHE_MARK))
    return is_environment or (path.is_dir() and sources.TOOL_FOLDER.search(f"{path.name}/") is not None)


def _paths(folder: Path, ignored: set[str], say: Callable[[str], object]) -> Iterator[Path]:
    for path in sorted(folder.iterdir()):
        if is_left_out(path):
            continue
        if _key(path) in ignored:
            if path.is_dir() and not path.is_symlink():
                yield path  # Empty, as a Makefile may write to it.
            elif sources.is_code(path.name) and not is_clutter(path.name):
                say(f"{path} is ignored by git, and is left out.")
        elif path.is_file():
            yield path
        elif path.is_dir() and path.is_symlink():
            say(f"{path} is a link to a folder, and is left out.")
        elif path.is_dir():
            yield path
            yield from _paths(path, _ignored(path, say) if (path / ".git").exists() else ignored, say)


def _ignored(folder: Path, say: Callable[[str], object]) -> set[str]:
    """Ask git which untracked files and folders it ignores, if `folder` is in a repository."""
    if not any((above / ".git").exists() for above in (folder.resolve(), *folder.resolve().parents)):
        return set()

    def git(*arguments: str) -> subprocess.CompletedProcess[bytes]:
        return subprocess.run(["git", *arguments], cwd=folder, capture_output=True, check=False)

    try:
        if not (folder / ".git").exists() and git("check-ignore", "-q", ".").returncode == 0:
            say(f"Git ignores all of {folder}, so it is packed as if there were no repository.")
            return set()
        answer = git("ls-files", "-z", "--others", "--ignored", "--exclude-standard", "--directory")
    except FileNotFoundError:
        say("Git is not installed, so the files that it would ignore are packed too.")
        return set()
    if answer.returncode:
        cause = answer.stderr.decode(errors="replace").strip().partition("\n")[0].removeprefix("fatal: ")
        raise ArchiveError(f"Git can't say what it ignores in {folder} ({cause}). Send an archive instead.")
    return {_key(folder / os.fsdecode(name)) for name in answer.stdout.split(b"\0") if name}


def _key(path: Path) -> str:
    return unicodedata.normalize("NFC", str(path))  # On macOS, git composes accents and the disk may not.
