"""A final in short jobs. Their results are given by hand."""

import io
from datetime import timedelta

import pytest
from django.utils import timezone

from accounts.errors import Refused
from portal.contest.formats import cutting, results_archive
from portal.contest.judging import runoffs
from portal.contest.models import Submission
from portal.contest.results import archiving
from portal.contest.rules import entrants
from portal.contest.rules.visibility import Audience
from portal.workflows import erased_entries
from testbed.jobs import records
from testbed.models import Job, Run, Site
from tests.support import cases
from tests.support.contest import Contest, result
from tests.support.people import browser, text
from tests.support.sites import rig


class Final:
    """Ada, Bo and Cy are far apart. Their ten rounds take about `10 * 6 * scale` seconds."""

    def __init__(self, contest, scale=60, slots=4, **options):
        self.contest = contest
        Site.objects.update(scheduler="slurm", slots=slots)
        times = {"Ada": scale, "Bo": 2 * scale, "Cy": 3 * scale}
        self.entries = [contest.enter(contest.person(name), time) for name, time in times.items()]
        self.outcomes = {entry.pk: entry.seconds for entry in self.entries}
        problem = contest.event.problems.get()
        self.runoff = runoffs.start(problem, "final", contest.organiser, **{"close_site": False} | options)
        self.step()

    def step(self):
        self.runoff = self.contest.step(self.runoff)
        return self.runoff

    @property
    def under_way(self):
        return list(self.runoff.pieces.filter(findings__isnull=True).exclude(run=None))

    def end(self, piece, change=lambda reported: None, outcomes=None, **job_fields):
        job = piece.run.leader
        reported = result(job, self.outcomes | (outcomes or {}))
        change(reported)
        rig.end_job(job, **job_fields or {"result": reported})
        self.contest.step(piece)

    def end_all(self, odd=None, change=None, outcomes=None):
        """One try of each piece that is left. That with the number `odd` gets the change."""
        for key in self.runoff.pieces.filter(findings__isnull=True).values_list("pk", flat=True):
            piece = self.step().pieces.get(pk=key)
            self.end(piece, **({"change": change or str, "outcomes": outcomes} if key == odd else {}))
        return self.step()

    def verified(self):
        archive = archiving.archive(Audience.of(self.contest.organiser, self.contest.event))
        rows = results_archive.verify(io.BytesIO(archive.content))["boards"][-1]["rows"]
        return [(row["rank"], row["team"]) for row in rows]

    @property
    def jobs(self):
        return Job.objects.filter(party=self.runoff.party)


@pytest.fixture
def contest(event, organiser):
    return Contest(event, organiser)


ORDER = [(1, "Ada"), (2, "Bo"), (3, "Cy")]


@pytest.mark.parametrize(("scale", "jobs"), [(60, 4), (300, 20)], ids=["by rounds", "by entries too"])
def test_short_jobs_run_side_by_side_and_make_one_result(contest, scale, jobs):
    final = Final(contest, scale)
    assert len(final.under_way) == 4
    assert final.end_all().state == "done"
    assert jobs <= final.jobs.count() <= 1.5 * jobs
    assert all(job.wall_seconds <= 1800 and job.alone for job in final.jobs)
    for job in final.jobs:
        assert bool(job.spec["problem"]["inputs"]["gate"]) == ("rounds_before" not in job.spec)
    rounds = [entry.rounds for entry in final.runoff.entries.all()]
    assert [[one["round"] for one in own] for own in rounds] == [list(range(1, 11))] * 3
    assert len({(one["round"], one["seed"]) for own in rounds for one in own}) == 10
    assert len({one["seed"] for one in rounds[0]}) == 10
    assert final.verified() == ORDER


@pytest.mark.parametrize(("site", "asked", "longest"), [(10, None, 600), (30, 600, 600), (10, 36_000, 600)])
def test_the_organiser_can_ask_for_less_than_the_site_allows_and_never_more(contest, site, asked, longest):
    Site.objects.update(longest_job_minutes=site)
    assert {job.wall_seconds for job in Final(contest, wall_seconds=asked).jobs} == {longest}


