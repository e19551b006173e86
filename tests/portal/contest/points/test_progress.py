"""The page of people by problem, and mail to those whom it lists."""

import re

import pytest
from django.db import connection
from django.test.utils import CaptureQueriesContext

from accounts.models import AuditEntry, OutgoingMail
from accounts.people import registrations
from tests.support import factories
from tests.support.course import STEPS
from tests.support.people import browser, post, text


@pytest.fixture
def people(course):
    first, second = course.problem("first", STEPS, due=1), course.problem("second")
    course.problem("hidden", is_open=False)
    found = {name: course.person(name) for name in ("Ann", "Bob", "Cat", "Dan", "Eve", "Gone")}
    found["Eve"].registrations.update(team=course.team(found["Ann"]))
    registrations.suspend(found["Gone"].registrations.get(), course.organiser, "Left")
    course.enter(found["Ann"], first, "crashed")
    course.enter(found["Ann"], first, 3)
    course.enter(found["Ann"], second, 3)
    course.enter(found["Bob"], first, "wrong_answer")
    course.enter(found["Bob"], first, "")
    course.enter(found["Cat"], second, "")
    OutgoingMail.objects.all().delete()
    return found


def listed(response):
    return "".join(row.registration.person.name[0] for row in response.context["page"])


def recipients(response):
    return re.search('name="to" value="(.*?)"', response.content.decode())[1]


def test_it_shows_each_state_and_the_points(course, people, office):
    assert (
        "5 people First Second Points"
        " Ann Passing 4 points · 2 entries Passing 1 entry 4"
        " Bob Failing 0 points · 2 entries Not started 0"
        " Cat Not started Being judged 1 entry 0"
    ) in text(office.get(course.url("progress")))


def test_filters(course, people, office):
    wanted = {
        "state=not_started": "BCD",
        "state=not_started&problem=first": "CD",
        "state=failing": "B",
        "state=passing&problem=second": "AE",
        "below=4": "BCD",
        "below=4.01&q=ann": "AE",
        "q=example.org": "",
        "state=asleep": "",
        "problem=hidden": "",
    }
    assert {query: listed(office.get(f"{course.url('progress')}?{query}")) for query in wanted} == wanted


def test_it_works_without_points(course, office):
    course.enter(course.person("Ann"), course.problem("only"), 1)
    page = text(office.get(course.url("progress")))
    assert "1 person Only Ann Passing 1 entry Mail this person" in page
    assert "points" not in page.lower()


def test_an_assistant_mails_exactly_those_who_were_listed(course, people):
    assistant = factories.person("Asta Assistant")
    course.event.assistants.add(assistant)
    client, url = browser(assistant), course.url("progress") + "?state=failing"
    to = recipients(client.get(course.url("progress") + "?state=not_started&problem=first"))
    outsider = factories.participant(factories.event(slug="other"), "Outsider")
    others = " ".join(str(one.registrations.get().pk) for one in (outsider, people["Gone"]))
    OutgoingMail.objects.all().delete()

    assert "required" in post(client, url, to=to, subject="Start", text="")
    assert "no mail was sent" in post(client, url, to=others, subject="Start", text="Now.")
    assert "Nobody is listed" in post(client, url, to="1 OR 1", subject="Start", text="Now.")
    assert "goes to 2 people" in post(client, url, to=f"{to} {others}", subject="Start\nBcc: x", text="Now.")
    mails = OutgoingMail.objects.order_by("pk")
    assert [mail.recipients for mail in mails] == [[people[name].email] for name in ("Cat", "Dan")]
    assert all(
        mail.subject.endswith("Start Bcc: x") and "Now.\n\nAsta Assistant" in mail.body for mail in mails
    )
    assert AuditEntry.objects.get(action="participants.mailed").actor == assistant


def test_mail_reaches_those_on_later_pages(course, people, office, monkeypatch):
    monkeypatch.setattr("portal.contest.views.progress.PAGE_SIZE", 1)
    response = office.get(course.url("progress"))
    assert (listed(response), len(recipients(response).split())) == ("AB", 5)
    assert "Mail these 5 people, on all 3 pages" in text(response)


def test_its_queries_do_not_grow(course, people, office):
    def count():
        with CaptureQueriesContext(connection) as queries:
            office.get(course.url("progress"))
        return len(queries)

    before = count()
    for name in "xyz":
        course.enter(course.person(name), course.problem(name, STEPS, due=3), 1)
    assert count() <= before
