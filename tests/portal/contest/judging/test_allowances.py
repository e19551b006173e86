"""What a team may store and have waiting when it has no quota."""

import pytest

from accounts.errors import Refused
from portal.contest.free import entries as free_routine
from portal.contest.models import Judging
from portal.contest.rules import allowances
from tests.support.contest import Contest


@pytest.fixture
def contest(event, organiser, settings):
    contest = Contest(event, organiser)
    contest.schedule()
    contest.stored = lambda: sum(path.is_file() for path in settings.MEDIA_ROOT.rglob("*"))
    return contest


def source(kilobytes, mark):
    return f"int main(void) {{}} // {mark}".encode().ljust(kilobytes * 1024, b"\n")


def test_a_teams_entries_fill_its_own_room_and_no_more(contest, settings):
    settings.TEAM_STORAGE_MB = 1
    ada, bo = contest.person("Ada"), contest.person("Bo")
    first, before = contest.send(ada, source(600, "first")), contest.stored()
    with pytest.raises(Refused, match="entries, with the earlier ones, would pass the limit of 1 MB"):
        contest.send(ada, source(425, "second"))
    assert contest.stored() == before
    contest.send(ada, source(424, "fits"))
    assert contest.send(ada, source(600, "first")) == first
    contest.send(bo, source(600, "a rival's"))


def test_unjudged_entries_are_limited_and_held_ones_do_not_count(contest, monkeypatch):
    ada, bo = contest.person("Ada"), contest.person("Bo")
    entries = [contest.send(ada) for _ in range(100)]
    before = contest.stored()
    with pytest.raises(Refused, match="100 entries waiting to be judged"):
        contest.send(ada)
    assert contest.stored() == before
    contest.end(entries[0].judging, {entries[0].pk: "wrong_answer"})
    Judging.objects.filter(submission=entries[1]).update(held=True)
    for person in (ada, ada, bo):
        contest.send(person)
    monkeypatch.setattr(allowances, "MAX_UNJUDGED_IN_ALL", 101)
    with pytest.raises(Refused, match="101 entries are waiting"):
        contest.send(bo)


def test_small_things_are_limited_by_their_number(contest, monkeypatch):
    monkeypatch.setattr(allowances, "MAX_KEPT", 1)
    monkeypatch.setattr(free_routine, "MAX_REWRITES", 1)
    ada = contest.person("Ada")
    contest.send(ada)
    with pytest.raises(Refused, match="has 1 entries, which is the limit"):
        contest.send(ada)
    for title in ("First", "Second", "Second"):
        free_routine.submit(ada, contest.event, title, "Abstract")
    with pytest.raises(Refused, match="rewritten 1 times"):
        free_routine.submit(ada, contest.event, "Third", "Abstract")
