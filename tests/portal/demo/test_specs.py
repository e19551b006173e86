import pytest

from portal.contest.models.practice import PracticeRules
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
