"""Slurm sites: back-end nodes, broken daemons and accounting."""

import pytest

from testbed.lab import Lab, SiteSpec
from tests.support import manual
from tests.support.sites.lab import answers, require_sites, sh
from tests.support.waiting import until

pytestmark = pytest.mark.slow


@pytest.fixture(scope="module")
def lab(tmp_path_factory):
    spec = SiteSpec("alpha", scheduler="slurm", node_count=2, work_tmpfs_mb=16)
    require_sites(spec)
    lab = Lab(tmp_path_factory.mktemp("slurm") / "my lab")
    lab.up([spec])
    yield lab
    lab.destroy()


def states(lab):
    return sh(lab, "alpha", "sinfo -h -N -o %t").split()


def test_an_exclusive_job_runs_in_a_sandbox_on_a_back_end(lab, ssh_client):
    [site] = lab.sites()
    assert site.nodes == ["alpha-n1", "alpha-n2"]
    lab.authorize_judge("alpha", ssh_client.public_key)
    job = "bwrap --unshare-all --ro-bind / / --proc /proc uname -n"
    script = f"cd {site.work_dir}; sbatch -Q -W --exclusive -w alpha-n2 -o out --wrap '{job}'; cat out"
    assert ssh_client.ssh(site, "judge", script).stdout == "alpha-n2\n"
    assert sorted(sh(lab, "alpha", "srun -N2 uname -n", user="judge").split()) == site.nodes


def test_a_new_account_reaches_a_node_through_the_front_end(lab, ssh_client):
    sh(lab, "alpha", "useradd -m ada; echo shared >~ada/file")
    lab.put("alpha", "/etc/ssh/keys/ada", ssh_client.public_key.encode())
    result = ssh_client.ssh(
        lab.sites()[0], "ada", "uname -n; cat file; echo $SSH_CONNECTION", node="alpha-n1"
    )
    node, text, source, _, address, _ = result.stdout.split()
    assert (node, text, source, address) == ("alpha-n1", "shared", "10.77.0.1", "10.77.0.11")
    assert sh(lab, "alpha", "ssh -o BatchMode=yes alpha-n2 uname -n", user="judge") == "alpha-n2"
    assert sh(lab, "alpha", "ip route").startswith("10.77.0.0/24")
    assert "default" not in sh(lab, "alpha", "ip route")


def test_a_node_can_miss_new_accounts(lab):
    sh(lab, "alpha", "lab-service accounts stop", node="alpha-n2")
    sh(lab, "alpha", "useradd grace")
    assert [lab.run("alpha", ["id", "grace"], node=f"alpha-n{n}").returncode for n in (1, 2)] == [0, 1]
    sh(lab, "alpha", "lab-service accounts start")
    assert lab.run("alpha", ["id", "grace"], node="alpha-n2").returncode == 0


def test_slurm_notices_a_dead_node_and_its_return(lab):
    sh(lab, "alpha", "lab-service slurmd stop", node="alpha-n1")
    until(lambda: states(lab)[0].endswith("*"), seconds=180)
    sh(lab, "alpha", "lab-service slurmd start")
    until(lambda: states(lab) == ["idle", "idle"])


def test_a_dead_controller_fails_commands_until_it_returns(lab):
    sh(lab, "alpha", "lab-service slurmctld stop")
    assert b"DOWN" in lab.run("alpha", ["scontrol", "ping"]).stdout
    sh(lab, "alpha", "lab-service slurmctld start")
    assert sh(lab, "alpha", "srun echo back", user="judge") == "back"


def test_the_site_comes_back_with_its_work_disk(lab):
    port = lab.sites()[0].port
    sh(lab, "alpha", "echo kept >/work/judge/file; lab-service sshd stop")
    assert not answers(port)
    lab.stop("alpha")
    lab.start("alpha")
    assert answers(port)
    assert sh(lab, "alpha", "cat /work/judge/file", node="alpha-n1") == "kept"
    assert sh(lab, "alpha", "srun echo back", user="judge") == "back"


def test_accounting_refuses_a_user_until_they_have_an_association(new_lab):
    spec = SiteSpec("alpha", scheduler="slurm", accounting=True)
    require_sites(spec)
    new_lab.up([spec])
    assert sh(new_lab, "alpha", "srun printenv SLURM_JOB_ACCOUNT", user="judge") == "contest"
    sh(new_lab, "alpha", "useradd -m ada")
    assert b"Invalid account" in new_lab.run("alpha", ["sbatch", "--wrap", "id"], user="ada").stderr
    sh(new_lab, "alpha", manual.command("lab.md", "sacctmgr -i add").given({"NAME": "ada"}))
    until(lambda: new_lab.run("alpha", ["sbatch", "--wrap", "id"], user="ada").returncode == 0)
    until(lambda: "COMPLETED" in sh(new_lab, "alpha", "sacct -n -X -o state", user="ada"))
