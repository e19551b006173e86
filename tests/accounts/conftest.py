import pytest

from accounts.people import tokens
from tests.support import factories


@pytest.fixture
def alice(event, client):
    """An approved participant, logged in on `client`, whose token it also sends."""
    person = factories.participant(event)
    client.force_login(person)
    client.defaults["HTTP_AUTHORIZATION"] = f"Bearer {tokens.create(person, 'tests')}"
    return person


@pytest.fixture
def bob(event):
    return factories.participant(event, "Bob Other")
