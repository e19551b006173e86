"""Backs a running portal up, and restores its database."""

import contextlib
import json
import zipfile
from collections.abc import Sequence
from importlib import metadata
from pathlib import Path
from typing import Any

from django.conf import settings
from django.core.management import call_command
from django.db import connection, transaction
from django.db.models import F
from django.utils import timezone

from accounts import private_files
from accounts.core import audit, work
from portal.server.errors import CommandError
from portal.server.operations import backup_files, encryption, rows
from testbed.models import Provisioning


def write(path: Path, recipients: Sequence[str]) -> dict[str, Any]:
    """`recipients` are public keys. With none, the backup is a plain zip file."""
    manifest: dict[str, Any] = {
        "format": backup_files.FORMAT,
        "release": metadata.version("gridchallenge"),
        "made_at": timezone.now().isoformat(),
        "tables": {},
    }
    with (
        private_files.writing(path) as file,
        encryption.encrypting(file, recipients) if recipients else contextlib.nullcontext(file) as plain,
        zipfile.ZipFile(
            plain, "w", zipfile.ZIP_DEFLATED, compresslevel=1, strict_timestamps=False
        ) as archive,
    ):
        with rows.snapshot():
            manifest["migrations"] = migrations = rows.applied_migrations()
            if not migrations:
                raise CommandError("The database is empty. Is DATABASE_URL set as it is for the portal?")
            _require_known(migrations, "The database")
            for table, model in rows.tables(migrations).items():
                with archive.open(backup_files.new_member(_member(table)), "w", force_zip64=True) as lines:
                    manifest["tables"][table] = sum(bool(lines.write(line)) for line in rows.dump(model))
        # Files are saved after rows. A file is stored before any row names it, so none can be missing.
        manifest["files"] = backup_files.add_files(archive, settings.DATA_DIR)
        archive.writestr(backup_files.new_member(backup_files.MANIFEST), json.dumps(manifest, indent=1))
    return manifest


def restore_database(archive: zipfile.ZipFile, manifest: dict[str, Any]) -> list[str]:
    """Return the names of the sites whose plans now wait for a person."""
    migrations = [(app, name) for app, name in manifest["migrations"]]
    _require_known(migrations, "The backup")
    if connection.introspection.table_names():
        raise CommandError("The database at DATABASE_URL is not empty. Restore into a new one.")
    # SQLite can't change tables inside a transaction, but its file is removed if this fails.
    with contextlib.nullcontext() if connection.vendor == "sqlite" else transaction.atomic():
        rows.create_tables(migrations)
        with transaction.atomic():
            for table, model in rows.tables(migrations).items():
                with archive.open(_member(table)) as lines:
                    if rows.load(model, lines) != manifest["tables"][table]:
                        raise CommandError(f"The backup is damaged: {table} lacks some of its rows.")
        connection.check_constraints()
        if connection.vendor == "postgresql":  # It can't alter a table that has deferred checks pending.
            with connection.cursor() as cursor:
                cursor.execute("SET CONSTRAINTS ALL IMMEDIATE")
        call_command("migrate", verbosity=0, interactive=False, skip_checks=True)
        audit.record(None, "portal.restored", f"from the backup of {manifest['made_at']}")
        return _require_plan_confirmation()


def _require_plan_confirmation() -> list[str]:
    """Change no site's accounts until a person confirms the plan, and return those sites' names.

    The backup may lack a revocation. If that had yet to reach a site, the site's generation wouldn't show it.
    """
    managed = Provisioning.objects.exclude(site__agent_user="")
    managed.filter(newer_generation=None).update(newer_generation=F("generation"))
    managed.update(plan=[], plan_digest="", approved_digest="", due_at=timezone.now())
    for model in work.kinds():
        model._default_manager.exclude(lease_holder=None).update(lease_holder=None, lease_until=None)
    return list(managed.order_by("site__name").values_list("site__name", flat=True))


def _require_known(migrations: list[rows.Migration], what: str) -> None:
    if later := rows.unknown(migrations):
        raise CommandError(f"{what} is from a later release: it has {'.'.join(later[0])}. Upgrade first.")


def _member(table: str) -> str:
    return f"database/{table}.jsonl"
