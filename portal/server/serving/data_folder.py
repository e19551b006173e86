"""Points this process at a data folder, for the commands that work on one."""

import contextlib
import os
import sqlite3
from pathlib import Path

import django
from django.core.exceptions import ImproperlyConfigured
from django.core.management import call_command
from django.db import OperationalError

from portal.server.errors import CommandError
from portal.server.operations.backup_files import UNFINISHED


def use(data_dir: Path) -> None:
    os.environ.update(
        GRIDCHALLENGE_DATA=str(data_dir), DJANGO_SETTINGS_MODULE="portal.settings", CELERY_SKIP_CHECKS="1"
    )
    # Child processes have many threads, and glibc would keep freed memory in a separate arena for each.
    os.environ.setdefault("MALLOC_ARENA_MAX", "2")


def require_no_unfinished_restore(data_dir: Path) -> None:
    if os.path.exists(data_dir / UNFINISHED):
        raise CommandError(f"A restore into {data_dir} didn't finish. Delete the folder, and restore again.")


def require_existing(data_dir: Path) -> None:
    """Loading the settings would otherwise make a new, empty portal out of a mistyped name."""
    if os.path.isdir(data_dir) and not os.access(data_dir, os.R_OK | os.X_OK):
        raise CommandError(f"Can't open {data_dir}. Run this as the user who owns it.")
    require_no_unfinished_restore(data_dir)
    if not os.path.exists(data_dir / "keys" / "secret-key"):
        raise CommandError(f"{data_dir} is not a portal's data folder. Name one with --data.")
    if "DATABASE_URL" not in os.environ and not (data_dir / "portal.sqlite3").exists():
        raise CommandError(f"{data_dir} holds no database. Set DATABASE_URL as it is for the portal.")


def create_database_file(data_dir: Path) -> None:
    """SQLite would create the file readable by all users, and copies its mode to the write-ahead log."""
    if "DATABASE_URL" not in os.environ:
        os.close(os.open(data_dir / "portal.sqlite3", os.O_WRONLY | os.O_CREAT, 0o600))


def merge_database_log(data_dir: Path) -> None:
    """Killed processes leave changes in SQLite's write-ahead log, which a copy of the database would miss."""
    if "DATABASE_URL" not in os.environ and (data_dir / "portal.sqlite3-wal").exists():
        with (
            contextlib.suppress(sqlite3.Error),
            contextlib.closing(sqlite3.connect(data_dir / "portal.sqlite3")) as database,
        ):
            database.execute("PRAGMA wal_checkpoint(TRUNCATE)")


def load_django() -> None:
    try:
        django.setup()
    except (ImproperlyConfigured, OSError, ValueError) as error:
        raise CommandError(f"The settings can't be used: {error}") from error


def migrate() -> None:
    try:
        call_command("migrate", verbosity=0, interactive=False, skip_checks=True)
    except OperationalError as error:
        raise CommandError(f"The database can't be used: {' '.join(str(error).split())}") from error
