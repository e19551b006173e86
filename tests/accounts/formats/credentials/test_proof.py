import base64
import contextlib
import os

import pytest
from cryptography import x509
from cryptography.hazmat.primitives import serialization
from cryptography.hazmat.primitives.asymmetric import rsa
from cryptography.hazmat.primitives.serialization import pkcs12
from hypothesis import given

from accounts.formats.certificates import proof
from accounts.formats.certificates.trust import TrustedCA, read_trusted_cas
from accounts.formats.credentials.errors import CredentialError
from tests.support import manual
from tests.support.credentials.damage import damaged, quick
from tests.support.credentials.pki import crl, issue, run

ROOT = issue("CN=Root,O=Grid", ca=True)
MIDDLE = issue("CN=Middle,O=Grid", ROOT, ca=True)
ALICE = issue("CN=Alice,O=Grid", ROOT)
BOB = issue("CN=Bob,O=Grid", MIDDLE)
TRUSTED = [TrustedCA(ROOT.pem, ["/O=Grid/*"])]
CHALLENGE = proof.new_challenge("o'neil+$(id)@example.org")
POLICY = """# A comment that mentions cond_subjects
 access_id_CA  X509   '/O=Grid/CN=Root'
 pos_rights    globus CA:sign
 cond_subjects globus '"/O=Grid/*" "/C=JP/O=Other Grid/*"'
"""


def prove(holder, *brought, trusted=TRUSTED):
    chain = "".join(each.pem for each in (holder, *brought))
    return proof.verify_proof(CHALLENGE, chain, proof.sign_challenge(CHALLENGE, holder.key_pem), trusted).dn


@pytest.mark.parametrize("key", [None, rsa.generate_private_key(65537, 2048)], ids=["ec", "rsa"])
def test_the_command_that_a_page_shows_makes_a_valid_proof(tmp_path, key):
    holder = issue("CN=Alice,O=Grid", ROOT, key=key)
    (tmp_path / ".globus").mkdir()
    (tmp_path / ".globus" / "userkey.pem").write_bytes(holder.key_pem)
    command = proof.openssl_command(CHALLENGE)
    output = run("sh", "-c", command, env={"HOME": str(tmp_path), "PATH": os.environ["PATH"]}).decode()
    terminal = f"alice@laptop:~$ {command}\r\nEnter pass phrase for userkey.pem:\r\n{output}alice@laptop:~$ "
    for signature in (output, terminal, output.replace("\n", " "), base64.b64decode(output)):
        assert proof.verify_proof(CHALLENGE, holder.der, signature, TRUSTED).dn == "/O=Grid/CN=Alice"
    assert prove(holder) == "/O=Grid/CN=Alice"


def test_the_manual_s_command_makes_one_too(tmp_path):
    (tmp_path / ".globus").mkdir()
    (tmp_path / ".globus" / "userkey.pem").write_bytes(ALICE.key_pem)
    line = manual.command("input-formats.md", "openssl dgst").given({"CHALLENGE": CHALLENGE})
    signature = line.run(tmp_path, {"HOME": str(tmp_path), "PATH": os.environ["PATH"]})
    assert proof.verify_proof(CHALLENGE, ALICE.pem, signature, TRUSTED).dn == "/O=Grid/CN=Alice"


def test_locked_keys_need_their_passphrase():
    lock = serialization.BestAvailableEncryption(b"secret")
    for key_file in (
        ALICE.key.private_bytes(serialization.Encoding.PEM, serialization.PrivateFormat.PKCS8, lock),
        pkcs12.serialize_key_and_certificates(b"a", ALICE.key, ALICE.certificate, None, lock),
    ):
        for wrong in (None, "guess"):
            with pytest.raises(proof.PassphraseError):
                proof.sign_challenge(CHALLENGE, key_file, wrong)
        signature = proof.sign_challenge(CHALLENGE, key_file, "secret")
        assert proof.verify_proof(CHALLENGE, ALICE.pem, signature, TRUSTED).dn == "/O=Grid/CN=Alice"


