"""A site that is added with the visible fields alone gets the batch system and toolchain that it has."""

import pytest

from testbed import tasks
from testbed.health.discovery import proposal
from testbed.jobs import deferrals
from testbed.lab import SiteSpec
from testbed.models import Discovery, Site
from testbed.models.sites import LAB_QUERIES_PER_MINUTE
from testbed.sites import editing
from tests.support.sites import rig
from tests.support.sites.lab import require_sites
from tests.support.sites.provisioned import text_of
from tests.support.waiting import until

pytestmark = pytest.mark.slow
APPS = "/work/apps"
COMPILER = b'#!/bin/sh\n[ "$1" = --version ] && exec echo "gcc (Module) 99.1.0"\nexec /usr/bin/gcc "$@"\n'


@pytest.fixture(scope="module")
def lab(tmp_path_factory):
    specs = SiteSpec("desk"), SiteSpec("cluster", "slurm")
    require_sites(*specs)
    with rig.running_lab(tmp_path_factory.mktemp("finding"), *specs) as running:
        yield running


@pytest.fixture
def add(lab, client, organiser, worker, settings, tmp_path):
    settings.DATA_DIR = tmp_path
    client.force_login(organiser)

    def add(name, **fields):
        there = next(site for site in lab.sites() if site.name == name)
        form = client.get("/add-site/?judge-only").context["form"]
        shown = {field.name: field.value() for field in form if field.value() not in (None, False)}
        typed = {"name": name, "host": there.host, "port": there.port, "judge_user": there.judge_user}
        client.post("/add-site/?judge-only", shown | typed | fields)
        Site.objects.update(is_lab=True, queries_per_minute=LAB_QUERIES_PER_MINUTE)
        site = Site.objects.get(name=name)
        lab.authorize_judge(name, site.portal_key("judge"))
        editing.pin_host_key(site, there.host_key, organiser)
        return rig.fresh(site)

    return add


def looked_at(site):
    """Let the portal in, discover, and check again."""
    editing.test_connection(site)
    rig.check(site)
    tasks.discover(rig.fresh(site).discovery.pk)
    return rig.check(site)


def test_a_slurm_cluster_runs_nothing_until_slurm_answers_and_then_uses_it(lab, add, client):
    site = add("cluster")
    job = site.provisioning.probe
    with rig.stopped(lab, "cluster", "slurmctld"):
        assert "slurm.conf exists" in looked_at(site).problems[0]["seen"]
    rig.advance(site)
    job.refresh_from_db()
    assert (rig.fresh(site).scheduler, job.state, bool(deferrals.why_waiting(job))) == ("", "queued", True)
    assert "Please check that the batch system" in text_of(client.get("/sites/cluster/discovery/"))

    assert "Slurm answers." in [check["seen"] for check in looked_at(site).checks]
    assert "In the batch system, Slurm" in text_of(client.get("/sites/cluster/connect/"))
    until(lambda: rig.check(site).takes_test_jobs, 240, "the node to come back")
    (node,) = next(each.nodes for each in lab.sites() if each.name == "cluster")
    assert rig.finished(rig.fresh(site).provisioning.probe).result["node"] == node
    assert rig.fresh(site).health.takes_runs  # It works with the defaults, so there is nothing to confirm.


def test_a_chosen_fork_stays(add):
    site = add("cluster", scheduler="fork")
    rig.check(site)
    assert (rig.fresh(site).scheduler, Discovery.objects.exists()) == ("fork", False)


def test_a_lone_machine_runs_jobs_itself_and_says_so_unless_a_login_has_sbatch(lab, add, client):
    site = add("desk")
    lab.put("desk", "/opt/slurm/sbatch", b"#!/bin/sh\n", 0o755)
    rig.root(lab, "desk", "echo 'PATH=/opt/slurm:$PATH' > ~judge/.bash_profile")
    assert "/opt/slurm/sbatch is installed" in looked_at(site).problems[0]["seen"]
    rig.root(lab, "desk", "rm ~judge/.bash_profile")
    looked_at(site)
    assert rig.fresh(site).scheduler == "fork"
    assert "On the front end itself" in text_of(client.get("/sites/desk/connect/"))


def test_modules_are_proposed_and_a_new_preamble_brings_an_offer(lab, add, client, worker):
    for name, variable in (("gcc", "GCC_HOME"), ("mkl", "MKLROOT")):
        lines = f"prepend-path PATH {APPS}/{name}/bin\nsetenv {variable} {APPS}/{name}\nsetenv {name}_TOKEN x"
        lab.put("desk", f"{APPS}/modules/{name}/99", f"#%Module\n{lines}\n".encode(), 0o644)
    lab.put("desk", f"{APPS}/gcc/bin/gcc", COMPILER, 0o755)
    lab.put("desk", f"{APPS}/gcc/bin/javac", b"#!/bin/false\n", 0o755)  # It spares the job a slow start.
    lab.put("desk", f"{APPS}/mkl/include/mkl.h", b"", 0o644)
    profile = f". /usr/share/modules/init/bash; module use {APPS}/modules"
    rig.root(lab, "desk", f"echo '{profile}' > ~judge/.bash_profile")
    site = add("desk")

    def page_once(state):
        worker.run_until(lambda: proposal.of(rig.fresh(site)).state == state)
        return client.get("/sites/desk/discovery/")

    def confirm(page):
        client.post("/sites/desk/discovery/confirm/", {"digest": page.context["proposal"].digest})
        return rig.fresh(site)

    try:
        page = page_once("proposed")
        assert "C: gcc 99.1.0" in text_of(page), page.context["proposal"].results
        assert not rig.fresh(site).health.takes_runs
        site = confirm(page)
        assert (site.preamble, site.extra_paths, site.variables) == (
            "module load gcc/99",
            f"{APPS}/gcc",
            "GCC_HOME",
        )
        assert site.health.takes_runs

        site.preamble += "\nmodule load mkl"
        editing.save(site, None)
        page = page_once("proposed")
        assert page.context["proposal"].additions == {
            "extra_paths": [f"{APPS}/mkl"],
            "variables": ["MKLROOT"],
        }
        assert rig.fresh(site).variables == "GCC_HOME"
        assert "needs folders or variables" in text_of(client.get("/sites/desk/"))
        assert confirm(page).variable_list == ["GCC_HOME", "MKLROOT"]
    finally:
        rig.root(lab, "desk", "rm ~judge/.bash_profile")
