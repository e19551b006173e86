import io
import json
import zipfile
from datetime import timedelta

import pytest
from django.apps import apps
from django.core.files.uploadedfile import SimpleUploadedFile
from django.utils import timezone

from accounts.core import mail
from accounts.credentials import keyring
from accounts.formats.certificates.subjects import subject_from_dn
from accounts.formats.credentials.keys import read_keys
from accounts.models import Event, OutgoingMail, Person
from accounts.people import invitations, registrations, roles, teams, tokens
from portal.contest.formats.entries import reader
from portal.contest.judging import submissions
from portal.contest.models import Extension, Judging, Phase, Submission, storage
from portal.workflows import erasure
from testbed.lab import SiteSpec
from testbed.models import Job, Provisioning
from testbed.onsite.agent import VERSION
from testbed.provisioning import replies, teardown
from tests.support import factories
from tests.support.contest import Contest
from tests.support.erasure import end, save_mail
from tests.support.people import browser, log_in, post, refused, sign_up, text, who
from tests.support.sites.provisioned import Bed, answer, recorded_site, running_lab

pytestmark = pytest.mark.django_db(transaction=True)

EMAIL = "zq@example.org"
TRACES = ("zoë", "zo\\xeb", "quill", EMAIL, "s0012345", "atlantis", "my own trick")
SOURCE = b"/* Zoe Quillfeather: my own trick */ int main(void) { return 0; }"
SEED = "5eed" * 8


@pytest.fixture(autouse=True)
def own_uploads(settings, tmp_path):
    settings.MEDIA_ROOT = tmp_path / "uploads"


@pytest.fixture
def zoe(event, organiser):
    details = {"student_id": "s0012345", "cluster_user": "zquill", "affiliation": "Atlantis University"}
    invitation, _ = invitations.offer(
        event, EMAIL, "participant", organiser, name="Zoë Quillfeather", **details
    )
    token = invitation.get_absolute_url().split("/")[2]
    person, _ = invitations.accept(token, None, invitation.name, factories.PASSWORD)
    keyring.add_keys(person, read_keys(f"{factories.ssh_key()} zquill@laptop").keys)
    keyring.add_subject(person, subject_from_dn("/O=Grid/CN=Zoe Quillfeather"))
    return person


def enter(person, event, source=SOURCE):
    """A judged entry."""
    submissions.receive(person, event.problems.get(), "quillfeather.c", io.BytesIO(source))
    report = {
        "build": {"log": "quillfeather.c: my own trick", "command": "cc quillfeather.c"},
        "feedback": {
            "verdict": "accepted",
            "stderr": "my own trick",
            "backtrace": "main at quillfeather.c:1",
        },
        "rounds": [{"seconds": 0.25, "seed": SEED}],
    }
    result = {
        "verdict": "accepted",
        "seconds": 0.25,
        "times": [0.25],
        "judged_at": timezone.now(),
        "report": report,
    }
    person.submissions.update(**result)
    return person.submissions.get()


def enter_the_free_routine(person, event):
    files = {
        kind: SimpleUploadedFile(f"quill-{kind}.pdf", b"%PDF my own trick") for kind in ("report", "code")
    }
    url = f"/events/{event.slug}/free/entry/"
    post(browser(person), url, title="Quill's way", abstract="It is my own trick.", **files)
    assert person.registrations.get().team.free_entry


def traces(settings):
    """Where in the whole database, the uploads and the saved mail the person still shows."""
    places = {
        model._meta.label: repr(list(model._base_manager.values()))
        for model in apps.get_models(include_auto_created=True)
    }
    for folder in (settings.MEDIA_ROOT, settings.EMAIL_FILE_PATH):
        places |= {
            str(path): path.read_text(errors="replace") for path in folder.rglob("*") if path.is_file()
        }
    return {(place, trace) for place, held in places.items() for trace in TRACES if trace in held.lower()}


def test_nothing_of_the_person_is_left_but_the_result(zoe, event, office, settings):
    teams.invite(zoe.registrations.get(), "friend@example.org")
    entry, session, secret = enter(zoe, event), log_in(EMAIL), tokens.create(zoe, "Quill's laptop")
    enter_the_free_routine(zoe, event)
    save_mail()
    mail.send([EMAIL, "other@example.org"], "Queued", "About Zoë Quillfeather")
    url = f"/people/{zoe.pk}/erase/"
    assert "has to end first" in post(office, url, email=EMAIL)
    end()
    assert "The address is" in post(office, url, email="wrong@example.org")
    assert len({place for place, _ in traces(settings)}) > 10

    assert "Their results are kept" in post(office, url, email=EMAIL)
    assert traces(settings) == set()
    assert (who(session), who(log_in(EMAIL)), tokens.authenticate(secret)) == (None, None, None)
    assert OutgoingMail.objects.values_list("recipients", "body").get() == (
        ["other@example.org"],
        "About [erased]",
    )
    assert any("friend@example.org" in path.read_text() for path in settings.EMAIL_FILE_PATH.glob("*"))
    board = text(office.get(f"/events/{event.slug}/problems/objects/leaderboard/"))
    assert (f"Team {entry.team_id}" in board, "250.0 ms" in board) == (True, True)
    for page in (entry.get_absolute_url(), "/audit/", "/people/", f"/events/{event.slug}/people/"):
        assert office.get(page).status_code == 200
    assert sign_up(EMAIL)[1] != zoe


