"""What people send is limited in size, and comes back only as a download or as harmless text."""

import re

import pytest
from django.urls import reverse

from accounts.templatetags.pages import markdown
from portal.contest.models import Submission
from tests.support.free_routine import file
from tests.support.routes import routes

pytestmark = [pytest.mark.django_db, pytest.mark.slow]
DOWNLOADS = {
    "submission-source",
    "practice-source",
    "practice-output",
    "free-file",
    "GET submissions/<int:number>/source",
    "GET runs/<int:number>/source",
    "GET runs/<int:number>/output",
    "GET free/files/<int:number>",
}


@pytest.mark.parametrize("name", sorted(DOWNLOADS))
def test_uploads_and_logs_are_downloads(name, world, browser):
    (route,) = (route for route in [*routes.PAGES, *routes.API] if route.name == name)
    answer = browser.ask("owner", "GET", world.path(route), by_token=bool(route.api_method))
    assert (answer.status, answer.is_html) == (200, False)
    assert answer.response["Content-Disposition"].startswith("attachment")
    assert answer.response["X-Content-Type-Options"] == "nosniff"


@pytest.mark.parametrize("by_token", [False, True])
def test_an_entry_over_its_limit_is_refused(by_token, world, browser):
    page = reverse("problem", args=[world.event.slug, world.problem.name])
    values = {"problem": world.problem.name, "file": file("solve.c", b" " * (50 * 2**20 + 1))}
    before = Submission.objects.count()
    answer = browser.send(
        "owner", "POST", "/api/v1/submissions" if by_token else page, values, by_token=by_token
    )
    assert "limit of 50 MB" in answer.body.decode() + "".join(answer.errors), answer
    assert Submission.objects.count() == before


@pytest.mark.parametrize("path", ["/accounts/login/", "/api/v1/submissions"])
def test_a_huge_request_is_refused_unread(path, client):
    response = client.post(path, headers={"Content-Length": str(200 * 2**20 + 1)})
    assert (response.status_code, "over 200 MB" in response.text) == (413, True)


@pytest.mark.parametrize("target", ["javascript:alert(1)", "JaVaScRiPt&colon;alert(1)", "data:text/html,hi"])
@pytest.mark.parametrize("form", ["[a]({})", "![a]({})", "<{}>", '<a href="{}">a</a>', "[a]\n\n[a]: {}"])
def test_markdown_links_to_no_script(form, target):
    assert '<a href="https://example.org"' in markdown("[a](https://example.org)")
    assert not re.search(r"<(a|img) [^>]*(script|data):", markdown(form.format(target)), re.IGNORECASE)
