"""Points this process at a data folder, for the commands that work on one."""

import contextlib
import os
import sqlite3
from pathlib import Path

from portal.cli.errors import CommandError
from portal.operations.backup_files import UNFINISHED


def use(data_dir: Path) -> None:
    os.environ.update(
        GRIDCHALLENGE_DATA=str(data_dir), DJANGO_SETTINGS_MODULE="portal.settings", CELERY_SKIP_CHECKS="1"
    )
    # For the processes that this one starts. Otherwise each of their threads keeps the memory that it frees.
    os.environ.setdefault("MALLOC_ARENA_MAX", "2")


def require_whole(data_dir: Path) -> None:
    if os.path.exists(data_dir / UNFINISHED):
        raise CommandError(f"A restore into {data_dir} didn't finish. Delete the folder, and restore again.")


def require_existing(data_dir: Path) -> None:
    """Loading the settings would otherwise make a new, empty portal out of a mistyped name."""
    if os.path.isdir(data_dir) and not os.access(data_dir, os.R_OK | os.X_OK):
        raise CommandError(f"Can't open {data_dir}. Run this as the user who owns it.")
    require_whole(data_dir)
    if not os.path.exists(data_dir / "keys" / "secret-key"):
        raise CommandError(f"{data_dir} is not a portal's data folder. Name one with --data.")
    if "DATABASE_URL" not in os.environ and not (data_dir / "portal.sqlite3").exists():
        raise CommandError(f"{data_dir} holds no database. Set DATABASE_URL as it is for the portal.")


def create_database_file(data_dir: Path) -> None:
    """SQLite would make it readable by all, and gives its side files the same mode."""
    if "DATABASE_URL" not in os.environ:
        os.close(os.open(data_dir / "portal.sqlite3", os.O_WRONLY | os.O_CREAT, 0o600))


def merge_database_log(data_dir: Path) -> None:
    """Killed processes leave the latest changes in SQLite's side file, which a person copying might miss."""
    if "DATABASE_URL" not in os.environ and (data_dir / "portal.sqlite3-wal").exists():
        with (
            contextlib.suppress(sqlite3.Error),
            contextlib.closing(sqlite3.connect(data_dir / "portal.sqlite3")) as database,
        ):
            database.execute("PRAGMA wal_checkpoint(TRUNCATE)")


def load_django() -> None:
    import django
    from django.core.exceptions import ImproperlyConfigured

    try:
        django.setup()
    except (ImproperlyConfigured, OSError, ValueError) as error:
        raise CommandError(f"The settings can't be used: {error}") from error
