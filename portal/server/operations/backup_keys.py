"""Where the backups' secret key is made, and the reminder to move the key off this machine."""

import contextlib
import os
from pathlib import Path

from accounts import private_files

LOCATION = ".backup-key-location"  # Backups leave out names that start with a dot.


def save(data_dir: Path, public: str, secret: str) -> None:
    """Save the key outside the data folder if possible, so that the key survives the folder's loss."""
    name = f"backup-key-{public[-8:]}.txt"
    content = f"# It opens Grid Challenge's backups.\n# public key: {public}\n{secret}\n".encode()
    try:
        private_files.write(path := _folder() / name, content)
    except OSError:  # A service may have no home.
        private_files.write(path := data_dir / f".{name}", content)
    private_files.write(data_dir / LOCATION, os.fsencode(path.absolute()))


def of_this_user() -> list[Path]:
    return sorted(_folder().glob("backup-key-*.txt"))


def left_here(data_dir: Path) -> Path | None:
    """The key's path, unless the operator has moved the key away."""
    with contextlib.suppress(OSError):
        if (path := Path(os.fsdecode((data_dir / LOCATION).read_bytes()))).exists():
            return path
    return None


def advice(key: Path) -> str:
    return (
        f"Only the key in {key} opens the backups. Move it off the portal's machine, to a password manager "
        "for instance, and keep it apart from them. Making backups doesn't need it."
    )


def _folder() -> Path:
    return Path(os.environ.get("XDG_CONFIG_HOME") or Path.home() / ".config") / "gridchallenge"
