"""A real setuid Apptainer on a site without user namespaces. These run only where one is supplied."""

import json

import pytest

from tests.support.sites import apptainer, shaped_problem
from tests.support.sites.peers import EXCHANGING, practice
from tests.support.sites.runner import verdicts

pytestmark = pytest.mark.slow
__test__ = bool(apptainer.PREFIX)
SETTINGS = "/etc/apptainer/apptainer.conf"


@pytest.fixture
def site(node):
    apptainer.install(node)
    return node


def check(site):
    done = site.call(*apptainer.as_judge(site, "user"), *site.runner, "sandbox-check", user="root")
    return json.loads(done.stdout)


def test_mpi_runs_on_one_node(site):
    files = shaped_problem.job({"c": {"a.c": shaped_problem.GATHER.encode()}}, type="mpi", count=2)
    result = site.run(site.stage(files), apptainer.as_judge(site, "user,net"), "root")
    assert (verdicts(result), result["sandbox_kind"]) == ({"c": "accepted"}, "apptainer+filter"), result


def test_the_sites_own_binds_are_left_out(site):
    site.shell(
        f"echo 'bind path = /work' >> {SETTINGS}; sed -i '/^mount hostfs/s/no/yes/' {SETTINGS}", user="root"
    )
    assert check(site)["sandbox_kind"] == "apptainer"


@pytest.mark.parametrize(
    ("setting", "said"),
    [("allow pid ns = no", "it shares pid:"), ("memory fs type = ramfs", "no tmpfs of its own")],
)
def test_a_container_that_promises_less_is_refused(site, setting, said):
    site.shell(f"sed -i 's/^{setting.partition('=')[0]}=.*/{setting}/' {SETTINGS}", user="root")
    report = check(site)
    assert (report["ok"], report["code"]) == (False, "sandbox")
    assert "user.max_user_namespaces" in report["message"]
    assert said in report["message"]


def test_a_run_across_sites_reaches_its_peers_and_not_the_sites_sshd(site):
    source = (
        f"{EXCHANGING}print('refused', bool(socket.socket().connect_ex(('127.0.0.1', {site.site.port}))))"
    )
    plan = {"leads": False, "nodes": 1, "minimum": None, "wait_seconds": 300, "secret": "s", "loopback": True}
    folders = []
    for number, kinds in enumerate(("user", "user,net")):
        job = {"version": 1, "spanning": plan | {"site": f"site{number}"}, **practice()}
        folders.append(
            site.stage({"job.json": json.dumps(job).encode(), "entries/program/main.py": source.encode()})
        )
        command = [*apptainer.as_judge(site, kinds), *site.runner, "run", folders[-1]]
        site.shell('setsid "$@" >/dev/null 2>&1 &', *command, user="root")
        site.wait(f"test -s {folders[-1]}/ready.json -o -e {folders[-1]}/result.json")
    members = [member for folder in folders for member in site.read(folder, "ready.json")]
    for folder in folders:
        site.unpack(folder, {"go.json": json.dumps({"members": members}).encode()})
    for folder, kind, heard in zip(folders, ("apptainer", "apptainer+filter"), "10", strict=True):
        result = site.result(folder)
        assert (result["fault"], result["sandbox_kind"], result["isolation"]) == (None, kind, "sandbox")
        assert site.shell(f"cat {folder}/output.log").startswith(f"heard {heard}\nrefused True\n")
