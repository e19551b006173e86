"""Keeps a few database connections open between requests and tasks.

Connecting costs more than most of them: SQLite reads the whole schema, and PostgreSQL starts a process.
Django would keep one for each thread, and we have hundreds. Its pool is for PostgreSQL alone.
"""

import contextlib
from collections.abc import Iterator
from wsgiref.types import StartResponse, WSGIApplication, WSGIEnvironment

from django.db import DEFAULT_DB_ALIAS, connections
from django.db.backends.base.base import BaseDatabaseWrapper

MOST_SPARE = 3
MAX_AGE_SECONDS = 600
_spare: list[BaseDatabaseWrapper] = []


@contextlib.contextmanager
def borrowed() -> Iterator[None]:
    """Make one of them this thread's connection. One that has broken is replaced when it is next used."""
    try:
        connection = _spare.pop()
    except IndexError:
        connection = _new()
    connections[DEFAULT_DB_ALIAS] = connection
    try:
        connection.close_if_unusable_or_obsolete()
        yield
    finally:
        del connections[DEFAULT_DB_ALIAS]
        if len(_spare) < MOST_SPARE and not connection.in_atomic_block:
            _spare.append(connection)
        else:
            connection.close()


def lent_to(application: WSGIApplication) -> WSGIApplication:
    def answer(environ: WSGIEnvironment, start_response: StartResponse) -> Iterator[bytes]:
        with borrowed():
            response = application(environ, start_response)
            try:
                yield from iter(response)
            finally:
                if hasattr(response, "close"):
                    response.close()

    return answer


def _new() -> BaseDatabaseWrapper:
    connection = connections.create_connection(DEFAULT_DB_ALIAS)
    connection.settings_dict = connection.settings_dict | {
        "CONN_MAX_AGE": MAX_AGE_SECONDS,
        "CONN_HEALTH_CHECKS": True,
    }
    connection.inc_thread_sharing()
    return connection
