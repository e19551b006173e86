"""The certificates here are OpenSSH's own."""

import base64
import subprocess

import pytest

from accounts.errors import Refused
from accounts.formats.credentials import host_keys
from tests.support import factories
from tests.support.paths import INPUTS

HOST = "login.example.org"


def keygen(*arguments):
    subprocess.run(["ssh-keygen", "-q", *map(str, arguments)], check=True)


@pytest.fixture(scope="module")
def sign(tmp_path_factory):
    folder = tmp_path_factory.mktemp("authority")
    for name, options in {
        "host": "ed25519",
        "ed25519": "ed25519",
        "ecdsa": "ecdsa",
        "rsa": "rsa -b 2048",
    }.items():
        keygen("-N", "", "-f", folder / name, "-t", *options.split())

    def sign(options=f"-h -n {HOST}", authority="ed25519"):
        keygen("-s", folder / authority, "-I", "test", *options.split(), folder / "host.pub")
        return (folder / "host-cert.pub").read_text(), host_keys.read(
            (folder / f"{authority}.pub").read_text()
        )

    return sign


@pytest.mark.parametrize("authority", ["ed25519", "ecdsa", "rsa"])
def test_a_certificate_counts_only_with_its_authoritys_signature(sign, authority):
    certificate, trusted = sign("-h -n other,*.example.org", authority)
    assert [host_keys.check(certificate, HOST.upper(), trusted)] == trusted
    with pytest.raises(host_keys.BadCertificate, match="another authority"):
        host_keys.check(certificate, HOST, [factories.ssh_key()])
    kind, blob = certificate.split()[:2]
    edited = base64.b64encode(base64.b64decode(blob).replace(b"other", b"yours")).decode()
    with pytest.raises(host_keys.BadCertificate, match="damaged or forged"):
        host_keys.check(f"{kind} {edited}", "yours", trusted)


@pytest.mark.parametrize(
    ("options", "cause"),
    [
        ("-h -n login2.example.org", "doesn't name"),
        ("-h", "doesn't name"),
        (f"-n {HOST}", "not a plain host certificate"),
        (f"-h -n {HOST} -O critical:unknown", "not a plain host certificate"),
        (f"-h -n {HOST} -V 20200101:20200102", "expired on 2020-01-0"),
        (f"-h -n {HOST} -V +1w:+2w", "not valid yet"),
        (f"-h -n {HOST} -t ssh-rsa", "SHA-1"),
    ],
)
def test_a_certificate_that_is_not_for_this_host_and_day_is_refused(sign, options, cause):
    certificate, trusted = sign(options, "rsa")
    with pytest.raises(host_keys.BadCertificate, match=cause):
        host_keys.check(certificate, HOST, trusted)


def test_pasted_lines_are_cut_down_to_their_keys():
    one, two = (host_keys.key_of(factories.ssh_key()) for _ in range(2))
    text = f"# Ours\r\n{one} root@a\r\n[a]:22,b\t{one}\n\n@cert-authority *.example.org {two} The CA"
    assert host_keys.read(text) == [one, f"@cert-authority {two}"]
    weak = (INPUTS / "ssh-keys/rsa-1024.pub").read_text()
    for bad, cause in [(f"@revoked * {one}", "marker"), (one[:-8], "Line 1"), (weak, "2048"), (" ", "Give")]:
        with pytest.raises(Refused, match=cause):
            host_keys.read(bad)
