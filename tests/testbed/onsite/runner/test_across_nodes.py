"""One runner on each of two Slurm nodes."""

import hashlib
import io
import os
import shlex
import subprocess

import pytest
from django.urls import reverse

from portal.contest.formats.problems import packages
from portal.contest.judging import submissions
from portal.contest.organising import problems
from testbed.jobs import support
from testbed.lab import SiteSpec
from tests.support import factories
from tests.support.sites import rig, shaped_problem, summing
from tests.support.sites.runner import Node, job_files, verdicts
from tests.support.sites.shaped_problem import script

pytestmark = pytest.mark.slow
NODES = ("beta-n1", "beta-n2")
# Outside CI: the folders of MPIs that Debian lacks, such as Open MPI 5 and Intel's, separated by colons.
OTHER_MPIS = [prefix for prefix in os.environ.get("GRIDCHALLENGE_MPI_PREFIXES", "").split(":") if prefix]


@pytest.fixture(scope="module")
def node(runner_lab):
    (site,) = runner_lab.up([SiteSpec("beta", scheduler="slurm", node_count=2)])
    return Node(runner_lab, site)


def run(node, entries, **job):
    return run_files(node, shaped_problem.job(entries, nodes=2, machine_lock=node.site.machine_lock, **job))


def run_files(node, files, prefix=()):
    folder = node.stage(files)
    runner = shlex.join([*prefix, *node.runner, "run", folder])
    place = "GRIDCHALLENGE_NODE_INDEX=$SLURM_PROCID GRIDCHALLENGE_NODE_COUNT=2"
    copy = f"{place} GRIDCHALLENGE_PORTS=20000-20099 exec {runner}"
    node.call("srun", "--nodes=2", "--ntasks=2", "--mpi=none", "--exclusive", "sh", "-c", copy)
    _, port, _ = node.read(folder, "leader.json")
    assert 20000 <= port <= 20099
    return node.read(folder)


def seconds(result, label):
    return result["entries"][label]["rounds"][0]["seconds"]


def test_one_clock_times_every_node_and_a_failure_on_one_stops_all(node):
    entries = {
        "leaves_a_child": script("print(rank, flush=True)\nif rank == 2 and not os.fork(): time.sleep(0.7)"),
        "large_elsewhere": script("kept = b'x' * ((300 << 20) * (rank == 2)); time.sleep(100)"),
        "fails_elsewhere": script("sys.exit(7) if rank == 2 else time.sleep(100)"),
        "chatty_together": script("print(' ' * 400, rank)"),
    }
    result = run(node, entries, type="multiple", count=3)
    assert list(verdicts(result).values()) == ["accepted", "memory_limit", "crashed", "output_limit"]
    assert seconds(result, "leaves_a_child") > 0.7
    assert "status 7" in result["entries"]["fails_elsewhere"]["detail"]
    assert (result["node"], result["isolation"]) == (", ".join(NODES), "sandbox")


def test_cases_take_some_of_the_nodes_and_all_see_a_data_set(node):
    digest = hashlib.sha256(b"7 8\n").hexdigest()
    path = node.shell("path=$(mktemp -p $HOME); echo 7 8 >$path; echo $path").strip()
    cases = [
        {"name": "one", "data": "fixed", "cpus": 1},
        {"name": "two", "data": "fixed", "cpus": 1, "count": 2, "nodes": 2},
    ]
    data = [{"name": "fixed", "sha256": digest, "size_mb": 1, "path": path}]
    last_prints = summing.program(
        "if (count != 2 || CPU_COUNT(&cpus) != 1) return 1;"
        'if (atoi(getenv("GRIDCHALLENGE_RANK")) + 1 < atoi(getenv("GRIDCHALLENGE_SIZE"))) return 0;'
    )
    package = summing.package(case=cases, data=data, shape={"type": "multiple"})
    result = run_files(node, job_files({"a": {"a.c": last_prints}}, **package))
    rounds = [(one["case"], one["verdict"], one["page_cache"]) for one in result["entries"]["a"]["rounds"]]
    assert rounds == [("one", "accepted", "warm"), ("two", "accepted", "warm")]


