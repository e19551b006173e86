import pytest
from django.forms import model_to_dict

from accounts.models import AuditEntry
from accounts.people import tokens
from testbed.formats.catalogue import read_catalogue
from testbed.jobs.blocks import block_settings
from testbed.models.blocks import BlockSettings
from testbed.sites import catalogues
from tests.support.sites import rig

CATALOGUE = b"""<config><pool handle="beta">
  <execution provider="coaster" url="beta.invalid" jobmanager="ssh:slurm"/>
  <profile namespace="globus" key="nodeGranularity">4</profile>
  <profile namespace="globus" key="lowOverAllocation">100</profile>
  <profile namespace="globus" key="highOverAllocation">nan</profile>
</pool></config>"""


@pytest.fixture
def api(client, organiser):
    client.defaults["HTTP_AUTHORIZATION"] = f"Bearer {tokens.create(organiser, 'tests')}"
    return client


def test_a_catalogues_settings_are_used_and_edits_are_exported(client, organiser):
    (site,) = catalogues.add(read_catalogue(CATALOGUE), ["beta"], organiser)
    values = model_to_dict(block_settings.of(site), block_settings.FIELDS)
    assert [values[name] for name in ("max_nodes", "low_overallocation", "high_overallocation")] == [
        4,
        100,
        1,
    ]
    client.force_login(organiser)
    edited = values | {"max_nodes": 8, "low_overallocation": 2.5}
    assert client.post("/sites/beta/blocks/settings/", edited).status_code == 302
    assert (
        AuditEntry.objects.get(action="site.blocks_changed").detail
        == "beta: max_nodes = 8, low_overallocation = 2.5"
    )
    (pool,) = read_catalogue(catalogues.export([rig.fresh(site)])).sites
    assert (pool.max_nodes, pool.node_granularity, pool.workers_per_node) == (8, 4, None)
    assert pool.profiles["globus"] == {"highOverAllocation": "nan", "lowOverallocation": "2.5"}


@pytest.mark.parametrize(
    ("body", "status", "cause"),
    [
        ({"max_nodes": 0}, 422, "max_nodes"),
        ({"node_granularity": 2}, 400, "can't have 2"),
        ({"low_overallocation": "nan"}, 422, "numbers"),
    ],
)
def test_a_senseless_setting_is_refused(api, body, status, cause):
    rig.record("beta", scheduler="slurm")
    answer = api.patch("/api/v1/sites/beta/blocks", body, "application/json")
    assert answer.status_code == status
    assert cause in answer.content.decode()
    assert not BlockSettings.objects.exists()


def test_workers_are_counted_on_the_sites_page_and_in_the_api(api, organiser):
    site = rig.record("beta", scheduler="slurm")
    size = {"node_count": 2, "workers_per_node": 2, "wall_seconds": 600, "memory_mb": 1}
    site.blocks.create(state="running", registered=4, busy=1, **size)
    site.blocks.create(state="lost", message="<b>gone", **size)
    found = api.patch("/api/v1/sites/beta/blocks", {"enabled": False}, "application/json").json()
    assert (found["registered"], found["idle"], found["busy"], len(found["live"])) == (4, 3, 1, 1)
    assert "switched off" in found["why_unused"]
    api.force_login(organiser)
    for address in ("/sites/beta/", "/sites/beta/blocks/"):
        page = api.get(address).content.decode()
        assert "4 registered, 3 idle, 1 busy" in page.replace("&nbsp;", " ")
        assert "&lt;b&gt;gone" in page
