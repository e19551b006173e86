import html
import re
import threading
from urllib.parse import urlsplit

import pytest
from django.core.cache import cache
from django.db import connection
from django.test import Client

from accounts.errors import Refused
from accounts.models import OutgoingMail, Person
from tests.support.factories import PASSWORD


def browser(person):
    client = Client()
    client.force_login(person)
    return client


def text(response):
    return " ".join(html.unescape(re.sub("<[^>]+>", " ", response.content.decode())).split())


def post(client, url, **data):
    """The text of the page that a form leads to."""
    response = client.post(url, data, follow=True)
    assert response.status_code == 200
    return text(response)


def sign_up(email, name="Someone New", password=PASSWORD):
    client = Client()
    client.post("/accounts/signup/", {"name": name, "email": email, "password1": password})
    return client, Person.objects.get(email=email.lower())


def log_in(email, password=PASSWORD, **headers):
    client = Client()
    client.response = client.post("/accounts/login/", {"login": email, "password": password}, **headers)
    return client


def who(client):
    key = client.session.get("_auth_user_id")
    return Person.objects.get(pk=key) if key and client.get("/me/").status_code == 200 else None


def mail_to(email):
    return [mail for mail in OutgoingMail.objects.order_by("pk") if mail.recipients == [email]]


def last_link(email):
    return urlsplit(re.search(r"https?://\S+", mail_to(email)[-1].body)[0]).path


def at_once(*calls):
    """Run these in threads with their own connections, and return how many weren't refused."""
    barrier, outcomes = threading.Barrier(len(calls)), []

    def run(call):
        try:
            barrier.wait()
            call()
            outcomes.append(True)
        except Refused:
            outcomes.append(False)
        finally:
            connection.close()

    threads = [threading.Thread(target=run, args=[call]) for call in calls]
    for thread in threads:
        thread.start()
    for thread in threads:
        thread.join()
    assert len(outcomes) == len(calls), "a thread crashed"
    return sum(outcomes)


def refused(words):
    return pytest.raises(Refused, match=words)


@pytest.fixture(autouse=True)
def fresh_portal(db, settings, tmp_path):
    """pytest-django swaps the outbox for a list, and rate limits would outlive a test."""
    settings.EMAIL_BACKEND = "accounts.core.mail.OutboxBackend"
    settings.EMAIL_FILE_PATH = tmp_path / "mail"
    cache.clear()
