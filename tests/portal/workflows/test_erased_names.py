"""After an erasure, an account's name is in no row, no file and no byte of the database."""

import contextlib
import importlib
import io
import os
import sqlite3

import pytest
from django.apps import apps
from django.core.cache.backends.filebased import FileBasedCache
from django.db import connection, models
from django.utils import timezone

from accounts.core import compacting, mail
from accounts.models import AuditEntry, Event, Installation, Person
from accounts.people import registrations, teams
from portal.contest.formats import results_archive
from portal.contest.models import Submission, storage
from portal.contest.models.practice import PracticeRun
from portal.contest.results import archiving, publishing
from portal.contest.rules.visibility import Audience
from portal.workflows import erased_mentions, erasure
from testbed.models import Job, Provisioning, Site
from testbed.models.jobs import OutputChunk
from testbed.onsite.agent import VERSION
from testbed.provisioning import replies, teardown
from tests.support import factories
from tests.support.contest import Contest
from tests.support.erasure import end, own_folder, places_with, save_mail  # noqa: F401
from tests.support.people import browser, text
from tests.support.sites import rig
from tests.support.sites.provisioned import answer, recorded_site

pytestmark = pytest.mark.django_db(transaction=True)
NAME = "gc-yvainequarrel"
SAID = f"account {NAME} used 0.83 s of CPU"
on_sqlite = pytest.mark.skipif(connection.vendor != "sqlite", reason="It is about SQLite's files.")


@pytest.fixture
def yvaine(event):
    person = factories.participant(event, "Yvaine Quarrel")
    answer(recorded_site("beta", event))
    return person


def delete_accounts():
    site = Site.objects.get(name="beta")
    for one in site.teardowns.filter(finished_at=None):
        report = replies.Report.model_construct(gone=one.names, remains=[], agent_version=VERSION)
        teardown.record(Provisioning.objects.get(site=site), one, report)
    erasure.forget_account_names()


def mention_everywhere(said):
    """In every row of each free text and JSON column, whatever columns there are by now."""
    for model in apps.get_models():
        for field in model._meta.concrete_fields:
            if model is AuditEntry or field.unique or field.name in ("policy", "recipients", "preamble"):
                continue
            for key, value in model._base_manager.values_list("pk", field.attname):
                if isinstance(field, models.TextField) and not field.choices:
                    model._base_manager.filter(pk=key).update(**{field.name: f"{value}\n{said}"})
                elif isinstance(field, models.JSONField) and isinstance(value, dict) and value:
                    model._base_manager.filter(pk=key).update(
                        **{field.name: value | {"said": [{NAME: said}]}}
                    )


def test_the_name_is_nowhere_and_the_published_results_still_verify(yvaine, event, organiser, settings):
    contest = Contest(event, organiser)
    ada = contest.person("Ada Byron")
    entries = [contest.enter(ada, 0.2), contest.enter(yvaine, 0.4)]
    contest.measure("final", dict(zip(entries, [0.2, 0.4], strict=True)))
    publishing.publish(event, organiser)
    Event.objects.update(ends_at=timezone.now())

    def boards():
        archive = archiving.archive(Audience.of(None, event))
        verified = results_archive.verify(io.BytesIO(archive.content))
        return [[(row["rank"], row["seconds"]) for row in board["rows"]] for board in verified["boards"]]

    before = boards()
    teams.rename(contest.team(ada), f"We beat {NAME}", organiser)
    mail.send([organiser.email], f"{NAME} disturbs alpha", f"Café: {SAID}")
    save_mail()
    mail.send([organiser.email], "Still queued", SAID)
    piece = OutputChunk.objects.create(job=Job.objects.first(), name="log", end=99, data=SAID.encode())
    run = PracticeRun.objects.create(
        team=contest.team(ada),
        person=ada,
        problem=contest.problem,
        site=contest.problem.site,
        output_sha256=storage.store(SAID.encode()),
        time_limit=1,
        memory_mb=64,
    )
    mention_everywhere(SAID)
    assert len(places_with(NAME, settings)) > 15

    erasure.erase(yvaine, organiser)
    delete_accounts()
    assert places_with("quarrel", settings) == set()
    assert boards() == before
    assert Submission.objects.get(pk=entries[0].pk).report["said"] == [
        {"[erased]": "account [erased] used 0.83 s of CPU"}
    ]
    piece.refresh_from_db()
    run.refresh_from_db()
    masked = SAID.replace(NAME, "*" * len(NAME)).encode()
    assert bytes(piece.data) == storage.path(run.output_sha256).read_bytes() == masked
    assert "Accepted" in text(browser(organiser).get(entries[0].get_absolute_url()))


