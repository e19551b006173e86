import hashlib
import io
from datetime import UTC, datetime, timedelta

import pytest
from django.utils import timezone
from PIL import Image

from accounts.people import registrations
from portal.contest.free import entries as free_routine
from portal.contest.free import images
from portal.contest.models import FreeEntry, FreeFile, FreeRoutine, storage
from portal.contest.rules import entrants
from tests.support import factories
from tests.support.free_routine import Actor, file, new_team, picture

SVG = b'<svg xmlns="http://www.w3.org/2000/svg"><script>alert(1)</script></svg>'


def fetched(actor, stored, route="free-file"):
    response = actor.get(route, stored.pk)
    return b"".join(response.streaming_content) if response.status_code == 200 else response.status_code


def test_a_proposal_fixes_the_team_and_reaches_the_jury_with_its_report(team, juror, boss):
    assert "Proposal only" in team.propose(proposal=file("plan.pdf"))
    assert team.team.is_fixed
    assert "Strips" not in juror.read("jury")
    assert "Strips" in boss.read("free-progress")
    receipt = team.propose(report=file("report.pdf"))
    assert hashlib.sha256(b"report.pdf").hexdigest() in receipt
    assert "No code has been sent" in receipt
    assert "plan.pdf" in juror.read("jury-score", team.entry.pk)


def test_earlier_versions_stay_for_the_team_and_organiser_alone(event, team, juror, boss):
    team.enter(report=file("report.pdf", b"first"))
    page = team.propose("Tiles", "Tiles are better.", report=file('報告 "2".pdf', b"second"))
    old, new = FreeFile.objects.filter(kind="report")
    assert "We cut the image into strips." in page
    assert "We cut the image" not in juror.read("jury-score", team.entry.pk)
    assert team.entry.files.get(kind="code").is_current
    rival = new_team(event, "Bob Rival")
    assert [fetched(actor, old) for actor in (team, boss, juror, rival)] == [b"first", b"first", 404, 404]
    assert [fetched(actor, new) for actor in (team, boss, juror, rival)] == [b"second"] * 3 + [404]
    assert fetched(Actor(event), new) == 302


def test_sending_the_same_again_changes_nothing(team):
    before = team.enter().changed_at
    assert (team.enter().changed_at, FreeFile.objects.count()) == (before, 2)


def test_an_abstract_that_fits_the_browsers_box_is_taken(team):
    assert "is saved" in team.propose(abstract="a\r\n" * 2499 + "a")


@pytest.mark.parametrize("kind", ["PNG", "JPEG", "GIF", "WEBP"])
def test_a_real_picture_is_shown_whatever_its_name(team, juror, kind):
    figure = team.enter(figures=[file("plot.html", picture(kind))]).files.get(kind="figure")
    assert f'<img src="{figure.get_absolute_url()}picture/"' in juror.read("jury-score", team.entry.pk)
    assert fetched(juror, figure, "free-picture") == picture(kind)
    response = juror.client.head(f"{figure.get_absolute_url()}picture/")
    assert response["Content-Type"] == f"image/{kind.lower()}"
    assert response["X-Content-Type-Options"] == "nosniff"
    assert "sandbox" in response["Content-Security-Policy"]


@pytest.mark.parametrize(
    "content",
    [SVG, b"%PDF-1.7", b"GIF89a<script>alert(1)</script>", picture()[:900], picture("TIFF")],
    ids=["svg", "pdf", "only a signature", "cut short", "tiff"],
)
def test_anything_else_is_only_a_download(team, content):
    entry = team.enter(figures=[file("plot.png", content)], report=file("report.png", picture()))
    assert "/picture/" not in team.read("free-entry")
    assert [fetched(team, stored, "free-picture") for stored in entry.files.all()] == [404] * 3
    response = team.client.head(entry.files.get(kind="figure").get_absolute_url())
    assert response["Content-Type"] == "application/octet-stream"
    assert response["Content-Disposition"].startswith("attachment")


def test_a_small_file_of_very_many_pixels_is_not_shown():
    saved = io.BytesIO()
    Image.new("1", (7000, 7000)).save(saved, "PNG")
    assert images.image_type(saved) == ""