def test_mpi_spans_the_nodes_and_a_spawn_request_starts_nothing(node):
    private = f"assert not os.path.exists('{node.site.work_dir}')\n"
    entries = {
        "c": {"a.c": shaped_problem.GATHER.encode()},
        "spawns": {"a.py": f"{shaped_problem.SPAWN}    {private}    time.sleep(1); os._exit(9)".encode()},
        "large_elsewhere": script("kept = b'x' * ((300 << 20) * (rank == 3)); time.sleep(100)"),
    }
    result = run(node, entries, type="mpi", count=4, rounds=3, limits={"seconds": 8})
    assert result["isolation"] == "sandbox"
    assert verdicts(result)["c"] == "accepted"
    assert verdicts(result)["large_elsewhere"] == "memory_limit"
    # The launcher took the request, and waited in vain for somebody to start the command.
    assert verdicts(result)["spawns"] == "time_limit", result["entries"]["spawns"]["detail"]
    for name in ("beta", *NODES):
        assert node.call("test", "-e", shaped_problem.MARK, node=name).returncode == 1
        assert not {"python3", "hydra_pmi_proxy", "mpiexec", "bwrap"} & set(node.programs(name))


if OTHER_MPIS:

    @pytest.mark.parametrize("prefix", OTHER_MPIS)
    def test_another_mpi_runs_on_one_node_and_on_two(node, prefix):
        archive = subprocess.run(["tar", "-cP", prefix], capture_output=True, check=True).stdout
        for name in NODES:
            node.shell("tar -xP", input=archive, user="root", node=name)
        module = [f"PATH={prefix}/bin:/usr/bin", f"LD_LIBRARY_PATH={prefix}/lib", "OMPI_CC=gcc"]
        module += [f"I_MPI_ROOT={prefix}", f"FI_PROVIDER_PATH={prefix}/lib"]
        sources = {"gathers": shaped_problem.GATHER, "aborts": shaped_problem.ABORTS}
        entries = {label: {"a.c": source.encode()} for label, source in sources.items()}
        for nodes in (1, 2):
            shape = {"type": "mpi", "count": 3, "nodes": nodes}
            result = run_files(
                node, shaped_problem.job(entries, extra_paths=[prefix], **shape), ["env", *module]
            )
            assert verdicts(result) == {"gathers": "accepted", "aborts": "crashed"}, result


@pytest.mark.parametrize(("network", "verdict"), [(False, "accepted"), (True, "crashed")])
def test_a_rank_reaches_the_front_end_only_if_the_problem_allows_the_network(node, network, verdict):
    address = node.shell("getent ahostsv4 beta", node=NODES[0]).split()[0]
    port = node.shell("scontrol show config | grep SlurmctldPort").split()[-1]
    reaches = f"not socket.socket().connect_ex(('{address}', {port}))"
    entry = script(f"import socket\nsys.exit(3) if {reaches} else rank or print(0, 1)")
    result = run(node, {"a": entry}, type="mpi", count=2, network=network)
    assert (verdicts(result), result["isolation"]) == ({"a": verdict}, "network" if network else "sandbox")


def test_a_node_that_goes_is_the_sites_fault(node):
    kill_runner = "os.kill(int(open(f'/proc/{os.getppid()}/stat').read().split()[3]), 15)"
    entry = script(f"if rank: {kill_runner}\ntime.sleep(100)")
    result = run(node, {"a": entry}, type="multiple", count=2, sandbox=False)
    assert (result["entries"], result["fault"]["kind"]) == ({}, "site")
    assert "beta-n2" in result["fault"]["message"]


def test_the_site_is_tested_and_the_bundled_mpi_sample_is_ranked_on_it(node, worker, client):
    event, organiser = factories.event(), factories.person("Olga Example", organiser=True)
    site = rig.enrol(node.lab, "beta", event)
    for _ in ("one node", "two nodes"):
        rig.check(rig.fresh(site))
        rig.finished(site.jobs.filter(is_test=True).last())
    assert rig.check(rig.fresh(site)).takes_runs
    able = support.of(rig.fresh(site))
    assert able.types == ["single", "multiple", "mpi", "java"], able
    assert (able.types_across_nodes, able.nodes) == (["multiple", "mpi", "java"], 2), able
    assert [job.node_count for job in site.jobs.all()] == [1, 2]

    package = packages.bundled()["hailstones"]
    problem = problems.add(event, package, organiser)
    sample = io.BytesIO(package.samples()["ranks.c"])
    entry = submissions.receive(factories.participant(event), problem, "ranks.c", sample).submission
    worker.run_until(lambda: entry.refresh_from_db() or entry.verdict or entry.judging.fault)
    assert entry.verdict == "accepted", (entry.judging.fault, entry.report)
    assert (entry.report["node"], len(entry.times), entry.is_isolated) == (", ".join(NODES), 5, True)
    client.force_login(organiser)
    board = client.get(reverse("leaderboard", args=[event.slug, problem.name])).text
    assert "Weaker isolation" not in board
