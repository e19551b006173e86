"""The table of contributed resources holds what was measured."""

import json

import pytest

from testbed import ssh
from testbed.connection import site_ssh
from testbed.health import inspection, monitor, resources
from testbed.lab import SiteSpec
from testbed.models import Site
from testbed.onsite import frontend
from tests.support.sites import rig
from tests.support.sites.health import FACTS, KEY, words

SINFO = "".join(f"n{number}|batch*|up|NO|idle|16|1000|(null)|none\n" for number in (1, 2))


def look(monkeypatch, site, addresses=None):
    """One check of a Slurm site with two nodes. With no `addresses`, it doesn't answer."""

    def run(*_, **__):
        if addresses is None:
            raise ssh.SshError("No answer.")
        found = {f"cluster {n}": {"status": 0, "stdout": text} for n, text in enumerate((SINFO, "", ""))}
        found["addresses"] = {"names": dict(enumerate(addresses))}
        return ssh.Output(0, f"\n{frontend.MARKER}{json.dumps([FACTS, {}, found])}\n".encode(), b"")

    monkeypatch.setattr(site_ssh, "run", run)
    health = rig.fresh(site).health
    monitor.record(health, inspection.Inspection(health).run())


def test_the_table_is_measured_or_unknown_and_flags_a_mismatch(db, client, monkeypatch):
    typed = {"nodes": "n[1-8]", "cpus_per_node": 64, "host_key": KEY, "scheduler": "slurm"}
    alpha, beta = rig.record("alpha", institution="=North", **typed), rig.record("beta", **typed)
    look(monkeypatch, alpha, ["10.1.0.1", "10.1.0.2"])
    for site in (alpha, beta):
        look(monkeypatch, site)
    mismatches = "Its record lists 8 nodes. Its record gives 64 as the CPUs per node."
    page = words(client.get("/status/"))
    assert f"alpha Mismatch {mismatches} =North Private 2 32 beta – Unknown Unknown Unknown" in page
    assert ("Total of 1 measured site 2 32" in page, "64 CPUs" in page) == (True, False)
    assert client.get("/status/resources.csv").content.decode("utf-8-sig").splitlines() == [
        "site,run_by,addresses,nodes,cpus,mismatches",
        f"alpha,'=North,private,2,32,{mismatches}",
        "beta,,unknown,unknown,unknown,",
    ]
    listed = client.get("/api/v1/status").json()["sites"]
    assert [(one["nodes"], one["cpus"], one["addresses"]) for one in listed] == [
        (2, 32, "private"),
        (0, None, "unknown"),
    ]


@pytest.mark.parametrize(
    ("addresses", "kind"),
    [
        (["192.168.0.4 fe80::1", "100.64.0.9"], "private"),
        (["10.0.0.1 133.11.0.1"], "public"),
        (["172.16.0.1", "2001:200::1"], "mixed"),
        (["nonsense", ""], "unknown"),
    ],
)
def test_addresses_decide_whether_nodes_are_private(db, monkeypatch, addresses, kind):
    site = rig.record(host_key=KEY, scheduler="slurm", private_nodes=True)
    look(monkeypatch, site, addresses)
    found = resources.contribution(rig.fresh(site))
    assert (found.addresses, bool(found.mismatches)) == (kind, kind == "public")


def test_a_node_that_is_the_front_end_has_the_address_that_ssh_arrived_at(monkeypatch):
    monkeypatch.setenv("SSH_CONNECTION", "192.0.2.1 50000 192.0.2.7 22")
    found = frontend.addresses([], ["printf", "n1 127.0.1.1 6818 idle\nn2 10.0.0.2 6818 idle\n"])
    assert found["names"] == {"127.0.1.1": "192.0.2.7", "10.0.0.2": "10.0.0.2"}
    assert found["daemons"]["n2"] == {"host": "10.0.0.2", "port": 6818}


@pytest.mark.slow
def test_a_real_clusters_private_nodes_are_found(transactional_db, tmp_path):
    with rig.running_lab(tmp_path, SiteSpec("alpha", scheduler="slurm", node_count=2)) as lab:
        site = rig.enrol(lab, "alpha", is_lab=False)
        found = resources.contribution(rig.check(site).site)
        assert (found.nodes, found.addresses, found.mismatches) == (2, "private", [])
        assert found.cpus == 2 * site.cpus_per_node
        Site.objects.update(scheduler="fork")
        found = resources.contribution(rig.check(site).site)
        assert (found.nodes, found.addresses, found.mismatches) == (
            1,
            "private",
            ["Its record lists 2 nodes."],
        )