def test_an_entry_that_fits_no_job_is_refused_at_the_start(contest):
    with pytest.raises(Refused, match=r"of Cy fits in no job.*about 2,1\d\d s.*30 min"):
        Final(contest, scale=700)
    assert not contest.problem.runoffs.exists()


def test_a_fault_repeats_only_its_piece_and_a_held_piece_stops_no_other(contest):
    final = Final(contest, close_site=True)
    closures = contest.problem.site.closures
    closures.update(confirmed_at=timezone.now())
    final.step()
    bad, *others = final.under_way
    seeds = bad.run.leader.spec["seeds"]
    for _ in range(3):
        final.end(final.step().pieces.get(pk=bad.pk), state="lost", message="The node rebooted.")
    assert (final.step().held, closures.get().reopened_at) == (False, None)
    page = text(browser(contest.organiser).get(final.runoff.get_absolute_url()))
    assert all(said in page for said in ("1 held", "Rounds 1 to 2 of 3 entries", "rebooted", "Try again"))
    for piece in others:
        final.end(piece)
    assert final.step().held
    assert closures.get().reopened_at

    runoffs.retry(final.runoff, contest.organiser)
    final.step()
    assert not final.under_way  # The site has to be closed again first.
    closures.update(confirmed_at=timezone.now())
    assert final.end_all().state == "done"
    assert (final.jobs.count(), final.jobs.last().spec["seeds"]) == (7, seeds)


def test_a_piece_that_runs_out_of_time_is_split_until_it_cannot_be(contest):
    final = Final(contest, scale=1)
    slow = final.entries[2]
    while not final.step().held:
        for piece in final.under_way:
            is_endless = slow.pk in piece.entries and piece.rounds_before == 0
            final.end(piece, **({"state": "lost", "seconds": 10**6} if is_endless else {}))
    (stuck,) = runoffs.progress(final.runoff).troubled
    assert (stuck.entries, stuck.rounds, "can't be split further" in stuck.fault) == ([slow.pk], 1, True)
    assert final.jobs.count() <= 15
    entrants.disqualify(slow.team, "It never ends.", contest.organiser)
    runoffs.retry(final.runoff, contest.organiser)
    assert contest.end(final.runoff, final.outcomes).state == "done"
    assert final.verified() == ORDER[:2]


def test_a_lowered_limit_splits_the_pieces_that_have_yet_to_start(contest):
    final = Final(contest, slots=1)
    Site.objects.update(longest_job_minutes=10)
    contest.end(final.runoff, final.outcomes)
    assert {(job.wall_seconds, len(job.spec["seeds"])) for job in final.jobs[1:]} == {(600, 1)}
    assert final.verified() == ORDER


@pytest.mark.parametrize(
    ("change", "said"),
    [
        (lambda reported: reported.update(cpu="Faster CPU"), "Faster CPU in place of 2 × Some CPU"),
        (lambda reported: reported["reference"].update(yardstick={"": [0.2, 0.3]}), "node7 was slow"),
    ],
    ids=["unlike", "slow"],
)
def test_a_piece_from_an_unlike_or_slow_node_does_not_count(contest, change, said):
    final = Final(contest)
    odd = final.under_way[0]
    final.end_all(odd.pk, change, dict.fromkeys(final.outcomes, 7))
    (again,) = runoffs.progress(final.runoff).troubled
    assert (again.pk, said in again.fault) == (odd.pk, True)
    assert (final.end_all().state, final.jobs.count()) == ("done", 5)
    assert all(7 not in entry.times for entry in final.runoff.entries.all())


def test_the_live_boards_platform_outvotes_any_other(contest):
    final = Final(contest)
    like, *unlike = final.under_way
    final.end(like)
    for piece in unlike:
        final.end(piece, lambda reported: reported.update(cpus=4))
    assert runoffs.progress(final.step()).troubled == unlike


