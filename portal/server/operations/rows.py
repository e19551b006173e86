"""A database's rows as JSON lines that mean the same on SQLite and PostgreSQL.

Both directions use the models as the applied migrations describe them, not as today's code does. So a backup
can be made just before an upgrade's migrations, and any later release can restore it and then migrate.
"""

import contextlib
import datetime
import decimal
import itertools
import json
import uuid
from base64 import b64encode
from collections.abc import Iterable, Iterator
from typing import Any

from django.core.management.color import no_style
from django.db import connection
from django.db.migrations.executor import MigrationExecutor
from django.db.migrations.loader import MigrationLoader
from django.db.models import Field, JSONField, Model

Migration = tuple[str, str]
EXCLUDED_TABLES = {"django_session"}  # Restoring sessions would undo later logouts.
BATCH = 500


@contextlib.contextmanager
def snapshot() -> Iterator[None]:
    """A consistent read that blocks no writer. `atomic` would take SQLite's write lock."""
    begin = "BEGIN DEFERRED" if connection.vendor == "sqlite" else "BEGIN ISOLATION LEVEL REPEATABLE READ"
    with connection.cursor() as cursor:
        cursor.execute(begin)
        try:
            yield
        finally:
            cursor.execute("ROLLBACK")


def applied_migrations() -> list[Migration]:
    return sorted(MigrationLoader(connection).applied_migrations)


def unknown(migrations: Iterable[Migration]) -> list[Migration]:
    return sorted(set(migrations) - set(MigrationLoader(None).disk_migrations))


def tables(migrations: list[Migration]) -> dict[str, type[Model]]:
    loader, targets = _plan(migrations)
    state = loader.project_state(targets)
    models = state.apps.get_models(include_auto_created=True)
    kept = (
        model for model in models if not model._meta.proxy and model._meta.db_table not in EXCLUDED_TABLES
    )
    return {model._meta.db_table: model for model in kept}


def create_tables(migrations: list[Migration]) -> None:
    executor = MigrationExecutor(connection)
    executor.loader, targets = _plan(migrations)
    executor.migrate(targets)
    if connection.vendor == "postgresql":  # Adding a column makes its foreign key immediate.
        with connection.cursor() as cursor:
            cursor.execute("SET CONSTRAINTS ALL DEFERRED")


def _plan(migrations: list[Migration]) -> tuple[MigrationLoader, list[Migration]]:
    """A loader whose graph leads to the state after `migrations`, and the last of them in that graph."""
    loader = MigrationLoader(None)
    squashed = set(loader.replacements)
    if not squashed <= set(migrations):  # A squashed migration can't stop part of the way.
        loader = MigrationLoader(None, replace_migrations=False)
        migrations = [each for each in migrations if each not in squashed]
    nodes = [loader.graph.node_map[each] for each in migrations if each in loader.graph.nodes]
    # Only the latest migrations are targets: Django would roll back to one that is already applied.
    earlier = {parent.key for node in nodes for parent in node.parents}
    return loader, [node.key for node in nodes if node.key not in earlier]


def dump(model: type[Model]) -> Iterator[bytes]:
    for row in (
        model._base_manager.order_by("pk").values(*(f.attname for f in _fields(model))).iterator(BATCH)
    ):
        yield json.dumps(row, default=_as_text).encode() + b"\n"


def load(model: type[Model], lines: Iterable[bytes]) -> int:
    """Insert the rows by plain SQL, since saving a model would overwrite its auto_now times."""
    fields, quote, count = _fields(model), connection.ops.quote_name, 0
    columns, slots = ", ".join(quote(str(field.column)) for field in fields), ", ".join(["%s"] * len(fields))
    insert = f"INSERT INTO {quote(model._meta.db_table)} ({columns}) VALUES ({slots})"
    rows = map(json.loads, lines)
    with connection.cursor() as cursor:
        cursor.execute(f"DELETE FROM {quote(model._meta.db_table)}")  # A migration may have added rows.
        while batch := list(itertools.islice(rows, BATCH)):
            cursor.executemany(
                insert, [[_stored(field, row[field.attname]) for field in fields] for row in batch]
            )
            count += len(batch)
        for statement in connection.ops.sequence_reset_sql(no_style(), [model]):
            cursor.execute(statement)
    return count


def _fields(model: type[Model]) -> list["Field[Any, Any]"]:
    return [field for field in model._meta.local_fields if field.concrete and not field.generated]


def _stored(field: "Field[Any, Any]", value: Any) -> Any:
    return field.get_db_prep_save(
        value if isinstance(field, JSONField) else field.to_python(value), connection
    )


def _as_text(value: object) -> str:
    """Django's own encoder cuts times to milliseconds, which could reorder entries."""
    if isinstance(value, datetime.date | datetime.time):
        return value.isoformat()
    if isinstance(value, bytes | memoryview):
        return b64encode(value).decode()
    if isinstance(value, uuid.UUID | decimal.Decimal | datetime.timedelta):
        return str(value)
    raise TypeError(f"A backup can't hold {type(value).__name__}.")
