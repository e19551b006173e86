import json
import subprocess
import sys

import pytest

from tests.support.portal import environment

DESCRIBE = """
import json, django
django.setup()
from django.core.management import call_command
from django.db import connection
from portal.serving import database
{migrate}
found, look = {{}}, connection.introspection
with connection.cursor() as cursor:
    for table in look.table_names():
        columns = look.get_table_description(cursor, table)
        columns = [[c.name, c.type_code, c.null_ok, c.default] for c in columns]
        rules = look.get_constraints(cursor, table).values()
        rules = [[r[k] for k in ("columns", "primary_key", "unique", "foreign_key", "check")] for r in rules]
        rows = cursor.execute(f"SELECT count(*) FROM {{table}}").fetchone()
        found[table] = [sorted(columns), sorted(map(str, rules)), rows]
    found["triggers"] = sorted(cursor.execute("SELECT sql FROM sqlite_master WHERE type = 'trigger'"))
print(json.dumps(found))
"""


def describe(folder, migrate):
    env = environment(GRIDCHALLENGE_DATA=str(folder), DJANGO_SETTINGS_MODULE="portal.settings")
    env.pop("DATABASE_URL", None)
    argv = [sys.executable, "-c", DESCRIBE.format(migrate=migrate)]
    return json.loads(subprocess.run(argv, env=env, stdout=subprocess.PIPE, check=True).stdout)


@pytest.mark.slow
def test_a_first_start_makes_the_database_that_the_migrations_would(tmp_path):
    replayed = describe(tmp_path / "replayed", "call_command('migrate', verbosity=0)")
    assert replayed["triggers"]
    assert describe(tmp_path / "direct", "database.migrate()") == replayed
