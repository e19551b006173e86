import pytest
from django.core.files.uploadedfile import SimpleUploadedFile

from tests.support.people import fresh_portal, post  # noqa: F401
from tests.support.rosters import ROSTER


@pytest.fixture
def preview(office, event):
    def upload(content=ROSTER):
        file = SimpleUploadedFile("roster", content.encode() if isinstance(content, str) else content)
        return office.post(f"/events/{event.slug}/roster/", {"roster": file})

    return upload


@pytest.fixture
def imported(office, event, preview):
    def run(content=ROSTER):
        return post(office, f"/events/{event.slug}/roster/import/", rows=preview(content).context["rows"])

    return run
