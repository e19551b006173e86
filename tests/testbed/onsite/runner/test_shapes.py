"""Several processes on one node."""

import pytest

from tests.support.sites import shaped_problem
from tests.support.sites.runner import verdicts, without_namespaces
from tests.support.sites.shaped_problem import script

pytestmark = pytest.mark.slow


def run(node, entries, prefix=(), **job):
    return node.run(node.stage(shaped_problem.job(entries, **job)), prefix)


def test_copies_run_together_and_are_judged_as_one(node):
    meet = "open(f'/tmp/{rank}', 'w')\nwhile not all(os.path.exists(f'/tmp/{n}') for n in range(3)): pass\n"
    entries = {
        "last_first": script(meet + "time.sleep(0.2 * (2 - rank)); print(rank)"),
        "one_fails": script("print(rank); sys.exit(rank == 1)"),
        "chatty_together": script("print(' ' * 400, rank)"),
        "large_together": script("kept = b'x' * (120 << 20); time.sleep(100)"),
    }
    result = run(node, entries, type="multiple", count=3)
    assert list(verdicts(result).values()) == ["accepted", "crashed", "output_limit", "memory_limit"]
    assert result["entries"]["last_first"]["rounds"][0]["seconds"] > 0.4


def test_java_takes_only_java(node):
    body = 'System.out.println(System.getenv("GRIDCHALLENGE_RANK"));'
    source = f"class A {{ public static void main(String[] all) {{ {body} }} }}"
    result = run(node, {"java": {"A.java": source.encode()}, "python": script("")}, type="java", count=2)
    assert verdicts(result) == {"java": "accepted", "python": "build_failed"}
    assert "takes .java files" in result["entries"]["python"]["detail"]


def test_mpi_on_one_node_keeps_the_whole_sandbox_and_a_spawned_command_stays_in_it(node):
    seen_inside = (
        f"    while not os.path.exists('{shaped_problem.MARK}'): time.sleep(0.01)\n    print(0, 1, 2)"
    )
    entries = {
        "c": {"a.c": shaped_problem.GATHER.encode()},
        "make": {"solve.c": shaped_problem.GATHER.encode(), "Makefile": b"solve: solve.c\n"},
        "spawns": {"a.py": (shaped_problem.SPAWN + seen_inside).encode()},
    }
    result = run(node, entries, type="mpi", count=3)
    assert verdicts(result) == dict.fromkeys(entries, "accepted"), result
    assert result["isolation"] == "sandbox"
    assert result["entries"]["c"]["build"]["command"].startswith("mpicc ")
    assert node.call("test", "-e", shaped_problem.MARK).returncode == 1


def test_mpi_on_one_node_needs_no_network_namespace(node):
    entries = {"c": {"a.c": shaped_problem.GATHER.encode()}}
    result = run(node, entries, without_namespaces("net"), type="mpi", count=2)
    assert verdicts(result) == {"c": "accepted"}, result
    assert (result["isolation"], result["sandbox_kind"]) == ("sandbox", "bubblewrap+filter")


def test_mpiexec_never_meets_the_end_of_its_input_and_every_rank_does(node):
    """It would die of SIGPIPE, in one of ten runs that end at once on a busy node."""
    launcher = '#!/bin/sh\ntimeout 0.2 cat && exit 9\nexec /usr/bin/mpiexec "$@"\n'
    node.lab.put(node.site.name, "/opt/watched/mpiexec", launcher.encode(), 0o755)
    entry = script("assert sys.stdin.read() == ''\nif not rank: print(0, 1)")
    prefix = ["env", "PATH=/opt/watched:/usr/bin"]
    result = run(
        node, {"a": entry}, prefix, type="mpi", count=2, extra_paths=["/opt/watched"], mpi_launcher="hydra"
    )
    assert verdicts(result) == {"a": "accepted"}, result


@pytest.mark.parametrize(
    ("launcher", "message"),
    [
        # As a launcher from another MPI does: each process finds itself alone in its world.
        ('shift 6; "$@"; "$@"', "did not run as 2 processes together"),
        ("echo unknown option -launcher >&2; exit 1", "unknown option"),
    ],
)
def test_mpi_never_runs_quietly_as_single_processes(node, launcher, message):
    node.lab.put(node.site.name, "/opt/other/mpiexec", f"#!/bin/sh\n{launcher}\n".encode(), 0o755)
    prefix = ["env", "PATH=/opt/other:/usr/bin"]
    result = run(
        node, {"a": script("")}, prefix, type="mpi", count=2, extra_paths=["/opt/other"], mpi_launcher="hydra"
    )
    assert (result["entries"], result["fault"]["kind"]) == ({}, "site")
    assert message in result["fault"]["message"]


@pytest.mark.parametrize("network", [False, True])
def test_the_fabric_comes_with_the_network_and_only_with_it(node, network):
    """A file stands in for the device."""
    device = "/dev/infiniband/uverbs0"
    node.shell(f"install -D -m 666 /dev/null {device}; mkdir -p /etc/libibverbs.d", user="root")
    entry = script(
        f"assert os.access('{device}', os.W_OK) == os.path.isdir('/etc/libibverbs.d') == {network}\n"
        "import resource; soft, hard = resource.getrlimit(resource.RLIMIT_MEMLOCK)\n"
        f"assert (soft == hard) == {network}\nprint(0)"
    )
    try:
        result = run(node, {"a": entry}, ["prlimit", "--memlock=4096:"], type="mpi", count=1, network=network)
    finally:
        node.shell("rm -r /dev/infiniband", user="root")
    assert (verdicts(result), result["isolation"]) == ({"a": "accepted"}, "network" if network else "sandbox")


def test_the_test_job_names_a_launcher_that_works(node):
    job = {"type": "single", "count": 1, "kind": "probe", "types": ["mpi"], "mpi_launcher": "openmpi"}
    assert run(node, {}, **job)["probe"]["types"]["mpi"].startswith("Choose the MPI launcher hydra ")