def test_an_earlier_measurement_loses_its_feedback_and_a_case_called_log_keeps_its_time(
    zoe, event, organiser, settings
):
    entry = Contest(event, organiser).enter(zoe, 0.25)
    Job.objects.filter(run=entry.judging.run).update(
        result={"entries": {"1": {"feedback": {"verdict": "accepted", "stderr": "my own trick"}}}}
    )
    Judging.objects.update(run=None)  # As when it is measured again.
    Submission.objects.update(report=entry.report | {"validated_reference": {"log": 0.5}})
    end()
    erasure.erase(zoe, organiser)
    assert traces(settings) == set()
    assert Submission.objects.get(pk=entry.pk).report["validated_reference"] == {"log": 0.5}


def test_team_mates_keep_their_files_until_the_last_one_goes(zoe, event, organiser):
    mate = factories.participant(event, "Bo Mate")
    teams.move(mate.registrations.get(), zoe.registrations.get().team, None)
    entry, twin = enter(zoe, event), enter(factories.participant(event, "Cy Copycat"), event)
    end()
    erasure.erase(zoe, organiser)
    kept = Submission.objects.get(pk=entry.pk)
    assert (kept.team.name, kept.sha256) == (f"Team {kept.team_id}", entry.sha256)
    erasure.erase(mate, organiser)
    assert b"erased" in storage.path(Submission.objects.get(pk=entry.pk).sha256).read_bytes()
    assert storage.path(twin.sha256).read_bytes() == SOURCE


def test_a_chosen_name_cannot_damage_results_or_other_peoples_links(event, organiser):
    people = [factories.participant(event, name) for name in ("Accepted", "http")]
    entry = enter(people[0], event)
    mail.send(["other@example.org"], "Link", "http://grid.example.org/x")
    end()
    for person in people:
        erasure.erase(person, organiser)
    assert Submission.objects.get(pk=entry.pk).verdict == "accepted"
    assert OutgoingMail.objects.get().body == "http://grid.example.org/x"


def test_what_stands_in_the_way(zoe, event, organiser):
    juror = factories.person()
    roles.grant(juror, "juror", event, None)
    submissions.receive(zoe, event.problems.get(), "a.c", io.BytesIO(SOURCE))
    with refused("has to end first"):
        erasure.erase(juror, organiser)
    end()
    with refused("still being judged"):
        erasure.erase(zoe, organiser)
    with refused("Remove the role first"):
        erasure.erase(organiser, organiser)
    assert not Person.objects.filter(erased_at__isnull=False).exists()


def test_someone_who_was_never_approved_erases_themselves_at_any_time(event, organiser):
    client, person = sign_up(EMAIL)
    row = registrations.register(person, event)
    invitations.offer(event, EMAIL, "juror", organiser)
    assert "You have been erased" in post(client, "/me/erase/", email=EMAIL)
    assert who(client) is None
    with refused("closed"):
        registrations.approve(row, organiser)
    assert event.invitations.open().exists(), "it is for whoever really has the address"


def test_an_entry_stays_for_the_final_and_never_holds_one_up(zoe, event, organiser):
    entry = enter(zoe, event)
    end(published=False)
    with refused("when its results are published, or after"):
        erasure.erase(zoe, zoe)
    now = timezone.now()
    Event.objects.update(starts_at=now - timedelta(days=60), ends_at=now - timedelta(days=31))
    erasure.erase(zoe, zoe)
    entry.refresh_from_db()
    with storage.path(entry.sha256).open("rb") as note:
        assert reader.read_entry(entry.file_name, note)
    assert entry.seconds == 0.25


def test_an_unused_roster_row_goes_with_an_unconfirmed_participant(event, organiser, settings):
    _, person = sign_up(EMAIL, "Zoë Quillfeather")
    registrations.approve(registrations.register(person, event), organiser)
    invitations.offer(event, EMAIL, "participant", organiser, name=person.name, student_id="s0012345")
    teams.invite(factories.participant(event).registrations.get(), EMAIL)
    end()
    erasure.erase(person, organiser)
    assert traces(settings) == set()


