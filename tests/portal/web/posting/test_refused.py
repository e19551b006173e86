"""A refused form keeps what was typed, and the files that were chosen."""

import random
from datetime import timedelta

import pytest
from django.utils import timezone

from portal.contest.models import FreeRoutine, storage
from portal.contest.models.practice import PracticeRules, PracticeRun
from portal.web.posting.refilling import refill
from testbed.models.bookings import BookingRules
from tests.support import factories
from tests.support.contest import hours
from tests.support.credentials import pki
from tests.support.forms import Tab, tab
from tests.support.free_routine import file, picture

CODE = b"int main(void) { return 0; }"


def close_accounts(site, *names):
    for name in names:
        site.accounts.create(person=factories.person(name), name=name, state="closed", uid=30000 + len(name))


def test_teardown_deletes_the_edited_list_after_a_mistyped_name(boss, site):
    close_accounts(site, "gc-a", "gc-bb", "gc-ccc", "gc-dddd")
    page = Tab(boss.client, "/sites/alpha/teardown/", "names")
    assert len(page.values["names"].split()) == 4
    assert "Nothing was deleted" in page.send(names="gc-a gc-ccc", confirm="alhpa").text
    assert page.values["names"] == "gc-a gc-ccc"
    page.send(confirm="alpha")
    assert site.teardowns.get().names == ["gc-a", "gc-ccc"]


def test_a_private_key_is_not_brought_back(boss, site):
    close_accounts(site, "gc-a")
    secret = pki.issue("CN=Ada").key_pem.decode()
    page = Tab(boss.client, "/sites/alpha/teardown/", "names").send(names=secret, confirm="alhpa")
    assert page.values["confirm"] == "alhpa"
    assert secret.splitlines()[1] not in page.text


def test_an_abstract_that_is_just_too_late_can_be_sent_after_an_extension(team, event):
    page = tab(team, "abstract", "free-entry")
    FreeRoutine.objects.update_or_create(event=event, defaults={"entry_deadline": timezone.now()})
    figures = [file("a.png", picture()), file("b.png", picture())]
    page.send(title="Strips", abstract="An hour's\r\nwork.", report=file("r.pdf"), figures=figures)
    assert "The free routine closed" in page.text
    FreeRoutine.objects.update(entry_deadline=hours(1))
    assert "is saved" in page.send(figures=file("c.png", picture())).text
    assert team.entry.abstract == "An hour's\nwork."
    assert {each.name for each in team.entry.files.all()} == {"r.pdf", "a.png", "b.png", "c.png"}


def test_an_abstract_outlasts_its_login_and_is_still_checked_for_staleness(team):
    team.propose("First", "Draft")
    page = tab(team, "abstract", "free-entry")
    team.propose("Second", "Draft")
    team.client.logout()
    login = team.client.post(page.action, page.filled(abstract="An hour's work."))["Location"]
    team.client.post(login, {"login": team.person.email, "password": factories.PASSWORD})
    tab(team, "abstract", "free-entry").send()
    assert (team.entry.title, team.entry.abstract) == ("Second", "An hour's work.")


def test_only_the_faulty_job_description_is_chosen_again(team, site):
    page = tab(team, "job", "practice-start")
    page.send(file=file("solve.c", CODE), job=file("job.rsl", b"&(count=two)"))
    assert "The job description can't be used" in page.text
    assert "Keep solve.c" in page.text
    page.send(job=file("job.sh", b"#SBATCH -t 0:30\n./solve"))
    run = PracticeRun.objects.get()
    assert (run.file_name, storage.path(run.sha256).read_bytes(), run.time_limit) == ("solve.c", CODE, 30)


def test_a_kept_file_can_be_dropped(team, site):
    page = tab(team, "job", "practice-start")
    page.send(file=file("solve.c", CODE), job=file("job.rsl", b"&(count=two)")).send(job_content=None)
    assert PracticeRun.objects.count() == 1


def test_a_run_keeps_its_form_when_the_quota_has_run_out_meanwhile(team, site, event):
    page = tab(team, "job", "practice-start")
    PracticeRules.objects.create(event=event, daily_quota=0)
    page.send(file=file("solve.c", CODE), arguments="--fast")
    assert (page.values["arguments"], page.values["file_name"]) == ("--fast", "solve.c")


@pytest.mark.parametrize(
    ("content", "cause"),
    [
        (lambda: bytes(6_000_001), "It is too large"),
        (lambda: random.Random(1).randbytes(1_600_000), "It is too large"),
        (lambda: pki.issue("CN=Ada").key_pem, "It holds a private key"),
    ],
)
def test_a_file_that_is_not_kept_is_named(team, content, cause):
    page = tab(team, "abstract", "free-entry").send(report=file("r.pdf", content()), code=file("c.c"))
    assert f"Choose r.pdf again. {cause}" in page.text
    assert "report_content" not in page.values
    assert page.values["code_name"] == "c.c"


def test_files_share_the_room_that_a_form_has(team):
    report, code = (random.Random(size).randbytes(size) for size in (1_000_000, 900_000))
    page = tab(team, "abstract", "free-entry").send(report=file("r.pdf", report), code=file("c.zip", code))
    assert "Choose r.pdf again" in page.text
    page.send(title="Strips", abstract="Draft")
    assert storage.path(team.entry.files.get().sha256).read_bytes() == code


@pytest.mark.parametrize("minutes", ["30", "1"])
def test_a_refused_booking_shows_the_day_asked_for(team, site, event, minutes):
    BookingRules.objects.update_or_create(event=event, defaults={"node_hours": 1})
    day = timezone.localdate(timezone=event.zone) + timedelta(days=2)
    values = tab(team, "book", "bookings").filled(minutes=minutes, starts_at=f"{day}T10:00")
    response = team.client.post(f"/events/{event.slug}/bookings/", values)
    assert response.context["form"].errors
    assert response.context["day"].date == day


def test_each_kind_of_field_is_refilled_in_the_form_that_was_sent():
    page = """<form action="/a/"><input name="why"><button name="do" value="stop"></button></form>
    <input type="checkbox" form="f" name="who" value="1" checked>
    <input type="checkbox" form="f" name="who" value="2">
    <details><form id="f" action="/a/"><input name="why"><input type="password" name="pin">
    <select name="site"><option value="x" selected>X</option><option value="y">Y</option></select>
    <textarea name="text">Old &amp; gone</textarea><button name="do" value="go"></button></form></details>"""
    typed = {
        "why": ['"<'],
        "who": ["2"],
        "pin": ["1234"],
        "site": ["y"],
        "text": ["</textarea>"],
        "do": ["go"],
    }
    assert refill(page, "/", "/a/", typed, []).replace(" data-kept", "") == (
        page.replace('"1" checked', '"1"')
        .replace('value="2"', 'value="2" checked')
        .replace('<details><form id="f" action="/a/"><input name="why"', "<details open>FORM")
        .replace("FORM", '<form id="f" action="/a/"><input name="why" value="&quot;&lt;"')
        .replace('"x" selected', '"x"')
        .replace('"y"', '"y" selected')
        .replace("Old &amp; gone", "\n&lt;/textarea&gt;")
    )
