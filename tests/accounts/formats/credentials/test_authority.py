"""The event CA and ~/.globus, against the real Globus and OpenSSL commands."""

import io
import os
import stat
import subprocess
import tarfile

import pytest
from cryptography import x509
from cryptography.hazmat.primitives import hashes, serialization
from cryptography.hazmat.primitives.asymmetric import ec, rsa

from accounts.formats.certificates import authority, proof, requests
from accounts.formats.certificates.subjects import read_subject
from accounts.formats.certificates.trust import TrustedCA, in_namespace, read_trusted_cas
from accounts.formats.credentials.errors import CredentialError
from tests.support.credentials.pki import DAY, NOW, Holder, issue, run

END = (NOW + 30 * DAY).replace(microsecond=0)


@pytest.fixture(scope="module")
def ca():
    return authority.create_authority("Grid Challenge '26 — 東京 */\"", NOW + 60 * DAY)


@pytest.fixture(scope="module")
def made():
    return requests.make_request()


def sign(ca, request, **overrides):
    details = {"name": "Jörg Müller", "account": "gc-jorg", "not_after": END} | overrides
    return authority.sign_request(ca, request, **details)


@pytest.fixture
def folder(tmp_path, made, monkeypatch):
    monkeypatch.setattr(requests, "make_request", lambda passphrase: made)  # New RSA keys are slow.
    return tmp_path / ".globus"


def install(folder, pem, files):
    return requests.install_certificate(folder, pem, files, system_trust=folder.parent / "system")


def globus(folder, *command, given=""):
    environment = {
        "PATH": os.environ["PATH"],
        "HOME": str(folder.parent),
        # Globus ignores HOME for root, and tests may run as root.
        "X509_USER_CERT": str(folder / "usercert.pem"),
        "X509_USER_KEY": str(folder / "userkey.pem"),
        "X509_CERT_DIR": str(folder / "certificates"),
        "X509_USER_PROXY": str(folder.parent / "proxy"),
    }
    return subprocess.run(
        command,
        env=environment,
        input=given,
        text=True,
        stdout=subprocess.PIPE,
        stderr=subprocess.STDOUT,
        timeout=120,
    )


def test_grid_proxy_init_accepts_an_issued_certificate(ca, tmp_path):
    folder = tmp_path / ".globus"
    issued = sign(ca, requests.start_request(folder, "pass phrase"))
    files = authority.trust_files(ca, crl_pem=authority.revocation_list(ca, {"1f": NOW}))
    install(folder, issued.subject.certificate_pem, files)

    assert stat.S_IMODE((folder / "userkey.pem").stat().st_mode) == 0o400
    assert "ENCRYPTED" in (folder / "userkey.pem").read_text()
    done = globus(folder, "grid-proxy-init", "-verify", "-pwstdin", given="pass phrase\n")
    assert done.returncode == 0, done.stdout
    assert globus(folder, "grid-proxy-info", "-identity").stdout.strip() == issued.subject.dn
    assert read_subject(globus(folder, "grid-proxy-info").stdout).candidates[0].dn == issued.subject.dn


def test_globus_and_the_portal_refuse_a_revoked_certificate(ca, folder, made):
    issued = sign(ca, requests.start_request(folder))
    crl = authority.revocation_list(ca, {issued.serial: NOW})
    install(folder, issued.subject.certificate_pem, authority.trust_files(ca, crl_pem=crl))
    done = globus(folder, "grid-proxy-init", "-verify", "-debug")
    assert done.returncode != 0
    assert "revoked" in done.stdout

    challenge = proof.new_challenge("j@example.org")
    evidence = (
        challenge,
        issued.subject.certificate_pem,
        proof.sign_challenge(challenge, made.key_pem.encode()),
    )
    assert proof.verify_proof(*evidence, [TrustedCA(ca.certificate_pem, (ca.namespace,))]) == issued.subject
    with pytest.raises(CredentialError, match="revoked"):
        proof.verify_proof(*evidence, [TrustedCA(ca.certificate_pem, (ca.namespace,), crl)])


def test_globus_refuses_what_the_cas_key_signs_outside_its_namespace(ca, folder, made):
    requests.start_request(folder)
    key = serialization.load_pem_private_key(made.key_pem.encode(), None)
    stranger = issue("CN=Admin,O=Example Grid,C=JP", Holder(ca.certificate, ca.private_key()), key=key)
    install(folder, stranger.pem, authority.trust_files(ca))
    done = globus(folder, "grid-proxy-init", "-verify", "-debug")
    assert done.returncode != 0
    assert "signing polic" in done.stdout


