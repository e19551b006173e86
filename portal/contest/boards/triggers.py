"""Triggers with which the database itself draws a new BoardRevision whenever a board or points may change.

No code has to remember to invalidate a board, however it writes. The triggers are removed while migrations
run, because SQLite can't rebuild a table that a trigger names.
"""

from collections.abc import Iterator
from typing import Any

from django.db import connections

REVISIONS, PROBLEMS = "contest_boardrevision", "contest_problem"
ENTRIES, TEAMS = "contest_submission", "accounts_team"
# Queries for the problems that a row concerns. {0} is NEW or OLD.
OWN_PROBLEM = "SELECT {0}.problem_id AS problem_id"
OF_EVENT = f"SELECT id AS problem_id FROM {PROBLEMS} WHERE event_id = {{0}}.event_id"
OF_TEAM = (
    f"SELECT id AS problem_id FROM {PROBLEMS}"
    f" WHERE event_id = (SELECT event_id FROM {TEAMS} WHERE id = {{0}}.team_id)"
)
ANY_CHANGE = dict.fromkeys(("INSERT", "UPDATE", "DELETE"), "TRUE")
JUDGED = {
    "INSERT": "NEW.verdict <> ''",
    "UPDATE": "NEW.verdict <> '' OR OLD.verdict <> ''",
    "DELETE": "OLD.verdict <> ''",
}
TIMED = {
    "INSERT": "NEW.seconds IS NOT NULL",
    "UPDATE": "COALESCE(NEW.seconds, OLD.seconds) IS NOT NULL",
    "DELETE": "OLD.seconds IS NOT NULL",
}
# Entries are two sources, since one that failed changes no board, but may have earned points.
VERDICTS, TIMES = "verdicts", "times"
# For each table: the problems that a row concerns, and the condition for each kind of change.
CHANGES = {
    ENTRIES: (OWN_PROBLEM, JUDGED),
    TEAMS: (OF_EVENT, {"UPDATE": "NEW.name <> OLD.name OR NEW.is_sample <> OLD.is_sample"}),
    "contest_disqualification": (OF_TEAM, ANY_CHANGE),
    "contest_extension": (OF_TEAM, ANY_CHANGE),
    "contest_phase": (OF_EVENT, ANY_CHANGE),
    "contest_pointsscheme": (OWN_PROBLEM, ANY_CHANGE),
    "contest_reportrules": (OWN_PROBLEM, ANY_CHANGE),
    "contest_report": (OWN_PROBLEM, ANY_CHANGE),
}
# A counter would repeat a value after a rollback. On PostgreSQL, all the rows of one statement share a value,
# so that a rejudge of thousands of entries rewrites the revision only once.
NEW_REVISION = {
    "sqlite": "lower(hex(randomblob(16)))",
    "postgresql": "md5(statement_timestamp()::text || pg_backend_pid())::uuid",
}


def install(using: str, plan: object = None, **_: Any) -> None:
    """Called after `migrate`, and also after `flush`, which gives no plan and leaves the triggers."""
    connection = connections[using]
    if plan is None or not {REVISIONS, *CHANGES} <= set(connection.introspection.table_names()):
        return  # An earlier release's tables.
    with connection.cursor() as cursor:
        for table, event, condition, action in _triggers(connection.vendor):
            name = _name(table, event)
            trigger = f"{name} AFTER {event} ON {table} FOR EACH ROW WHEN ({condition})"
            if connection.vendor == "sqlite":
                cursor.execute(f"CREATE TRIGGER IF NOT EXISTS {trigger} BEGIN {action} END")
            else:
                body = f"$$ BEGIN {action} RETURN NULL; END $$"
                cursor.execute(
                    f"CREATE OR REPLACE FUNCTION {name}() RETURNS trigger LANGUAGE plpgsql AS {body}"
                )
                cursor.execute(f"CREATE OR REPLACE TRIGGER {trigger} EXECUTE FUNCTION {name}()")


def remove(using: str, plan: object = None, **_: Any) -> None:
    connection = connections[using]
    drop = (
        "DROP TRIGGER IF EXISTS {}" if connection.vendor == "sqlite" else "DROP FUNCTION IF EXISTS {} CASCADE"
    )
    if plan:
        with connection.cursor() as cursor:
            for table, event, *_rest in _triggers(connection.vendor):
                cursor.execute(drop.format(_name(table, event)))


def _triggers(vendor: str) -> Iterator[tuple[str, str, str, str]]:
    """The table, the kind of change, the condition and the action."""
    for table, (problems, conditions) in CHANGES.items():
        for event, condition in conditions.items():
            row = "OLD" if event == "DELETE" else "NEW"
            draws = [("0", table, "TRUE")]
            if table == ENTRIES:
                # The first row is locked by every such change, so writers can't deadlock at the others.
                draws = [
                    ("0", VERDICTS, "TRUE"),
                    (f"{row}.team_id", VERDICTS, "TRUE"),
                    ("0", TIMES, TIMED[event]),
                ]
            action = " ".join(
                f"INSERT INTO {REVISIONS} (problem_id, team_id, source, revision)"
                f" SELECT problem_id, {team}, '{source}', {NEW_REVISION[vendor]}"
                f" FROM ({problems.format(row)}) AS changed WHERE {only_if} ORDER BY problem_id"
                " ON CONFLICT (problem_id, team_id, source) DO UPDATE"
                f" SET revision = excluded.revision WHERE {REVISIONS}.revision <> excluded.revision;"
                for team, source, only_if in draws
            )
            yield table, event, condition, action
    yield PROBLEMS, "DELETE", "TRUE", f"DELETE FROM {REVISIONS} WHERE problem_id = OLD.id;"


def _name(table: str, event: str) -> str:
    return f"board_after_{event.lower()}_{table}"
