import gc
import os

import pytest
from django.contrib.contenttypes.management import create_contenttypes
from django.db.models.signals import post_migrate
from django.test import Client

from testbed import ssh
from tests.support import factories, portal
from tests.support.paths import CHECKOUT
from tests.support.small_problem import bundled as small_bundled
from tests.support.worker import Worker

DATABASE_FIXTURES = {"db", "transactional_db", "django_db_setup", "live_server"}


def pytest_configure():
    # With the default thresholds, collecting garbage is a tenth of the time.
    gc.set_threshold(50_000, 20, 100)
    paths = [str(CHECKOUT / "tests/support/startup"), os.environ.get("PYTHONPATH")]
    os.environ["PYTHONPATH"] = os.pathsep.join(filter(None, paths))


def pytest_collection_finish():
    gc.freeze()


@pytest.hookimpl(wrapper=True)
def pytest_collection_modifyitems(items):
    """Mark the fast database tests `postgresql`. A slow test that needs that database has its own mark."""
    for item in items:
        uses_database = item.get_closest_marker("django_db") or DATABASE_FIXTURES & set(item.fixturenames)
        if uses_database and not item.get_closest_marker("slow"):
            item.add_marker("postgresql")
    yield  # To `-m`, and to pytest-django, which has an order of its own.
    # The slow files start first, so that the short ones fill the workers evenly at the end.
    slow = {item.path for item in items if item.get_closest_marker("slow")}
    items.sort(key=lambda item: item.path not in slow)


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


@pytest.fixture(scope="session", autouse=True)
def database_templates(tmp_path_factory):
    own = tmp_path_factory.getbasetemp()
    os.environ[portal.TEMPLATES_VARIABLE] = str(own.parent if "PYTEST_XDIST_WORKER" in os.environ else own)


@pytest.fixture(scope="session", autouse=True)
def short_authority_keys():
    """Dozens of tests give an event a certificate authority, and its usual key takes long to make."""
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr("accounts.formats.certificates.authority.KEY_BITS", 2048)
        yield


@pytest.fixture(scope="session", autouse=True)
def repeatable_examples():
    """Even when seeded, Hypothesis draws constants from whichever modules earlier tests have imported."""
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr("hypothesis.internal.conjecture.providers.is_local_module_file", lambda _: False)
        yield


@pytest.fixture(autouse=True)
def sent_tasks(monkeypatch):
    """What would have gone to the broker. Tests that need a real one use tests.support.portal."""
    sent = []
    monkeypatch.setattr("accounts.core.work._broker.send", lambda name, args: sent.append((name, args)))
    return sent


@pytest.fixture
def worker(transactional_db, sent_tasks):
    yield Worker(sent_tasks)
    ssh.close_idle(0)


@pytest.fixture
def small_problem(monkeypatch):
    monkeypatch.setattr("portal.contest.formats.problems.packages.bundled", small_bundled)


@pytest.fixture
def event(db):
    return factories.event()


@pytest.fixture
def organiser(db):
    return factories.person("Olga Organiser", organiser=True)


@pytest.fixture
def mail_is_sent(settings):
    settings.MAIL_IS_SENT = True
    settings.ACCOUNT_EMAIL_VERIFICATION = "mandatory"


@pytest.fixture
def office(organiser):
    """The organiser's browser."""
    client = Client()
    client.force_login(organiser)
    return client