def test_the_bundle_is_hashed_as_openssl_expects_and_reads_back(ca):
    crl = authority.revocation_list(ca, {})
    bundle = authority.trust_bundle(ca, crl_pem=crl, crl_url="https://portal.example.org/ca.crl")
    with tarfile.open(fileobj=io.BytesIO(bundle)) as archive:
        files = {member.name: archive.extractfile(member).read() for member in archive}
    stem = run("openssl", "x509", "-noout", "-hash", given=ca.certificate_pem).decode().strip()
    assert sorted(files) == [f"{stem}.{suffix}" for suffix in ("0", "crl_url", "r0", "signing_policy")]
    assert not any(b"PRIVATE" in content for content in files.values())
    del files[f"{stem}.crl_url"]
    assert read_trusted_cas(*files.values()) == [TrustedCA(ca.certificate_pem, (ca.namespace,), crl)]


@pytest.mark.parametrize(
    ("name", "common_name"),
    [
        ("Jörg Müller", "Jorg Muller gc-a"),
        ('Eve" root\n/CN=x', "Eve root CN x gc-a"),
        ("", "gc-a"),
        ("n" * 99, "n" * 59 + " gc-a"),
    ],
)
def test_the_portal_chooses_the_subject(ca, made, name, common_name):
    subject = sign(ca, made.request_pem, name=name, account="gc-a").subject
    assert subject.dn == ca.namespace.replace("*", f"OU=People/CN={common_name}")
    assert in_namespace(subject.dn, [ca.namespace])
    assert subject.not_after == END


def request_for(key, *extensions):
    builder = x509.CertificateSigningRequestBuilder(x509.Name.from_rfc4514_string("CN=Admin"))
    for extension in extensions:
        builder = builder.add_extension(extension, critical=True)
    return builder.sign(key, hashes.SHA256()).public_bytes(serialization.Encoding.DER)


def test_a_request_cannot_ask_to_be_a_ca_or_to_outlive_it(ca):
    request = request_for(ec.generate_private_key(ec.SECP256R1()), x509.BasicConstraints(True, None))
    subject = sign(ca, request, not_after=NOW + 999 * DAY).subject
    assert read_subject(subject.certificate_pem).candidates == [subject]
    assert subject.not_after == ca.certificate.not_valid_after_utc


def test_bad_requests_are_refused(ca, made):
    sound = request_for(ec.generate_private_key(ec.SECP256R1()))
    for request, cause in [
        (request_for(rsa.generate_private_key(65537, 1024)), "2048"),
        (sound.replace(b"Admin", b"Other"), "signature"),
        (sound[:-9], "not a whole"),
        (ca.certificate_pem, "not a whole"),
        (made.request_pem * 2, "more than one"),
    ]:
        with pytest.raises(CredentialError, match=cause):
            sign(ca, request)
    with pytest.raises(CredentialError, match="ended"):
        sign(ca, sound, not_after=NOW - DAY)


def test_a_waiting_request_is_resumed_and_installing_twice_changes_nothing(ca, tmp_path):
    request = requests.start_request(tmp_path)
    (tmp_path / "usercert.pem").touch()  # As grid-cert-request leaves it.
    assert requests.start_request(tmp_path) == request
    answer = sign(ca, request).subject.certificate_pem, authority.trust_files(ca)
    assert len(install(tmp_path, *answer)) == 3
    assert install(tmp_path, *answer) == []


@pytest.mark.parametrize("name", ["userkey.pem", "usercert.pem", "usercert_request.pem", "usercred.p12"])
def test_an_existing_credential_is_never_overwritten(folder, name):
    folder.mkdir()
    (folder / name).write_text("mine")
    with pytest.raises(CredentialError, match=f"{name} already exists"):
        requests.start_request(folder)
    assert {path.name: path.read_text() for path in folder.iterdir()} == {name: "mine"}


def test_a_wrong_answer_saves_nothing(ca, folder):
    pem = sign(ca, requests.start_request(folder)).subject.certificate_pem
    with pytest.raises(CredentialError, match="not for the key"):
        install(folder, issue("CN=Other").pem, {})
    with pytest.raises(CredentialError, match="unexpected names"):
        install(folder, pem, {"../../.bashrc": "x"})
    assert sorted(path.name for path in folder.iterdir()) == ["usercert_request.pem", "userkey.pem"]
    (folder / "usercert.pem").write_text("mine")
    with pytest.raises(CredentialError, match="already exists"):
        install(folder, pem, authority.trust_files(ca))
    assert (folder / "usercert.pem").read_text() == "mine"


def test_the_systems_cas_stay_trusted(ca, folder):
    (folder.parent / "system").mkdir()
    (folder.parent / "system" / "0123abcd.0").write_text("the site's CA")
    install(
        folder, sign(ca, requests.start_request(folder)).subject.certificate_pem, authority.trust_files(ca)
    )
    assert (folder / "certificates" / "0123abcd.0").read_text() == "the site's CA"
