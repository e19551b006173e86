"""Django uses a squashed migration only if none or all of those that it replaces have been applied."""

import contextlib
import shutil
import sqlite3

import pytest
from django.db import connection
from django.db.migrations.executor import MigrationExecutor
from django.db.migrations.loader import MigrationLoader
from django.db.migrations.recorder import MigrationRecorder

from portal.server.operations import rows
from tests.support.paths import INPUTS

pytestmark = pytest.mark.slow


def released_migrations(folder):
    shutil.unpack_archive(INPUTS / "releases/0.1.0.zip", folder)
    with contextlib.closing(sqlite3.connect(folder / "data/portal.sqlite3")) as database:
        return set(database.execute("SELECT app, name FROM django_migrations"))


@pytest.mark.parametrize("start", ["a new database", "a release's"])
def test_migrating_goes_on_wherever_it_was_interrupted(start, tmp_path, db, settings, monkeypatch):
    settings.MIGRATION_MODULES = {}
    applied = released_migrations(tmp_path) if start == "a release's" else set()
    monkeypatch.setattr(MigrationRecorder, "applied_migrations", lambda self: dict.fromkeys(applied))
    while True:
        executor = MigrationExecutor(connection)
        executor.loader.check_consistent_history(connection)
        if not (plan := executor.migration_plan(executor.loader.graph.leaf_nodes())):
            break
        step, _ = plan[0]
        applied.update(step.replaces or [(step.app_label, step.name)])
        if step.app_label in ("testbed", "contest"):  # A backup can be made at this point, too.
            assert "testbed_site" in rows.tables(rows.applied_migrations())
    assert set(rows.applied_migrations()) == set(MigrationLoader(None).disk_migrations)
