import pytest

from accounts.people import tokens
from portal.contest.models.practice import PracticeRules
from portal.contest.rules import phases
from portal.demo import sample_event
from portal.demo.run import site_specs
from testbed.lab import LabError, SiteSpec

SLURM = SiteSpec("beta", "slurm", node_count=2)


def test_a_site_keeps_slurm_when_the_demo_starts_again():
    first = site_specs(2, ["beta"], [])
    assert first == [SiteSpec("alpha"), SLURM]
    assert site_specs(3, [], first) == site_specs(3, ["beta"], first) == [*first, SiteSpec("gamma")]


@pytest.mark.parametrize(("name", "cause"), [("gamma", "sites: alpha, beta"), ("alpha", "without Slurm")])
def test_slurm_needs_a_new_site_of_the_demo(name, cause):
    with pytest.raises(LabError, match=cause):
        site_specs(2, [name], [SiteSpec("alpha")])


@pytest.mark.django_db
def test_the_sample_event_allows_runs_across_sites(tmp_path):
    sample_event.ensure(tmp_path / "logins.json")
    assert PracticeRules.of(sample_event.event()).allows_network


@pytest.mark.django_db
def test_further_people_are_teams_with_no_quota_and_are_kept(tmp_path, settings):
    settings.PASSWORD_HASHERS = ["django.contrib.auth.hashers.PBKDF2PasswordHasher"]
    first = sample_event.ensure(tmp_path / "logins.json", 2)
    logins = sample_event.ensure(tmp_path / "logins.json", 3)
    assert logins["participants"][:2] == first["participants"]
    assert sample_event.ensure(tmp_path / "logins.json") == logins
    event, left, teams = sample_event.event(), [], set()
    for login in [logins["participant"], *logins["participants"]]:
        person = tokens.authenticate(login["token"]).person
        assert (person.email, person.check_password(login["password"])) == (login["email"], True)
        left.append(phases.admission(person, event.problems.first())[0].left_today)
        teams.add(person.registrations.get().team)
    assert (left, len(teams)) == ([20, None, None, None], 4)
