import contextlib
import sqlite3
import subprocess
import sys

import pytest

from tests.support.portal import copy_migrated_database, environment, schema

START = """
from portal.demo import new_database
from portal.server.serving import data_folder
new_database.create_tables()
new_database.create_tables()
data_folder.migrate()
"""


def contents(data):
    """The applied migrations, and each table's numbers of rows and of check constraints."""
    with contextlib.closing(sqlite3.connect(data / "portal.sqlite3")) as database:
        tables = database.execute("SELECT name, sql FROM sqlite_master WHERE type = 'table'").fetchall()
        return set(database.execute("SELECT app, name FROM django_migrations")), {
            name: (database.execute(f'SELECT count(*) FROM "{name}"').fetchone(), sql.count("CHECK ("))
            for name, sql in tables
            if name != "sqlite_sequence"
        }


@pytest.mark.slow
def test_the_demo_gets_the_database_that_migrating_would_make(tmp_path):
    migrated, made = tmp_path / "migrated", tmp_path / "made"
    copy_migrated_database(migrated)
    env = environment(GRIDCHALLENGE_DATA=str(made), DJANGO_SETTINGS_MODULE="portal.settings")
    subprocess.run([sys.executable, "-c", START], env=env, check=True)
    assert schema(made) == schema(migrated)
    assert contents(made) == contents(migrated)
