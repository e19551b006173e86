from concurrent.futures import ThreadPoolExecutor
from threading import Barrier

import pytest
from django.db import connection

from accounts.models import Event
from portal.serving import connections
from tests.support import factories
from tests.support.servers import Postgres

pytestmark = pytest.mark.django_db(transaction=True)


@pytest.fixture(autouse=True)
def spare(monkeypatch):
    monkeypatch.setattr(connections, "_spare", kept := [])
    yield kept
    for each in kept:
        each.close()


def in_a_new_thread(function):
    with ThreadPoolExecutor(1) as pool:
        return pool.submit(function).result()


def look(meanwhile=lambda: None):
    with connections.borrowed():
        count = Event.objects.count()
        meanwhile()
        return count, connection.connection


def test_the_next_thread_gets_the_same_connection_and_sees_what_has_changed():
    _, first = in_a_new_thread(look)
    factories.event()
    assert in_a_new_thread(look) == (1, first)


def test_a_crowd_has_one_each_and_leaves_few_open(spare):
    everyone_inside = Barrier(8)
    with ThreadPoolExecutor(8) as pool:
        used = {id(raw) for _, raw in list(pool.map(look, [everyone_inside.wait] * 8))}
    assert (len(used), len(spare)) == (8, connections.MOST_SPARE)


def test_one_that_was_left_in_a_transaction_is_replaced():
    _, first = in_a_new_thread(lambda: look(lambda: connection.set_autocommit(False)))
    assert in_a_new_thread(look)[1] is not first


def test_one_that_has_ended_is_replaced(spare):
    _, first = in_a_new_thread(look)
    if postgres := Postgres.shared():
        with postgres.connect() as other:  # As when the server restarts.
            other.execute("SELECT pg_terminate_backend(%s, 60000)", [first.info.backend_pid])
    else:  # Only age ends SQLite's.
        spare[0].close_at = 0
    count, second = in_a_new_thread(look)
    assert (count, second is first) == (0, False)
