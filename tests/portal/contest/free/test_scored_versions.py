"""A score is for the version of the entry that its juror saw."""

import importlib
from datetime import timedelta

from django.apps import apps
from django.utils import timezone

from portal.contest.free import entries, jury, rubrics
from portal.contest.models import JuryScore
from tests.support.free_routine import file, new_juror, new_team


def test_a_score_saved_while_a_new_report_is_on_its_way_is_for_the_old_one(event):
    team, juror = new_team(event, "Ada"), new_juror(event, "Jun")
    entry, arrival = team.enter(), timezone.now()
    juror.score(entry, 5)
    assert "Entry changed" not in juror.read("jury")
    entries.submit(
        team.person, event, entry.title, entry.abstract, report=file("new.pdf"), received_at=arrival
    )
    assert "Entry changed" in juror.read("jury")


def test_a_score_for_an_earlier_version_has_its_true_time(event):
    entry, juror, before = new_team(event, "Ada").enter(), new_juror(event, "Jun"), timezone.now()
    jury.score(juror.person, entry, {each.pk: 5 for each in rubrics.of(event)}, "", is_outdated=True)
    assert JuryScore.objects.get().saved_at >= before
    assert "Entry changed" in juror.read("jury")


def test_stored_scores_keep_their_state(event):
    entry = new_team(event, "Ada").enter()
    for seconds in (-1, 0, 1):
        saved_at = entry.changed_at + timedelta(seconds=seconds)
        entry.scores.create(juror=new_juror(event, f"Juror {seconds + 1}").person, saved_at=saved_at)
    importlib.import_module("portal.contest.migrations.0008_scored_version").note_versions(apps, None)
    assert [each.is_for(entry) for each in entry.scores.order_by("saved_at")] == [False, True, True]
