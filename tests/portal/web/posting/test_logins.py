"""A form outlasts a change of login, for the person who typed it and nobody else."""

import pytest
from django.urls import reverse

from portal.contest.free import rubrics
from portal.contest.models import JuryConflict, JuryScore
from portal.web.posting import form_ids
from tests.support import factories
from tests.support.credentials.pages import fields
from tests.support.forms import Tab
from tests.support.free_routine import file, new_juror

ORIGIN = "http://testserver"
TOKEN = "csrfmiddlewaretoken"


@pytest.fixture
def juror(event):
    return new_juror(event, "Jun Juror")


@pytest.fixture
def path(event, team):
    return reverse("jury-score", args=[event.slug, team.enter().pk])


def log_in(client, person, address="/accounts/login/"):
    values = fields(client.get(address)) | {"login": person.email, "password": factories.PASSWORD}
    return client.post(address, values)["Location"]


def send(page, path, headers=(), **changes):
    headers = {"Origin": ORIGIN, "Referer": ORIGIN + path} | dict(headers)
    return page.client.post(page.action, page.filled(**changes), headers=headers)


def test_only_its_author_gets_the_text_back(event, juror, path):
    page = Tab(juror.client, path, "feedback")
    juror.client.logout()
    assert (
        log_in(juror.client, new_juror(event, "Other").person, send(page, path, feedback="Mine").url) == path
    )
    assert Tab(juror.client, path, "feedback").values["feedback"] == ""
    del juror.client.cookies["sessionid"]
    log_in(juror.client, juror.person)
    assert Tab(juror.client, path, "feedback").values["feedback"] == "Mine"


def test_a_login_leads_back_to_the_page_of_a_form_that_posts_elsewhere(juror, path):
    page = Tab(juror.client, path, "reason")
    assert page.action != path
    juror.client.logout()
    login = send(page, f"{path}?from=list", reason="My student").url
    assert log_in(juror.client, juror.person, login) == f"{path}?from=list"
    assert not JuryConflict.objects.exists()
    assert Tab(juror.client, path, "reason").values["reason"] == "My student"


@pytest.fixture
def outdated(event, juror, path):
    """A filled-in score whose tab was open when the login ran out."""
    juror.client.handler.enforce_csrf_checks = True
    page = Tab(juror.client, path, "feedback")
    page.values |= {f"mark_{each.pk}": "7" for each in rubrics.of(event)} | {"feedback": "Long"}
    page.values[TOKEN] = juror.client.cookies["csrftoken"].value
    del juror.client.cookies["sessionid"]
    return page


def test_a_login_in_another_tab_loses_nothing_and_does_nothing(outdated, juror, team, path):
    log_in(juror.client, juror.person)
    team.enter(report=file("second.pdf"))
    assert send(outdated, path).url == path
    assert not JuryScore.objects.exists()
    page = Tab(juror.client, path, "feedback")
    assert "you logged in again" in page.text
    assert (
        "it is for an earlier version" in page.send(**{TOKEN: juror.client.cookies["csrftoken"].value}).text
    )
    assert JuryScore.objects.get().feedback == "Long"


@pytest.mark.parametrize(
    ("headers", "changes"),
    [
        ({"Origin": "http://other.example"}, {}),
        ({"Referer": ""}, {}),
        ({"Referer": f"{ORIGIN}.example/"}, {}),
        ({"Referer": f"{ORIGIN}//other.example/"}, {}),
        ({}, {form_ids.FIELD: None}),
        ({}, {form_ids.FIELD: "made_up"}),
    ],
)
def test_any_other_failed_csrf_check_is_refused_and_keeps_nothing(outdated, juror, path, headers, changes):
    log_in(juror.client, juror.person)
    response = send(outdated, path, headers, **changes)
    assert (response.status_code, "typed" in response.cookies) == (403, False)


def test_another_persons_login_gets_nothing_of_an_open_form(outdated, event, path):
    log_in(outdated.client, new_juror(event, "Other").person)
    response = send(outdated, path)
    assert (response.status_code, "typed" in response.cookies) == (403, False)