def test_only_a_challenge_is_signed_or_put_in_a_command():
    with pytest.raises(CredentialError):
        proof.sign_challenge("anything else", ALICE.key_pem)
    with pytest.raises(CredentialError):
        proof.openssl_command(f"{CHALLENGE}; id")


def test_a_signature_fits_one_challenge_and_one_key():
    with pytest.raises(CredentialError, match="does not match"):
        proof.verify_proof(CHALLENGE, ALICE.pem, proof.sign_challenge(CHALLENGE, BOB.key_pem), TRUSTED)
    with pytest.raises(CredentialError, match="does not match"):
        proof.verify_proof(
            CHALLENGE, ALICE.pem, proof.sign_challenge(proof.new_challenge("a"), ALICE.key_pem), TRUSTED
        )


def test_an_intermediate_is_brought_or_trusted():
    assert prove(BOB, MIDDLE, ROOT) == prove(BOB, trusted=[TrustedCA(MIDDLE.pem)]) == "/O=Grid/CN=Bob"
    assert prove(BOB, MIDDLE, trusted=[TrustedCA(ROOT.pem, (), crl(ROOT, ALICE))]) == "/O=Grid/CN=Bob"


def test_bringing_someone_elses_certificate_proves_only_ones_own():
    assert prove(BOB, ALICE, MIDDLE) == "/O=Grid/CN=Bob"
    with pytest.raises(CredentialError, match="not signed by a CA"):
        prove(issue("CN=Alice,O=Grid"), ALICE)


def unsound():
    impostor = issue("CN=Root,O=Grid", ca=True)
    lapsed = issue("CN=Lapsed,O=Grid", ca=True, days=(-9, -2))
    narrow = issue("CN=Narrow,O=Grid", ca=True, path_length=0)
    below_narrow = issue("CN=Below,O=Grid", narrow, ca=True)
    no_signing = issue("CN=No,O=Grid", ROOT, ca=True, extensions=[x509.KeyUsage(True, *[False] * 8)])
    unknown = x509.UnrecognizedExtension(x509.ObjectIdentifier("1.3.6.1.4.1.99999.1"), b"\x05\x00")
    twin = issue(MIDDLE.certificate.subject, ROOT, ca=True, key=MIDDLE.key)
    return {
        "no trusted CA": ([ALICE], [], "not signed by a CA"),
        "CA of the same name": (
            [issue("CN=Alice,O=Grid", impostor), impostor],
            TRUSTED,
            "not signed by a CA",
        ),
        "signed by a person": ([issue("CN=Bob,O=Grid", ALICE), ALICE], TRUSTED, "not signed by a CA"),
        "missing intermediate": ([BOB], TRUSTED, "not signed by a CA"),
        "unrelated intermediate": ([issue("CN=Bob,O=Grid", impostor), MIDDLE], TRUSTED, "chain"),
        "a CA itself": ([MIDDLE], TRUSTED, "your own certificate"),
        "expired": ([issue("CN=A,O=Grid", ROOT, days=(-9, -2))], TRUSTED, "expired"),
        "not yet valid": ([issue("CN=A,O=Grid", ROOT, days=(2, 9))], TRUSTED, "not valid until"),
        "expired CA": ([issue("CN=A,O=Grid", lapsed)], [TrustedCA(lapsed.pem)], "CN=Lapsed expired"),
        "path too long": (
            [issue("CN=A,O=Grid", below_narrow), below_narrow],
            [TrustedCA(narrow.pem)],
            "chain",
        ),
        "CA may not sign": ([issue("CN=A,O=Grid", no_signing), no_signing], TRUSTED, "key_cert_sign"),
        "critical extension": ([issue("CN=A,O=Grid", ROOT, extensions=[unknown])], TRUSTED, "critical"),
        "outside namespace": ([issue("CN=A,O=Gridiron", ROOT)], TRUSTED, "outside"),
        "outside by an intermediate": ([issue("CN=A,O=Other", MIDDLE), MIDDLE], TRUSTED, "outside"),
        "revoked": ([ALICE], [TrustedCA(ROOT.pem, (), crl(ROOT, ALICE))], "revoked"),
        "revoked intermediate": ([BOB, MIDDLE], [TrustedCA(ROOT.pem, (), crl(ROOT, MIDDLE))], "revoked"),
        "revoked trusted CA": (
            [BOB],
            [TrustedCA(MIDDLE.pem), TrustedCA(ROOT.pem, (), crl(ROOT, MIDDLE))],
            "revoked",
        ),
        "revoked, by a twin": (
            [BOB, twin],
            [*TRUSTED, TrustedCA(MIDDLE.pem, (), crl(MIDDLE, BOB))],
            "revoked",
        ),
        "stale CRL": ([ALICE], [TrustedCA(ROOT.pem, (), crl(ROOT, days=-1))], "out of date"),
        "forged CRL": ([ALICE], [TrustedCA(ROOT.pem, (), crl(impostor))], "not that CA's"),
    }


