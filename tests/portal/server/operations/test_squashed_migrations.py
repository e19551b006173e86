"""A new database takes the squashed migrations and an older one replays history. Both must end the same."""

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
from tests.support.portal import copy_migrated_database
from tests.support.releases.sample_folder import gridchallenge

pytestmark = pytest.mark.slow


@pytest.fixture
def released(tmp_path):
    shutil.unpack_archive(INPUTS / "releases/0.1.0.zip", tmp_path)
    return tmp_path / "data"


def query(data, sql):
    with contextlib.closing(sqlite3.connect(data / "portal.sqlite3")) as database:
        return set(database.execute(sql))


def schema(data):
    tables = "FROM sqlite_master t, {} WHERE t.type = 'table'"
    parts = {
        "c.name, c.type, c.`notnull`, c.pk": "pragma_table_info(t.name) c",
        "k.`from`, k.`table`, k.`to`": "pragma_foreign_key_list(t.name) k",
        "i.`unique`, i.partial, c.seqno, c.name": "pragma_index_list(t.name) i, pragma_index_info(i.name) c",
    }
    return [query(data, f"SELECT t.name, {what} {tables.format(source)}") for what, source in parts.items()]


def test_an_upgraded_database_has_the_tables_of_a_new_one(released, tmp_path):
    copy_migrated_database(tmp_path / "new")
    assert gridchallenge("process", "migrate", "--data", released).returncode == 0
    assert schema(released) == schema(tmp_path / "new")


@pytest.mark.parametrize("start", ["a new database", "a release's"])
def test_migrating_goes_on_wherever_it_was_interrupted(start, released, db, settings, monkeypatch):
    settings.MIGRATION_MODULES = {}
    applied = query(released, "SELECT app, name FROM django_migrations") if start == "a release's" else set()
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