def test_the_roster_row_of_someone_who_never_came_can_be_deleted(event, organiser, office, settings):
    invitation, _ = invitations.offer(event, EMAIL, "participant", organiser, name="Zoë Quillfeather")
    save_mail()
    url = f"/events/{event.slug}/invitations/{invitation.pk}/"
    assert "has expired or was withdrawn" in post(office, url, do="delete")
    post(office, url, do="withdraw")
    assert "is deleted" in post(office, url, do="delete")
    assert traces(settings) == set()


def test_a_team_that_was_left_empty_loses_their_name_too(zoe, event, organiser, settings):
    row, now = zoe.registrations.get(), timezone.now()
    phase = Phase.objects.create(event=event, kind="final", opens_at=event.starts_at, closes_at=now)
    Extension.objects.create(phase=phase, team=row.team, closes_at=now + timedelta(seconds=1))
    teams.move(row, factories.participant(event).registrations.get().team, None)
    assert event.teams.filter(name=zoe.name).exists()
    end()
    erasure.erase(zoe, organiser)
    assert traces(settings) == set()


def test_a_sites_records_lose_the_name_even_under_an_earlier_prefix(zoe, event, organiser, settings):
    factories.participant(event, "Bo Stays")
    answer(site := recorded_site("alpha", event))
    name, other = zoe.site_accounts.get().name, "gc-bostays"
    for account, detail in ((name, "/O=Grid/CN=Zoe Quillfeather"), (other, "/O=Grid/CN=Bo")):
        site.repairs.create(account=account, action="add_subject", detail=detail)
    site.manual_requests.create(verb="apply", generation=1, context={"digests": {name: "1", other: "2"}})
    plan = [{"account": name, "detail": "/O=Grid/CN=Zoe Quillfeather"}, {"account": other, "detail": ""}]
    site.provisioning.store(policy={"prefix": "new-"}, plan=plan)
    end()
    erasure.erase(zoe, organiser)
    mail.send(["admin@example.org"], "Waiting", f"{name} is still open.")
    report = replies.Report.model_construct(gone=[name], remains=[], agent_version=VERSION)
    teardown.record(Provisioning.objects.get(), site.teardowns.get(), report)
    erasure.forget_account_names()
    assert traces(settings) == set()
    assert (site.repairs.get().account, Provisioning.objects.get().plan) == (other, plan[1:])
    assert site.manual_requests.get().context["digests"][other] == "2"


def test_an_account_that_a_site_still_has_is_shown(zoe, event, office):
    answer(recorded_site("alpha", event))
    end()
    assert "still holds its name: alpha" in post(office, f"/people/{zoe.pk}/erase/", email=EMAIL)


@pytest.mark.slow
def test_a_real_site_deletes_the_account_and_then_its_name_goes(
    zoe, event, organiser, worker, settings, tmp_path, tmp_path_factory
):
    settings.DATA_DIR = tmp_path / "data"
    with running_lab(tmp_path_factory, SiteSpec("alpha")) as lab:
        bed = Bed(lab, worker, event, tmp_path)
        bed.enrol()
        bed.settle()
        assert bed.has_account("alpha", "gc-zoequillfeather")
        end()
        erasure.erase(zoe, organiser)
        bed.settle()
        assert not bed.has_account("alpha", "gc-zoequillfeather")
        assert "quill" not in bed.sh("alpha", "ls /home")
    erasure.forget_account_names()
    assert traces(settings) == set()


def test_the_download_has_ones_data_and_files_but_no_secret_and_nobody_else(zoe, event):
    enter(factories.participant(event, "Cy Rival"), event, b"int main(void) { return 1; }")
    enter(zoe, event)
    enter_the_free_routine(zoe, event)
    tokens.create(zoe, "laptop")
    archive = zipfile.ZipFile(io.BytesIO(b"".join(browser(zoe).get("/me/data/").streaming_content)))
    raw = archive.read("data.json").decode()
    tables = json.loads(raw)["tables"]
    assert tables["accounts.person"][0]["name"] == "Zoë Quillfeather"
    assert tables["accounts.registration"][0]["student_id"] == "s0012345"
    assert [row["seconds"] for row in tables["contest.submission"]] == [0.25]
    assert {"accounts.sshkey", "accounts.certificatesubject", "accounts.auditentry"} <= tables.keys()
    files = sorted(archive.read(name) for name in archive.namelist() if name.startswith("files/"))
    told = Submission.objects.get(person=zoe).feedback.text.encode()
    assert files == [b"%PDF my own trick", b"%PDF my own trick", SOURCE, told]
    for hidden in (zoe.password, zoe.tokens.get().secret_hash, zoe.invitations.get().nonce, SEED, "Rival"):
        assert hidden not in raw