def test_figures_are_replaced_by_name_taken_out_and_limited(event, team, boss):
    team.enter(figures=[file("a.png", b"1"), file("b.png")])
    current = team.enter(figures=[file("a.png", b"2")]).files.filter(kind="figure", is_current=True)
    assert [fetched(team, each) for each in current] == [b"b.png", b"2"]
    assert "can have 12 figures" in team.propose("Other", figures=[file(f"{n}.png") for n in range(11)])
    assert (team.entry.title, current.all().count()) == ("Strips", 2)
    assert not storage.path(hashlib.sha256(b"10.png").hexdigest()).exists()
    new_team(event, "Bob Rival").post("free-take-out", current[0].pk)
    assert "Only your own team's figures" in team.post("free-take-out", team.entry.files.first().pk)
    team.post("free-take-out", current[1].pk)
    assert [each.name for each in current.all()] == ["b.png"]


def test_empty_and_oversized_files_are_refused_by_name(team, settings):
    assert "file is empty" in team.propose(report=file("report.pdf", b""))
    big = file("huge.png", bytes(10 * free_routine.MB + 1))
    assert "huge.png is larger than the limit of 10 MB" in team.propose(figures=[big])
    settings.TEAM_STORAGE_MB = 0
    assert "would pass the limit" in team.propose(report=file("report.pdf"))
    assert not FreeEntry.objects.exists()


def test_after_the_proposal_deadline_only_those_who_proposed_go_on(event, team):
    team.propose(proposal=file("plan.pdf"))
    FreeRoutine.objects.update(proposal_deadline=timezone.now())
    assert "your team had sent none" in new_team(event, "Late Larry").propose(report=file("r.pdf"))
    assert "Proposals closed on" in team.propose(proposal=file("new-plan.pdf"))
    assert [each.name for each in team.enter().files.all()] == ["plan.pdf", "r.pdf", "c.c"]
    assert FreeEntry.objects.count() == 1


def test_the_time_of_receipt_counts_and_not_the_time_of_storing(event, team, monkeypatch):
    store = storage.Incoming.store

    def store_until_the_deadline_has_passed(content):
        FreeRoutine.objects.update_or_create(event=event, defaults={"entry_deadline": timezone.now()})
        return store(content)

    monkeypatch.setattr(storage.Incoming, "store", store_until_the_deadline_has_passed)
    figure = team.enter(figures=[file("a.png")]).files.get(kind="figure")
    assert "The free routine closed on" in team.propose("Too late")
    assert "The free routine closed on" in team.post("free-take-out", figure.pk)
    assert team.entry.title == "Strips"


def test_entries_close_with_the_event_unless_their_deadline_is_later(event, team):
    event.ends_at = timezone.now()
    event.save()
    assert "The free routine closed on" in team.propose()
    FreeRoutine.objects.create(event=event, entry_deadline=event.ends_at + timedelta(days=7))
    assert "is saved" in team.propose()


def test_only_approved_teams_in_good_standing_enter(event, team, organiser):
    waiting = factories.person("Wendy Waiting")
    registrations.register(waiting, event)
    assert "waiting for approval" in Actor(event, waiting).propose()
    entrants.disqualify(team.team, "Copied code.", organiser)
    assert "disqualified" in team.propose()
    assert not FreeEntry.objects.exists()


def test_deadlines_are_typed_in_the_events_zone_and_checked(organiser):
    dates = {"starts_at": datetime(2040, 1, 1, tzinfo=UTC), "ends_at": datetime(2040, 9, 1, tzinfo=UTC)}
    boss = Actor(factories.event(time_zone="Europe/Berlin", **dates), organiser)

    def save(proposals, entries):
        return boss.post(
            "free-settings", save="deadlines", proposal_deadline=proposals, entry_deadline=entries
        )

    assert "can't be due after entries" in save("2040-10-01T12:00", "")
    assert "after the event's start" in save("", "2039-10-01T12:00")
    assert 'value="2040-07-01T12:00"' in save("2040-02-01T12:00", "2040-07-01T12:00")
    routine = FreeRoutine.of(boss.event)
    assert (routine.proposal_deadline.hour, routine.entry_deadline.hour) == (11, 10)
