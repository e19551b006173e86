"""What sites are known to run, from the records that their checks and test jobs leave."""

from datetime import timedelta

import pytest
from django.template.loader import render_to_string
from django.urls import reverse
from django.utils import timezone

from accounts.errors import Refused
from portal.contest.formats.problems import packages
from portal.contest.judging import rejudging
from portal.contest.organising import problems
from testbed.health import job_types, test_jobs
from testbed.jobs import deferrals, scripts, support
from testbed.models import Health, Job
from testbed.schedulers.shapes import TYPES, Shape
from tests.support.sites import rig

ALL_WORK = dict.fromkeys(TYPES, "")
NO_MPI = ALL_WORK | {"mpi": "/opt/secret/mpicc could not be started."}


def site(name, cpus, one=None, across=None, scheduler="slurm"):
    made = rig.assume_healthy(rig.record(name, scheduler=scheduler))
    type(made).objects.filter(pk=made.pk).update(host_key="pinned")
    nodes = [{"name": f"n{at}", "state": "idle", "cpus": count, "note": ""} for at, count in enumerate(cpus)]
    Health.objects.filter(site=made).update(
        nodes=nodes,
        resources={"nodes": len(cpus), "cpus": sum(cpus)},
        types_on_one_node=one or {},
        types_across_nodes=across or {},
    )
    return rig.fresh(made)


@pytest.fixture
def sites(event):
    made = {
        "desk": site("desk", [4, 4], ALL_WORK, scheduler="fork"),
        "plain": site("plain", [8, 8], NO_MPI),
        "split": site("split", [8, 8], ALL_WORK, NO_MPI),
        "new": site("new", [2, 2, 2, 2]),
        "whole": site("whole", [16, 4, 4], ALL_WORK, ALL_WORK),
    }
    event.sites.add(*made.values())
    return made


@pytest.mark.parametrize(
    ("name", "shape", "message"),
    [
        ("desk", Shape("mpi", 2, 2), "it has 1 node for jobs. Sites that can: whole."),
        ("plain", Shape("mpi", 2), "its test job of type mpi failed. Sites that can: desk, split, whole."),
        ("split", Shape("mpi", 2, 2), "its test job of type mpi across nodes failed. Sites that can: whole."),
        ("whole", Shape("multiple", 10, 2), "only 1 of its nodes can give 5 processes a CPU each."),
        ("whole", Shape("java", 17), "17 processes a CPU each. No other site can."),
        ("whole", Shape("mpi", 4, 4), "no test job has shown it yet: new."),
        ("desk", Shape(cpus=12), "with 12 CPUs: none of its nodes can give 12 CPUs. Sites that can: whole."),
        ("whole", Shape("mpi", 2, 2, 8), "with 8 CPUs each: only 1 of its nodes can give 8 CPUs."),
        ("whole", Shape("single", 2), "Use multiple or mpi."),
        ("whole", Shape("condor"), "is not a job type"),
        ("whole", Shape("mpi", 1, 0), "at least one"),
    ],
)
def test_a_refusal_gives_the_reason_and_the_sites_that_can(sites, name, shape, message):
    with pytest.raises(Refused) as refusal:
        support.require(sites[name], shape, among=sites.values())
    assert message in str(refusal.value)
    assert "secret" not in str(refusal.value)


def with_gpus(place, *gpus, state="idle"):
    nodes = [node | {"gpus": count} for node, count in zip(place.health.nodes, gpus, strict=True)]
    Health.objects.filter(site=place).update(nodes=[n | {"state": state} if n["gpus"] else n for n in nodes])
    return rig.fresh(place)


@pytest.mark.parametrize(
    ("name", "shape", "message"),
    [
        ("plain", Shape(gpus=1), "with 1 GPU: it has no GPU for jobs. Sites that can: whole."),
        ("unchecked", Shape(gpus=1), "it has not been checked for GPUs yet."),
        ("whole", Shape(gpus=3), "its nodes have at most 2 GPUs. No other site can."),
        ("whole", Shape("mpi", 2, 2, gpus=2), "only 1 of its nodes can give 2 GPUs."),
        ("whole", Shape(cpus=8, gpus=1), "none of its nodes can give 8 CPUs and 1 GPU."),
    ],
)
def test_gpus_count_only_where_a_check_has_found_them(sites, name, shape, message):
    sites |= {"whole": with_gpus(sites["whole"], 0, 2, 1), "unchecked": site("unchecked", [])}
    assert support.of(sites["whole"]).size == "up to 3 nodes of 16 CPUs, 1 with 2 GPUs"
    with pytest.raises(Refused) as refusal:
        support.require(sites[name], shape, among=sites.values())
    assert message in str(refusal.value)