@pytest.mark.parametrize(("chain", "trusted", "cause"), unsound().values(), ids=list(unsound()))
def test_an_unsound_chain_is_refused(chain, trusted, cause):
    with pytest.raises(CredentialError, match=cause):
        prove(*chain, trusted=trusted)


def test_a_sha1_signature_is_named_as_the_cause(tmp_path):
    (tmp_path / "ca.pem").write_bytes(ROOT.pem.encode() + ROOT.key_pem)
    own = issue("CN=Alice,O=Grid", key=ALICE.key)  # OpenSSL signs again only what is self-signed.
    weak = run("openssl", "x509", "-sha1", "-CA", tmp_path / "ca.pem", given=own.pem)
    with pytest.raises(CredentialError, match="SHA-1"):
        proof.verify_proof(CHALLENGE, weak, proof.sign_challenge(CHALLENGE, ALICE.key_pem), TRUSTED)


def test_trusted_cas_are_read_with_their_policies_and_crls():
    revoked = crl(ROOT, ALICE)
    expected = [TrustedCA(ROOT.pem, ("/O=Grid/*", "/C=JP/O=Other Grid/*"), revoked), TrustedCA(MIDDLE.pem)]
    assert read_trusted_cas(ROOT.pem + MIDDLE.pem + ROOT.pem + POLICY + revoked) == expected
    binary = run("openssl", "crl", "-outform", "DER", given=revoked)
    assert read_trusted_cas(POLICY.encode("utf-16"), binary, ROOT.der, MIDDLE.der) == expected


@pytest.mark.parametrize(
    ("files", "cause"),
    [
        ([ALICE.pem], "not marked as a CA"),
        ([POLICY], "No CA certificate"),
        ([MIDDLE.pem, POLICY], "not here"),
        ([ROOT.pem, POLICY.rpartition("cond_subjects")[0]], "damaged"),
        ([ROOT.pem, crl(MIDDLE)], "not signed by any"),
        ([ROOT.pem, "hello"], "holds no"),
    ],
)
def test_unusable_trust_files_are_refused(files, cause):
    with pytest.raises(CredentialError, match=cause):
        read_trusted_cas(*files)


@quick(200)
@given(damaged([ALICE.der, ROOT.der, POLICY.encode(), (ROOT.pem + crl(ROOT)).encode()], ["\0", "'", "0"]))
def test_damaged_certificates_prove_nothing_new(data):
    with contextlib.suppress(CredentialError):
        assert all(ca.dn is not None for ca in read_trusted_cas(data))
    with contextlib.suppress(CredentialError):
        subject = proof.verify_proof(CHALLENGE, data, proof.sign_challenge(CHALLENGE, ALICE.key_pem), TRUSTED)
        assert subject.certificate_pem == ALICE.pem
