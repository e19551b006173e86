"""A subject in a file that is not UTF-8, on the pages and in the API."""

import pytest
from django.urls import reverse

from accounts.core.forms import text_uploads
from accounts.formats.credentials.private import ADVICE
from tests.support import factories
from tests.support.credentials import pki
from tests.support.credentials.pages import KEY_PAGE, fields, text, upload

FILE = "/C=CZ/O=Grid/CN=Oldřich".encode("cp1250")
DN = "/C=CZ/O=Grid/CN=Old\\xC5\\x99ich"


@pytest.mark.parametrize("is_registered", [True, False])
def test_the_page_asks_for_the_encoding_and_keeps_the_key(client, event, is_registered):
    person = factories.participant(event) if is_registered else factories.person()
    page = KEY_PAGE if is_registered else reverse("register", args=[event.slug])
    client.force_login(person)
    asked = client.post(
        page, {"subject_file": upload(FILE), "key": factories.ssh_key(), "accept_policy": "on"}
    )
    assert "Oldøich" in text(asked)
    unanswered = client.post(page, fields(asked))
    preview = client.post(page, fields(unanswered) | {"encoding": "windows-1250"})
    assert "Oldřich" in text(preview)
    assert not person.subjects.exists()
    client.post(page, fields(preview))
    assert (person.subjects.get().dn, person.keys.count()) == (DN, 1)


def test_the_api_names_the_parameter(client, alice):
    def send(query):
        return client.post(f"/api/v1/me/subjects{query}", {"file": upload(FILE)})

    assert (send("").status_code, send("?encoding=klingon").status_code) == (400, 400)
    assert "encoding=" in send("").json()["detail"]
    assert send("?encoding=cp1250").json()["subjects"][0]["dn"] == DN


@pytest.mark.parametrize("encoding", [*text_uploads.ENCODINGS, "utf-32", "cp037"])
def test_a_private_key_is_refused_in_every_encoding(client, alice, encoding):
    secret = pki.issue("CN=A").key_pem
    secret = (secret if isinstance(secret, str) else secret.decode()).encode(encoding)
    carried = text_uploads.carry("subject_file", upload(secret)).content
    for given in ({"subject_file": upload(secret)}, {"subject_file_content": carried}):
        page = client.post(KEY_PAGE, given | {"encoding": encoding})
        assert ADVICE in text(page)
        assert "subject_file_content" not in fields(page)
