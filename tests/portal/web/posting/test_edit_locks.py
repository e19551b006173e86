"""A save waits only for those that edit the same thing."""

import pytest

from portal.web.posting import locked_files
from tests.support import factories
from tests.support.forms import Tab, tab
from tests.support.free_routine import Actor, new_juror, new_team


@pytest.fixture
def wait_for_each_other(monkeypatch):
    taken, opened = [], locked_files.opened
    monkeypatch.setattr(locked_files, "opened", lambda secret: taken.append(secret) or opened(secret))

    def locks(page):
        taken.clear()
        page.client.post(page.action, page.filled())
        return set(taken)

    return lambda first, second: bool(locks(first) & locks(second))


def test_only_team_mates_take_turns_at_an_entry(event, team, wait_for_each_other):
    mate, rival = new_team(event, "Mate"), new_team(event, "Rival")
    event.registrations.filter(person=mate.person).update(team=team.team)
    ours, mates, theirs = (tab(each, "abstract", "free-entry") for each in (team, mate, rival))
    assert wait_for_each_other(ours, mates)
    assert not wait_for_each_other(ours, theirs)


def test_jurors_profiles_and_team_names_are_each_their_own(event, team, wait_for_each_other):
    event.max_team_size = 3
    event.save()
    teams, entry = [new_team(event, name) for name in ("Ada", "Bob")], team.enter()
    jurors = [new_juror(event, name) for name in ("Jun", "Kim")]
    assert not wait_for_each_other(*(tab(each, "feedback", "jury-score", entry.pk) for each in jurors))
    assert not wait_for_each_other(*(Tab(each.client, "/me/", "name") for each in jurors))
    assert not wait_for_each_other(*(tab(each, "seen", "team") for each in teams))


def test_organisers_take_turns_at_an_event(event, boss, wait_for_each_other):
    other = Actor(event, factories.person("Other", organiser=True))
    assert wait_for_each_other(*(tab(each, "time_zone", "event-edit") for each in (boss, other)))
