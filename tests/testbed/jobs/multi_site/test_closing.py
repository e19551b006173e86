from django.utils import timezone

from portal.contest.judging import placements, runoffs
from testbed.models import SiteClosure
from tests.support.contest import Contest
from tests.support.sites.provisioned import recorded_site


def test_a_final_waits_for_all_its_sites_to_close_and_reopens_them(event, organiser, monkeypatch):
    contest = Contest(event, organiser)
    contest.enter(contest.person("Ada"), 0.1)
    first, second = contest.problem.site, recorded_site("second", event)
    monkeypatch.setattr(placements, "current", lambda problem: [first, second])
    runoff = contest.step(runoffs.start(contest.problem, "final", organiser, close_site=True))
    first.closures.update(confirmed_at=timezone.now())
    assert contest.step(runoff).pieces.get().run is None
    second.closures.update(confirmed_at=timezone.now())
    assert contest.step(runoff).pieces.get().run
    runoffs.cancel(runoff, organiser)
    assert [bool(closure.reopened_at) for closure in SiteClosure.objects.all()] == [True, True]
