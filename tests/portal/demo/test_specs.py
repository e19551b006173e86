import pytest

from accounts.people import tokens
from portal.contest.rules import phases
from portal.demo import sample_event
from portal.demo.site_plan import specs
from testbed.lab import LabError, SiteSpec, detection

PUBLIC = [SiteSpec("alpha", wan="public"), SiteSpec("beta", wan="public")]


@pytest.fixture
def machine(monkeypatch):
    lacks = {"packages": [], "network": ""}
    monkeypatch.setattr(detection, "missing_packages", lambda _: lacks["packages"])
    monkeypatch.setattr(detection, "why_no_network_between_sites", lambda: lacks["network"])
    return lacks


def test_the_third_site_is_a_private_cluster(machine, capsys):
    assert specs(3, [], []) == specs(3, [], PUBLIC) == [*PUBLIC, SiteSpec("gamma", "slurm", wan="private")]
    assert specs(3, ["gamma"], [])[2] == SiteSpec("gamma", "slurm", node_count=2, wan="private")
    assert capsys.readouterr().err == ""


def test_a_machine_that_allows_less_still_gets_its_sites(machine, capsys):
    machine["packages"] = ["slurmd"]
    assert specs(3, [], []) == [*PUBLIC, SiteSpec("gamma", wan="public")]
    assert "needs these packages: slurmd" in capsys.readouterr().err
    plain = [SiteSpec(name) for name in ("alpha", "beta", "gamma")]
    assert specs(3, [], [], is_isolated=False) == plain
    machine["network"] = "There is no bridge."
    assert specs(3, [], []) == plain
    assert capsys.readouterr().err == "There is no bridge. So no site is private.\n"


def test_sites_stay_as_they_are_and_new_ones_can_reach_them(machine):
    first = [SiteSpec("alpha", cpus=1), SiteSpec("beta", "slurm", node_count=2, cpus=1)]
    assert specs(3, [], first) == specs(3, ["beta"], first, cpus=1) == [*first, SiteSpec("gamma", cpus=1)]


@pytest.mark.parametrize(
    ("slurm", "cpus", "cause"),
    [(["gamma"], 0, "sites: alpha, beta"), (["alpha"], 0, "without Slurm"), ([], 1, "other CPUs")],
)
def test_an_option_needs_a_new_site_of_the_demo(slurm, cpus, cause):
    with pytest.raises(LabError, match=cause):
        specs(2, slurm, [SiteSpec("alpha")], cpus=cpus)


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
