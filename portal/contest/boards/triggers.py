"""Triggers with which the database itself draws a new BoardRevision whenever a live board may change.

No code has to remember to invalidate a board, however it writes. The triggers are removed while migrations
run, because SQLite can't rebuild a table that a trigger names.
"""

from collections.abc import Iterator
from typing import Any

from django.db import connections

ENTRIES, TEAMS, DISQUALIFICATIONS = "contest_submission", "accounts_team", "contest_disqualification"
OF_TEAM = f"SELECT DISTINCT problem_id FROM {ENTRIES} WHERE team_id ="
OWN_PROBLEM = "SELECT {}.problem_id AS problem_id"
# The table, the event, the condition, and a query for the problems whose boards may change.
CHANGES = (
    (ENTRIES, "INSERT", "NEW.seconds IS NOT NULL", OWN_PROBLEM.format("NEW")),
    (ENTRIES, "UPDATE", "COALESCE(NEW.seconds, OLD.seconds) IS NOT NULL", OWN_PROBLEM.format("NEW")),
    (ENTRIES, "DELETE", "OLD.seconds IS NOT NULL", OWN_PROBLEM.format("OLD")),
    (TEAMS, "UPDATE", "NEW.name <> OLD.name OR NEW.is_sample <> OLD.is_sample", f"{OF_TEAM} NEW.id"),
    (DISQUALIFICATIONS, "INSERT", "TRUE", f"{OF_TEAM} NEW.team_id"),
    (DISQUALIFICATIONS, "DELETE", "TRUE", f"{OF_TEAM} OLD.team_id"),
)
# A counter would repeat a value after a rollback. On PostgreSQL, all the rows of one statement share a value,
# so that a rejudge of thousands of entries rewrites the revision only once.
NEW_REVISION = {
    "sqlite": "lower(hex(randomblob(16)))",
    "postgresql": "md5(statement_timestamp()::text || pg_backend_pid())::uuid",
}


def install(using: str, plan: object = None, **_: Any) -> None:
    """Called after `migrate`, and also after `flush`, which gives no plan and leaves the triggers."""
    connection = connections[using]
    if plan is not None and "contest_boardrevision" in connection.introspection.table_names():
        with connection.cursor() as cursor:
            for statement in _definitions(connection.vendor):
                cursor.execute(statement)


def remove(using: str, plan: object = None, **_: Any) -> None:
    connection = connections[using]
    drop = (
        "DROP TRIGGER IF EXISTS {}" if connection.vendor == "sqlite" else "DROP FUNCTION IF EXISTS {} CASCADE"
    )
    if plan:
        with connection.cursor() as cursor:
            for table, event, *_rest in CHANGES:
                cursor.execute(drop.format(_name(table, event)))


def _definitions(vendor: str) -> Iterator[str]:
    for table, event, condition, problems in CHANGES:
        name = _name(table, event)
        trigger = f"{name} AFTER {event} ON {table} FOR EACH ROW WHEN ({condition})"
        action = (
            "INSERT INTO contest_boardrevision (problem_id, is_of_names, revision)"
            f" SELECT problem_id, {table == TEAMS}, {NEW_REVISION[vendor]} FROM ({problems}) AS changed"
            " WHERE TRUE ORDER BY problem_id ON CONFLICT (problem_id, is_of_names) DO UPDATE"
            " SET revision = excluded.revision WHERE contest_boardrevision.revision <> excluded.revision;"
        )
        if vendor == "sqlite":
            yield f"CREATE TRIGGER IF NOT EXISTS {trigger} BEGIN {action} END"
        else:
            body = f"$$ BEGIN {action} RETURN NULL; END $$"
            yield f"CREATE OR REPLACE FUNCTION {name}() RETURNS trigger LANGUAGE plpgsql AS {body}"
            yield f"CREATE OR REPLACE TRIGGER {trigger} EXECUTE FUNCTION {name}()"


def _name(table: str, event: str) -> str:
    return f"board_after_{event.lower()}_{table}"