def test_a_generator_that_differs_between_jobs_holds_the_final(event, organiser, monkeypatch):
    def other_input(reported):
        for entry in reported["entries"].values():
            entry["rounds"][0]["input_sha256"] = "0" * 64

    monkeypatch.setattr(cutting, "FILL", 0)  # Each entry is then alone in its jobs.
    final = Final(Contest(event, organiser, cases.package("[rounds]\nfinal = 3\n")))
    assert final.end_all(final.under_way[0].pk, other_input).held
    assert "different inputs from one seed" in runoffs.progress(final.runoff).troubled[0].fault


@pytest.mark.parametrize(("failures", "verdict"), [(2, "accepted"), (3, "build_failed")])
def test_one_node_that_cannot_build_an_entry_does_not_put_it_out(contest, failures, verdict):
    final = Final(contest)
    odd, ada = final.under_way[2].pk, final.entries[0]
    for _ in range(failures):
        final.end_all(odd, outcomes={ada.pk: "build_failed"})
    assert final.end_all().entries.get(submission=ada).verdict == verdict
    assert len(final.verified()) == 2 + (verdict == "accepted")


def test_a_failure_in_any_piece_is_the_verdict(contest):
    final = Final(contest)
    ada = final.entries[0]
    final.end_all(final.under_way[1].pk, outcomes={ada.pk: {"": "wrong_answer"}})
    assert [one["round"] for one in final.runoff.entries.get(submission=ada).rounds] == [1, 2, 3]
    assert final.verified() == [(1, "Bo"), (2, "Cy")]


def test_the_estimate_counts_the_slots_and_learns_from_finished_pieces(contest, monkeypatch):
    monkeypatch.setattr("testbed.jobs.deferrals.why_closed", lambda site, is_test: "")
    final = Final(contest, scale=50, slots=2)  # Jobs of 2, 3, 2 and 3 rounds, of 302 s each.
    assert runoffs.progress(final.runoff).seconds_left == pytest.approx(6 * 302, rel=0.02)
    first, second = final.under_way
    final.end(first, seconds=2 * first.likely_seconds, result=result(first.run.leader, final.outcomes))
    records.note_running(second.run.leader)
    Run.objects.filter(pk=second.run_id).update(started_at=timezone.now() - timedelta(seconds=1210))
    progress = runoffs.progress(final.step())
    assert progress.seconds_left == pytest.approx(2 * 6 * 302 - 1210, rel=0.03)
    assert "1 of 4 done, 1 running" in progress.text
    assert "Likely to end in about 4" in progress.text


def test_the_plan_uses_what_each_entry_cost_its_live_job(contest):
    entry = contest.enter(contest.person("Ada"), 0.1)
    spent = {"spent": {"gates": 30, "rounds": 50}, "reference_spent": {"gates": 7, "rounds": 100}}
    Submission.objects.update(report=entry.report | spent)
    plan = runoffs.plan(contest.problem, "final")
    assert (plan.jobs, plan.elapsed_seconds) == (1, pytest.approx(3 + 0.1 + 37 + 10 * 30))


def test_cancelling_stops_every_job(contest):
    final = Final(contest)
    runoffs.cancel(final.runoff, contest.organiser)
    final.step()
    assert list(final.jobs.values_list("cancel_requested", flat=True)) == [True] * 4


@pytest.mark.parametrize("is_disqualified", [False, True])
def test_erasure_reaches_the_logs_of_a_piece_that_was_repeated(contest, is_disqualified):
    def name_her(reported):
        reported.update(cpus=4)
        reported["entries"][str(final.entries[0].pk)]["build"]["log"] = "lovelace.c:1: warning"

    final = Final(contest)
    final.end_all(final.under_way[0].pk, name_her)
    if is_disqualified:
        entrants.disqualify(final.entries[0].team, "Copied.", contest.organiser)
    assert final.end_all().entries.count() == 3 - is_disqualified
    assert "lovelace" in str(list(Job.objects.values("result")))
    erased_entries.forget_file_names([Submission.objects.filter(pk=final.entries[0].pk)])
    assert "lovelace" not in str(list(Job.objects.values("result")))