def test_the_name_is_kept_until_a_job_that_may_quote_it_has_ended(yvaine, organiser, settings):
    job = rig.recorded_job(Site.objects.get(), wall_seconds=1, state="running", submitted_at=timezone.now())
    end()
    erasure.erase(yvaine, organiser)
    delete_accounts()
    Job.objects.filter(pk=job.pk).update(state="done", result={"fault": SAID})
    erasure.forget_account_names()
    assert places_with("quarrel", settings) == set()


@pytest.mark.parametrize(("login", "other"), [("mark", "Your mark is out."), ("yq123", "See yq1234.")])
def test_someones_own_login_on_a_site_goes_too_but_not_a_word_that_it_spells(
    yvaine, event, organiser, login, other
):
    registrations.change_details(yvaine.registrations.get(), organiser, cluster_user=login)
    result = {"disturbed": f"account {login} used 1 s in /home/{login}/x", "note": other}
    rig.recorded_job(Site.objects.get(), wall_seconds=1, state="done", result=result)
    end()
    erasure.erase(yvaine, organiser)
    assert Job.objects.get().result == result | {"disturbed": "account [erased] used 1 s in /home/[erased]/x"}


def test_a_chosen_name_breaks_no_site_and_no_report(event, organiser):
    people = [factories.participant(event, name) for name in ("Judge", "Econds")]
    site = recorded_site("beta", event, judge_user="sjudge", extra_paths="/home/sjudge/lib")
    site.provisioning.store(policy=site.provisioning.policy | {"prefix": "s"})
    answer(site)
    rig.recorded_job(site, wall_seconds=1, state="done", result={"seconds": 1, "by": "account seconds"})
    end()
    for person in people:
        erasure.erase(person, organiser)
    delete_accounts()
    assert Site.objects.values_list("judge_user", "extra_paths").get() == ("sjudge", "/home/sjudge/lib")
    assert Job.objects.get().result == {"seconds": 1, "by": "account [erased]"}


def test_hundreds_of_names_go_at_once(event):
    rig.recorded_job(recorded_site("beta", event), wall_seconds=1, message="gc-p7, gc-p700, gc-p7000")
    erased_mentions.forget(erased_mentions.Names([f"gc-p{number}" for number in range(1000)]))
    assert Job.objects.get().message == "[erased], [erased], gc-p7000"


def test_cached_archives_go_and_counts_of_wrong_passwords_stay(yvaine, organiser, settings):
    cache = FileBasedCache(settings.DATA_DIR / "cache", {})
    cache.set_many({"archive": os.urandom(2000), "failures": [1700000000.5] * 5})
    end()
    erasure.erase(yvaine, organiser)
    assert list(cache.get_many(["archive", "failures"])) == ["failures"]


@on_sqlite
def test_compacting_gives_way_to_a_backup_and_is_done_after_it(yvaine, organiser, settings, monkeypatch):
    monkeypatch.setattr(compacting, "BUSY_TIMEOUT_SECONDS", 0)
    end()
    with contextlib.closing(sqlite3.connect(connection.settings_dict["NAME"])) as backup:
        backup.execute("BEGIN")
        backup.execute("SELECT count(*) FROM accounts_person").fetchall()
        erasure.erase(yvaine, organiser)
        delete_accounts()
        assert not Person.objects.get(pk=yvaine.pk).account_stem
        assert places_with("quarrel", settings)
    erasure.forget_account_names()
    assert (places_with("quarrel", settings), Installation.get().compaction_requested_at) == (set(), None)


def test_an_upgrade_takes_out_the_names_that_earlier_erasures_left(yvaine):
    said = f"{SAID}; account gc-gone used 1.00 s of CPU; account postgres used 0.50 s of CPU"
    rig.recorded_job(Site.objects.get(), wall_seconds=1, result={"rounds": [{"disturbed": said}]})
    migration = importlib.import_module("portal.contest.migrations.0005_erased_account_names")
    for expected in (said, said.replace("gc-gone", "[erased]")):
        migration.scrub(apps, None)
        assert Job.objects.get().result == {"rounds": [{"disturbed": expected}]}
        Person.objects.filter(pk=factories.person().pk).update(erased_at=timezone.now())
