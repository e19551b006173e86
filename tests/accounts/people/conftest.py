import pytest
from django.core.cache import cache
from django.test import Client


@pytest.fixture(autouse=True)
def fresh_portal(db, settings, tmp_path):
    """pytest-django swaps the outbox for a list, and rate limits would outlive a test."""
    settings.EMAIL_BACKEND = "accounts.mail.OutboxBackend"
    settings.EMAIL_FILE_PATH = tmp_path / "mail"
    cache.clear()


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
