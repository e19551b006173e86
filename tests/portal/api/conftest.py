import pytest
from django.test import Client

from accounts.people import tokens


class Caller:
    """Someone's script."""

    def __init__(self, person):
        self.person = person
        headers = {"Authorization": f"Bearer {tokens.create(person, 'script')}"} if person else {}
        self.client = Client(headers=headers, enforce_csrf_checks=True)

    def __call__(self, request, status=None, *, form=None, **body):
        """Return the reply's JSON or bytes. With a `status`, expect that failure and return its sentence."""
        method, path = request.split()
        send = getattr(self.client, method.lower())
        if form or method == "GET":
            response = send(f"/api/v1/{path}", form)
        else:
            response = send(f"/api/v1/{path}", body, content_type="application/json")
        content = response.getvalue()
        assert response.status_code in ([status] if status else [200, 204]), content
        if status:
            assert list(response.json()) == ["detail"]
            return response.json()["detail"]
        return response.json() if content and "json" in response["Content-Type"] else content


@pytest.fixture
def caller(db):
    return Caller


@pytest.fixture
def olga(organiser):
    return Caller(organiser)
