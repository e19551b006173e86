"""What lies between a client and the portal's own checks lets a request through, or says why not."""

import hashlib
import json
from urllib.parse import quote

import pytest
from django.core.files.uploadedfile import SimpleUploadedFile
from django.urls import reverse

from accounts.people import tokens
from tests.support.portal import RunningPortal
from tests.support.uploads import send


@pytest.mark.slow
def test_chunked_uploads_and_long_arguments_reach_the_portal(tmp_path):
    with RunningPortal(tmp_path, "demo", "--sites", "0", "--people", "1") as portal:
        token = portal.demo["participants"][0]["token"]
        for size in (10, 3_000_000):
            source = b"int main(void) {}" + b"\n" * size
            files = [("file", "solve.c", source)]
            status, text = send(portal, "POST", "/api/v1/submissions", files, token=token, chunked=True)
            assert (status, json.loads(text).get("sha256")) == (200, hashlib.sha256(source).hexdigest())
        files = [("file", "solve.c", b"int main(void) {}")]
        for count, cause in [
            (8000, "site"),
            (8001, "limit of 8"),
        ]:  # The first gets as far as finding a site.
            status, text = send(portal, "POST", f"/api/v1/runs?arguments={quote('𝄞' * count)}", files)
            assert (status, cause in json.loads(text)["detail"]) == (400, True), text


@pytest.fixture
def authorised(organiser):
    return {"Authorization": f"Bearer {tokens.create(organiser, 'test')}"}


def test_more_files_than_django_reads_are_refused_with_the_limit(event, client, organiser, authorised):
    client.force_login(organiser)
    for path in ("/api/v1/me/free-entry", reverse("free-entry", args=[event.slug])):
        figures = [SimpleUploadedFile(f"{number}.png", b"x") for number in range(101)]
        response = client.post(path, {"title": "T", "abstract": "A", "figures": figures}, headers=authorised)
        assert (response.status_code, "can have 12 figures" in response.text) == (413, True)


@pytest.mark.parametrize(
    ("body", "status", "cause"),
    [
        pytest.param("[" * 100_000, 400, "limit of 100 levels", id="deep"),
        pytest.param(json.dumps({"visibility": "x" * 3_000_000}), 413, "limit of 2.5 MB", id="large"),
        pytest.param("{\n'visibility': 1}", 400, "line 2, column 1", id="malformed"),
    ],
)
def test_json_that_is_not_read_says_why(event, client, authorised, body, status, cause):
    response = client.patch("/api/v1/schedule", body, content_type="application/json", headers=authorised)
    assert (response.status_code, cause in response.json()["detail"]) == (status, True)