def test_a_gpu_job_asks_for_a_gpu_nodes_cpus_and_waits_outside_the_queue_for_one(db):
    place = site("beta", [64, 64, 8])
    job = Job(site=with_gpus(place, 0, 0, 1), wall_seconds=60, gpus=1)
    assert (scripts.describe(job).node_cpus, deferrals.why_too_few_nodes(job)) == (8, "")
    job.site = with_gpus(place, 0, 0, 1, state="down")
    assert deferrals.why_too_few_nodes(job) == "It needs 1 node with 1 GPU, and beta has 0 up."


def test_a_problem_is_placed_only_where_its_shape_runs(sites, event, organiser):
    version = problems.upload(event, packages.bundled()["hailstones"], organiser)
    assert version.validations.get().site == sites["whole"]
    with pytest.raises(Refused, match=r"desk can't run 2 MPI processes on 2 nodes.*: whole"):
        problems.validate(version, sites["desk"], organiser)
    with pytest.raises(Refused, match="Sites that can: whole"):
        rejudging.begin(version.problem, organiser, site=sites["plain"])


def test_only_managers_see_why_a_type_failed(sites, client, organiser):
    status = client.get(reverse("status")).text
    assert "Job types: single, multiple, java. Size: up to 2 nodes of 8 CPUs." in status
    assert "secret" not in status
    client.force_login(organiser)
    assert NO_MPI["mpi"] in client.get(sites["plain"].get_absolute_url()).text


def step(place, **ending):
    """Check the site, and end the test job that this starts, if any."""
    test_jobs.start_if_due(rig.fresh(place))
    job = place.jobs.filter(state=Job.State.QUEUED).first()
    if job and ending:
        place.jobs.filter(pk=job.pk).update(**ending, finished_at=timezone.now())
    return job


def test_a_failure_across_nodes_costs_the_site_only_those_shapes(db):
    place = site("beta", [2, 2])
    node = {"node": "n1", "cpu": "", "cpus": 2, "isolation": "sandbox"}
    done = {"state": "done", "result": node | {"status": "done", "probe": {"types": NO_MPI}}}
    test_jobs.request(place)
    assert step(place, **done).spec["types"] == list(TYPES)
    wide = step(place, state="rejected", message="Node count specification invalid")
    assert (wide.node_count, wide.spec["types"]) == (2, ["multiple", "java"])
    assert step(place) is None
    assert test_jobs.check(place).state == "ok"
    able = support.of(rig.fresh(place))
    assert (able.types, able.types_across_nodes) == (["single", "multiple", "java"], [])
    assert "Node count" in able.across_nodes["java"].detail

    test_jobs.request(place)
    assert "types" not in step(place, **done).spec
    waiting = step(place, state="submitted")
    Health.objects.update(one_node_tested_at=timezone.now() - timedelta(hours=1))
    test_jobs.request(place)
    step(place)
    assert place.jobs.get(pk=waiting.pk).cancel_requested

    job_types.forget(place)
    job_types.record(rig.fresh(place))
    assert support.of(rig.fresh(place)).types == ["single"]


def test_mpi_that_works_only_with_the_network_is_allowed_and_the_page_says_so(db):
    place = site("beta", [2, 2])
    node = {"status": "done", "node": "n1", "cpu": "", "cpus": 2, "isolation": "sandbox"}
    found = dict.fromkeys(TYPES, "")
    assert "only for" not in render_to_string("testbed/panels/job_types.html", {"site": place})
    test_jobs.request(place)
    step(place, state="done", result=node | {"probe": {"types": found}})
    step(place, state="done", result=node | {"probe": {"types": found | {"confined_mpi": "It is <old>."}}})
    test_jobs.request(place)
    step(place, state="done", result=node)
    assert step(place) is None
    assert support.can_run(rig.fresh(place), Shape("mpi", 2, 2))
    page = render_to_string("testbed/panels/job_types.html", {"site": rig.fresh(place)})
    assert "MPI across nodes works here only for" in page
    assert "It is &lt;old&gt;." in page
