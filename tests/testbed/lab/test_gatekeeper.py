"""A real Globus gatekeeper, and certificates from the lab's authority."""

import pytest
from cryptography import x509

from testbed.lab import Lab, SiteSpec
from tests.support import manual
from tests.support.sites.lab import answers, require_sites, sh

pytestmark = pytest.mark.slow

GRID_MAPFILE = "/etc/grid-security/grid-mapfile"


@pytest.fixture(scope="module")
def lab(tmp_path_factory):
    spec = SiteSpec("alpha", gatekeeper=True)
    require_sites(spec)
    lab = Lab(tmp_path_factory.mktemp("globus") / "my lab")
    lab.up([spec])
    sh(lab, "alpha", "useradd -m ada")
    yield lab
    lab.destroy()


def mapped(lab, name, **options):
    credential = lab.authority().issue(name, **options)
    lab.put("alpha", GRID_MAPFILE, f'"{credential.subject}" ada\n'.encode())
    return credential


def authenticates(lab, credential):
    argv = ["globusrun", "-a", "-r", lab.sites()[0].gatekeeper]
    return lab.run_with_proxy("alpha", credential, argv).returncode == 0


def test_jobs_run_only_while_the_subject_is_mapped(lab):
    credential = mapped(lab, "Ada Løvelace")
    assert credential.subject == r"/O=Grid Challenge Lab/CN=Ada L\xC3\xB8velace"
    job = ["globus-job-run", lab.sites()[0].gatekeeper, "/usr/bin/id", "-un"]
    assert authenticates(lab, credential)
    assert lab.run_with_proxy("alpha", credential, job).stdout == b"ada\n"
    lab.put("alpha", GRID_MAPFILE, b"")
    assert not authenticates(lab, credential)
    assert lab.run_with_proxy("alpha", credential, job).returncode == 7


def test_expired_and_foreign_certificates_fail(lab, new_lab):
    assert not authenticates(lab, mapped(lab, "Ada", days=-1))
    assert authenticates(lab, mapped(lab, "Ada"))
    assert not authenticates(lab, new_lab.authority().issue("Ada"))


def test_the_gatekeeper_stops_and_starts(lab):
    credential = mapped(lab, "Ada")
    sh(lab, "alpha", "lab-service gatekeeper stop")
    assert not authenticates(lab, credential)
    assert answers(lab.sites()[0].port)
    sh(lab, "alpha", "lab-service gatekeeper start")
    assert authenticates(lab, credential)


def test_the_authority_outlasts_a_restart(lab):
    credential = mapped(lab, "Ada")
    lab.down()
    lab.up(lab.specs())
    assert authenticates(lab, credential)
    authority = x509.load_pem_x509_certificate(Lab(lab.folder).authority().certificate_pem)
    x509.load_pem_x509_certificate(credential.certificate_pem).verify_directly_issued_by(authority)


def test_the_manuals_example(new_lab):
    require_sites(SiteSpec("alpha", gatekeeper=True))
    example = manual.listing("lab.md", "python").replace("demo-data/lab", str(new_lab.folder))
    names = {}
    exec(example, names)
    assert names["job"].stdout == b"ada\n"
