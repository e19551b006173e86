from portal.contest.judging import placements
from portal.contest.models.placements import NodeHourQuota
from portal.workflows import events
from testbed.models import Site
from tests.support.contest import hours
from tests.support.pool import Pool


def test_a_clone_has_the_pools_connected_sites_and_its_quotas(event, organiser):
    pool = Pool(event, organiser)
    pool.offer({"node_hours": 3}, alpha=4, beta=2, gamma=3)
    Site.objects.filter(name="beta").update(enabled=False)
    problem = events.clone(event, organiser, name="Next", slug="next", starts_at=hours(9000)).problems.get()
    assert [(site.name, n) for site, n in placements.offered(problem).items()] == [("alpha", 4), ("gamma", 3)]
    assert [NodeHourQuota.of(one).node_hours for one in (pool.problem, problem)] == [3, 3]
