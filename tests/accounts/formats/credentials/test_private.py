import base64
import json
import re
import textwrap

import pytest
from cryptography.hazmat.primitives import serialization
from cryptography.hazmat.primitives.asymmetric import dsa, ec, ed25519, rsa
from cryptography.hazmat.primitives.serialization import Encoding, PrivateFormat, pkcs12

from accounts.formats.certificates.requests import requested_key
from accounts.formats.certificates.subjects import read_subject
from accounts.formats.certificates.trust import read_trusted_cas
from accounts.formats.credentials.errors import PrivateKeyError
from accounts.formats.credentials.keys import read_keys
from accounts.formats.credentials.private import ADVICE
from tests.support.credentials.cases import INPUTS
from tests.support.credentials.pki import issue, run

PUBLIC = (INPUTS / "ssh-keys" / "ed25519.pub").read_text()
CERTIFICATE = (INPUTS / "dns" / "cert.pem").read_text()
PLAIN, LOCKED = serialization.NoEncryption(), serialization.BestAvailableEncryption(b"secret")


@pytest.fixture(scope="module")
def keys():
    return {
        "rsa": rsa.generate_private_key(65537, 2048),
        "dsa": dsa.generate_private_key(1024),
        "p256": ec.generate_private_key(ec.SECP256R1()),
        "p521": ec.generate_private_key(ec.SECP521R1()),
        "ed25519": ed25519.Ed25519PrivateKey.generate(),
    }


@pytest.fixture(scope="module")
def armoured(keys, tmp_path_factory):
    found = [
        key.private_bytes(Encoding.PEM, PrivateFormat.PKCS8, lock)
        for key in keys.values()
        for lock in (PLAIN, LOCKED)
    ]
    found += [
        key.private_bytes(Encoding.PEM, PrivateFormat.TraditionalOpenSSL, PLAIN)
        for name, key in keys.items()
        if name != "ed25519"
    ]
    found.append(keys["rsa"].private_bytes(Encoding.PEM, PrivateFormat.TraditionalOpenSSL, LOCKED))
    for passphrase in ("", "secret"):
        path = tmp_path_factory.mktemp("key") / "id"
        run("ssh-keygen", "-q", "-a", "1", "-t", "ed25519", "-N", passphrase, "-f", path)
        found.append(path.read_bytes())
    return [pem.decode() for pem in found]


def assert_refused(data):
    for reader in (read_keys, read_subject, requested_key, read_trusted_cas):
        with pytest.raises(PrivateKeyError) as refusal:
            reader(data)
        assert str(refusal.value) == ADVICE


def headerless(pem):
    return re.sub("-----.*\n", "", pem)


WRAPPINGS = {
    "as it is": lambda text: text,
    "after a public key": lambda text: PUBLIC + text,
    "between certificates": lambda text: CERTIFICATE + text + CERTIFICATE,
    "quoted": lambda text: "My key:\n" + textwrap.indent(text, "> "),
    "flattened": lambda text: text.replace("\n", " "),
    "folded narrow": lambda text: "\n".join(textwrap.wrap(text, 13)),
    "in JSON": lambda text: json.dumps({"private_key": text}),
    "utf-16": lambda text: text.encode("utf-16"),
    "utf-16-be": lambda text: text.encode("utf-16-be"),
    "utf-16 appended to utf-8": lambda text: PUBLIC.encode() + text.encode("utf-16-le"),
    "cut short": lambda text: text[:100],
    "too large": lambda text: text + "\n" * 70_000,
}


@pytest.mark.parametrize("wrapping", WRAPPINGS)
def test_a_private_key_is_refused_with_or_without_its_header(armoured, wrapping):
    for pem in armoured:
        assert_refused(WRAPPINGS[wrapping](pem))
        assert_refused(WRAPPINGS[wrapping](headerless(pem)))


def test_binary_keys_and_bundles_are_refused(keys):
    holder = issue("CN=Alice")
    for lock in (PLAIN, LOCKED):
        bundle = pkcs12.serialize_key_and_certificates(b"a", holder.key, holder.certificate, None, lock)
        for data in (
            bundle,
            *(key.private_bytes(Encoding.DER, PrivateFormat.PKCS8, lock) for key in keys.values()),
        ):
            assert_refused(data)
            assert_refused(base64.encodebytes(data))


def test_other_tools_formats_are_refused(keys, armoured):
    blob = PUBLIC.split()[1]
    assert_refused(f"PuTTY-User-Key-File-3: ssh-ed25519\nEncryption: none\nPublic-Lines: 1\n{blob}\n")
    assert_refused(f"Public-Lines: 1\n{blob}\nPrivate-Lines: 1\nAAAAIA==\n")
    assert_refused(json.dumps({"kty": "OKP", "crv": "Ed25519", "d": "n" * 43}))
    assert_refused("-----BEGIN PGP PRIVATE KEY BLOCK-----\n")
    assert_refused("---- BEGIN SSH2 ENCRYPTED PRIVATE KEY ----\n")
    assert_refused(base64.b64encode(armoured[0].encode()))
    for key in keys.values():
        pem = key.private_bytes(Encoding.PEM, PrivateFormat.PKCS8, PLAIN)
        assert_refused(run("openssl", "pkey", "-text", "-noout", given=pem))


def test_an_openssh_key_is_refused_without_its_first_lines(armoured):
    assert_refused("\n".join(armoured[-2].splitlines()[2:-1]))
