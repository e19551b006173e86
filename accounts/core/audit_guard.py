"""Triggers with which the database itself refuses to change or delete an audit entry.

They are installed after every `migrate` rather than by one migration, because SQLite drops a table's
triggers whenever a migration rebuilds it.
"""

from typing import Any

from django.db import connections

TABLE = "accounts_auditentry"
REFUSAL = "The audit log is append-only"
SQLITE_TRIGGERS = {
    "audit_no_update": f"UPDATE ON {TABLE}",
    "audit_no_delete": f"DELETE ON {TABLE}",
    # INSERT OR REPLACE deletes the old row without firing the trigger above.
    "audit_no_replace": f"INSERT ON {TABLE} WHEN EXISTS (SELECT 1 FROM {TABLE} WHERE id = NEW.id)",
}
INSTALL = {
    "sqlite": [
        f"CREATE TRIGGER IF NOT EXISTS {name} BEFORE {when} BEGIN SELECT RAISE(ABORT, '{REFUSAL}'); END"
        for name, when in SQLITE_TRIGGERS.items()
    ],
    "postgresql": [
        "CREATE OR REPLACE FUNCTION audit_refuse() RETURNS trigger LANGUAGE plpgsql AS "
        f"$$ BEGIN RAISE integrity_constraint_violation USING MESSAGE = '{REFUSAL}'; END $$",
        f"CREATE OR REPLACE TRIGGER audit_no_change BEFORE UPDATE OR DELETE ON {TABLE} "
        "FOR EACH ROW EXECUTE FUNCTION audit_refuse()",
        f"CREATE OR REPLACE TRIGGER audit_no_truncate BEFORE TRUNCATE ON {TABLE} "
        "EXECUTE FUNCTION audit_refuse()",
    ],
}
LIFT = {
    "sqlite": ["DROP TRIGGER IF EXISTS audit_no_delete"],
    "postgresql": [f"DROP TRIGGER IF EXISTS audit_no_truncate ON {TABLE}"],
}


def install(using: str, **_: Any) -> None:
    _run(using, INSTALL)


def lift(using: str) -> None:
    """Drop the triggers that stop `flush`. Use this only for emptying the whole database."""
    _run(using, LIFT)


def _run(using: str, statements: dict[str, list[str]]) -> None:
    connection = connections[using]
    if TABLE in connection.introspection.table_names():
        with connection.cursor() as cursor:
            for statement in statements[connection.vendor]:
                cursor.execute(statement)
