"""A real gatekeeper and a real Slurm site, with the files that participants download."""

import subprocess

import pytest

from accounts.models import Event
from accounts.people import registrations
from testbed.lab import SiteSpec
from testbed.models import Site
from testbed.provisioning import suspensions
from testbed.sites import preflight
from tests.support.sites.provisioned import POLICY, running_lab, text_of

pytestmark = pytest.mark.slow

ADA = "gc-adalovelace"


@pytest.fixture(scope="module")
def lab(tmp_path_factory):
    specs = SiteSpec("alpha", gatekeeper=True), SiteSpec("beta", scheduler="slurm", node_count=2)
    with running_lab(tmp_path_factory, *specs) as running:
        yield running


def download(client, name):
    response = client.get(f"/me/downloads/{name}")
    assert response.status_code == 200
    return response.content


def test_globus_works_only_between_approval_and_suspension(bed, client, organiser):
    site, credential = bed.enrol(), bed.lab.authority().issue("Ada Løvelace/HPC")
    ada = bed.join("Ada Lovelace", subject=credential.subject, approved=False)

    def with_proxy(*argv):
        return bed.lab.run_with_proxy("alpha", credential, argv)

    def tries():
        job = with_proxy("globus-job-run", site.gatekeeper, "/usr/bin/id", "-un")
        return with_proxy("globusrun", "-a", "-r", site.gatekeeper).returncode, job.returncode, job.stdout

    bed.settle()
    assert tries()[:2] == (1, 7)
    registrations.approve(ada.registrations.get(), organiser)
    bed.settle()
    assert tries() == (0, 0, f"{ADA}\n".encode())

    client.force_login(ada)
    bed.lab.put("alpha", "/tmp/test-sites.sh", download(client, "test-sites.sh"))
    done = with_proxy("sh", "/tmp/test-sites.sh", "globus")
    assert (done.returncode, done.stdout.count(b"ok      alpha: Globus")) == (0, 2), done.stdout
    assert f"<SERVER>\n  hostname {site.gatekeeper}\n  port 2119\n".encode() in download(
        client, "ninf-client.conf"
    )

    registrations.suspend(ada.registrations.get(), organiser, "It is over.")
    bed.settle()
    assert tries()[:2] == (1, 7)
    done = with_proxy("sh", "/tmp/test-sites.sh", "globus")
    assert (done.returncode, b"FAILED  alpha: Globus authentication" in done.stdout) == (1, True)


def test_the_test_script_checks_ssh_from_this_machine(bed, client, organiser):
    Event.objects.update(uses_certificates=False)
    site, ada = bed.enrol(), bed.join("Ada Lovelace")
    bed.settle()
    client.force_login(ada)
    script = download(client, "test-sites.sh")
    assert b"globus" not in script.lower().replace(b'"$only" != globus', b"")
    argv = ["sh", "-s", "--", "-i", str(bed.key_file(ada))]
    done = subprocess.run(argv, input=script, capture_output=True, timeout=240)
    assert (done.returncode, done.stdout) == (0, b"ok      alpha: log in\nok      alpha: compile and run\n")
    suspensions.suspend(site, ada, organiser, "It is over.")
    bed.settle()
    done = subprocess.run(argv, input=script, capture_output=True, timeout=240)
    assert (done.returncode, b"Permission denied" in done.stdout) == (1, True)


def test_a_slurm_site_from_preflight_to_an_unverified_suspension(bed, client, organiser):
    site, ada = bed.enrol("beta"), bed.join("Ada Lovelace")
    preflight.request(site)
    bed.worker.run_until(lambda: bed.site("beta").provisioning.probe.is_finished)
    results = preflight.results(bed.site("beta").provisioning)
    assert {result.state for result in results} == {"ok"}, results
    assert bed.site("beta").provisioning.probe.result["node"] in site.node_names

    # MPICH reads the machinefile. The judge runs it, since it may ssh to the nodes.
    Site.objects.update(cpus_per_node=2)
    client.force_login(ada)
    bed.lab.put("beta", "/tmp/machinefile", download(client, "machinefile-beta"))
    hosts = bed.sh("beta", "mpiexec -launcher ssh -f /tmp/machinefile -n 3 hostname", user="judge")
    assert sorted(hosts.split()) == ["beta-n1", "beta-n1", "beta-n2"]

    bed.sh("beta", "lab-service accounts stop")
    bob = bed.join("Bob Builder")
    bed.settle()
    assert bed.login(bob, "beta").unverified == ["The account is missing on beta-n1, beta-n2."]
    preflight.request(site)
    bed.worker.run_until(lambda: bed.site("beta").provisioning.probe.is_finished)
    [refusal] = (result for result in preflight.results(bed.site("beta").provisioning) if result.request)
    assert (refusal.title, "set the push hook" in refusal.request) == ("Accounts on nodes", True)
    bed.sh("beta", "lab-service accounts start")

    bed.sh("beta", "sbatch --wrap 'sleep 600'", user=ADA)
    assert bed.sh("beta", f"squeue -h -u {ADA}")
    bed.sh("beta", f"sed -i 's/^on_node/# on_node/' {POLICY}")
    suspensions.suspend(site, ada, organiser, "It is over.")
    bed.settle()
    assert bed.sh("beta", f"squeue -h -t PD,R -u {ADA}") == ""
    assert bed.login(ada, "beta").label == "Closed, unverified"
    client.force_login(organiser)
    assert "could not be checked on beta-n1, beta-n2" in text_of(client.get("/sites/beta/"))
