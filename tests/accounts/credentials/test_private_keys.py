"""A private key, wherever it is put, is refused and leaves no trace."""

import logging
import sys

import pytest
from cryptography.hazmat.primitives import serialization
from cryptography.hazmat.primitives.serialization import pkcs12
from django.conf import settings
from django.core import signals
from django.db import connection
from django.test import Client
from django.test.utils import CaptureQueriesContext
from django.views.debug import ExceptionReporter

from accounts.formats.credentials.private import ADVICE
from tests.support import factories
from tests.support.credentials import pki
from tests.support.credentials.pages import ALICE, KEY_PAGE, text, upload

HOLDER = pki.issue(ALICE)
PEM = HOLDER.key_pem.decode()
SECRET = PEM.splitlines()[1][-24:]
TEXTS = [PEM, " ".join(PEM.splitlines()[1:-1]), HOLDER.pem + PEM, "".join(f"&#{ord(c)};" for c in PEM)]
FILES = [
    PEM.encode("utf-16"),
    pkcs12.serialize_key_and_certificates(
        None, HOLDER.key, HOLDER.certificate, None, serialization.BestAvailableEncryption(b"secret")
    ),
    PEM.encode() + b"\n" * 3_000_000,  # Large enough for Django to put it on disk.
]
FORMS = {
    "/me/credentials/": "key key_file subject subject_file understood keys unknown",
    "/me/tokens/": "name",
    "/events/{}/register/": "affiliation key key_file subject subject_file accept_policy reading",
    "/events/{}/certificates/prove/": "certificate certificate_file signature",
    "/events/{}/certificates/request/": "request request_file",
    "/events/{}/certificates/trusted/": "authority authority_file",
    "/api/v1/me/keys": "file",
    "/api/v1/me/subjects": "file",
    "/api/v1/me/subjects/proof?signature=AAAA": "file",
    "/api/v1/me/certificates": "file",
}


@pytest.mark.parametrize("url", FORMS)
def test_it_is_refused_in_every_field(
    client, event, alice, organiser, grid_ca, issuing, url, caplog, settings
):
    caplog.set_level(logging.DEBUG)
    settings.FILE_UPLOAD_TEMP_DIR = "/nonexistent"  # Any temporary file fails the request.
    if "register" in url or "trusted" in url:
        client.force_login(organiser)
    client.post("/api/v1/me/subjects/challenge")
    for field in FORMS[url].split():
        for secret in map(upload, FILES) if field.endswith("file") else TEXTS:
            with CaptureQueriesContext(connection) as queries:
                answer = client.post(url.format(event.slug), {"accept_policy": "on", field: secret})
            assert text(answer).count(ADVICE) == 1, field
            assert SECRET not in f"{text(answer)} {answer.cookies} {caplog.text} {queries.captured_queries}"
    assert not organiser.registrations.exists()
    assert not alice.subjects.exists()
    assert alice.tokens.count() == 1


def test_a_good_key_beside_it_is_not_saved_by_accident(client, event):
    client.force_login(person := factories.person())
    form = {"key": factories.ssh_key(), "affiliation": PEM, "accept_policy": "on"}
    assert ADVICE in text(client.post(f"/events/{event.slug}/register/", form))
    assert not person.keys.exists()
    assert not person.registrations.exists()


def test_an_error_report_leaves_it_out(client, alice, monkeypatch):
    reports = []

    def report(request, **_):
        reporter = ExceptionReporter(request, *sys.exc_info(), is_email=True)
        reports.append(reporter.get_traceback_text() + reporter.get_traceback_html())

    monkeypatch.setattr("accounts.credentials.forms.refuse_private_key", lambda raw: 1 / 0)
    signals.got_request_exception.connect(report)
    try:
        with pytest.raises(ZeroDivisionError):
            client.post(KEY_PAGE, {"key": PEM})
    finally:
        signals.got_request_exception.disconnect(report)
    assert "ZeroDivisionError" in reports[0]
    assert SECRET not in reports[0]


@pytest.mark.parametrize("url", [url for url in FORMS if "/api/" not in url])
def test_the_forms_still_check_for_forged_requests(event, organiser, url):
    browser = Client(enforce_csrf_checks=True)
    browser.force_login(organiser)
    assert browser.post(url.format(event.slug), {"name": "x"}).status_code == 403
    browser.get(KEY_PAGE)
    token = browser.cookies[settings.CSRF_COOKIE_NAME].value
    assert browser.post(url.format(event.slug), {"csrfmiddlewaretoken": token}).status_code == 200


def test_the_api_does_not_quote_one_sent_in_the_wrong_way(client, alice):
    as_text = client.post("/api/v1/me/keys", {"file": PEM})
    as_json = client.post("/api/v1/me/keys", {"file": PEM}, content_type="application/json")
    assert (as_text.status_code, as_json.status_code) == (422, 422)
    assert SECRET not in text(as_text) + text(as_json)
