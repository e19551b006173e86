import gc

import pytest
from django.contrib.contenttypes.management import create_contenttypes
from django.db.models.signals import post_migrate

from testbed import ssh
from tests.support import factories
from tests.support.worker import Worker

DATABASE_FIXTURES = {"db", "transactional_db", "django_db_setup", "live_server"}
LONGEST = ("tests/browser/test_whole_event", "tests/portal/demo/test_installed", "tests/portal/routes/")
LONGEST += ("tests/browser/", "tests/faults/", "tests/portal/operations/")


def pytest_configure(config):
    config.addinivalue_line("markers", "database: uses the database, itself or through a running portal")
    gc.set_threshold(50_000, 20, 100)  # With the usual ones, collecting is a tenth of the time.


def pytest_collection_finish():
    gc.freeze()


@pytest.hookimpl(wrapper=True)
def pytest_collection_modifyitems(items):
    for item in items:
        starts_a_portal = {"RunningPortal", "Postgres"} & set(vars(item.module))
        if (
            item.get_closest_marker("django_db")
            or DATABASE_FIXTURES & set(item.fixturenames)
            or starts_a_portal
        ):
            item.add_marker("database")
        elif not item.get_closest_marker("slow"):
            item.add_marker("quick")
    yield  # To `-m`, and to pytest-django, which has an order of its own.
    # The longest files start first, so that none is left running alone at the end.
    slow = {item.path for item in items if item.get_closest_marker("slow")}
    items.sort(key=lambda item: (_place(item), item.path not in slow))


def _place(item):
    return next((place for place, start in enumerate(LONGEST) if item.nodeid.startswith(start)), len(LONGEST))


@pytest.fixture(scope="session", autouse=True)
def quick_flushes():
    """Hundreds of tests end by emptying the database, which would take longer than most of them."""

    def delete_rows(self, style, tables, **_):  # TRUNCATE makes new files for every table and index.
        deletes = (f"DELETE FROM {self.quote_name(table)}" for table in tables)
        return ["; ".join(["SET LOCAL session_replication_role = replica", *deletes])]

    # The portal uses neither table.
    post_migrate.disconnect(dispatch_uid="django.contrib.auth.management.create_permissions")
    post_migrate.disconnect(create_contenttypes)
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr("django.db.backends.postgresql.operations.DatabaseOperations.sql_flush", delete_rows)
        yield


@pytest.fixture(autouse=True)
def sent_tasks(monkeypatch):
    """What would have gone to the broker. Tests that need a real one use tests.support.portal."""
    sent = []
    monkeypatch.setattr("accounts.work._broker.send", lambda name, args: sent.append((name, args)))
    return sent


@pytest.fixture
def worker(transactional_db, sent_tasks):
    yield Worker(sent_tasks)
    ssh.close_idle(0)


@pytest.fixture
def event(db):
    return factories.event()


@pytest.fixture
def organiser(db):
    return factories.person("Olga Organiser", organiser=True)
