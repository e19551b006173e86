import pytest

from testbed import ssh
from tests.support import factories
from tests.support.worker import Worker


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
