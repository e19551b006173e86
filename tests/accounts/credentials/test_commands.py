"""The client's commands against a live portal, and the whole way to a real gatekeeper."""

import json
import os
import re
import shlex
import subprocess
import urllib.request

import pytest
from cryptography.hazmat.primitives import serialization
from cryptography.hazmat.primitives.serialization import pkcs12

from accounts.credentials import keyring
from accounts.formats.credentials.keys import read_keys
from accounts.people import tokens
from portal.cli.main import main
from portal.demo.lab_sites import enrol
from testbed.lab import Lab, SiteSpec
from testbed.lab.authority import Credential
from tests.support import factories, manual
from tests.support.credentials import pki
from tests.support.credentials.pages import ALICE, ALICE_DN, KEY_PAGE, text

pytestmark = pytest.mark.django_db(transaction=True)


@pytest.fixture
def home(tmp_path, monkeypatch):
    monkeypatch.setenv("HOME", str(tmp_path))
    monkeypatch.chdir(tmp_path)
    return tmp_path


@pytest.fixture
def run(live_server, alice, home, monkeypatch, capsys):
    monkeypatch.setenv("GRIDCHALLENGE_URL", live_server.url)
    monkeypatch.setenv("GRIDCHALLENGE_TOKEN", tokens.create(alice, "shell"))

    def command(*arguments):
        capsys.readouterr()
        status = main([*arguments, "--json"])
        reply = json.loads(capsys.readouterr().out)
        assert status == ("error" in reply)
        return reply

    return command


def shell(line, **options):
    return subprocess.run(["sh", "-c", line], capture_output=True, text=True, timeout=120, **options)


def test_keys_are_previewed_added_rotated_and_removed(run, alice, home):
    (home / "old.pub").write_text(factories.ssh_key(home / "old"))
    (home / "new.pub").write_text(factories.ssh_key().split()[1])
    assert "private key" in run("key", "add", "old")["error"]
    [old] = run("key", "add", "old.pub", "--dry-run")["fingerprints"]
    assert not alice.keys.exists()
    assert run("key", "add", "old.pub")["fingerprints"] == [old]
    assert "--yes" in run("key", "add", "new.pub")["error"]
    [new] = run("key", "add", "new.pub", "--yes", "--replace")["fingerprints"]
    assert run("key", "list")["fingerprints"] == [new]
    assert "no key with" in run("key", "remove", old)["error"]
    assert "not a SHA256 fingerprint" in run("key", "remove", (home / "old").read_text())["error"]
    assert run("key", "remove", f"256 {new} alice@laptop (ED25519)")["fingerprints"] == []


def test_an_ambiguous_subject_lists_its_readings(run, alice, home):
    (home / "dn").write_text("C=JP,O=Example Grid,CN=Alice Example")
    assert ALICE_DN in run("dn", "add", "dn")["error"]
    assert "no such reading" in run("dn", "add", "dn", "--reading", "3")["error"]
    number = run("dn", "add", "dn", "--dry-run")["candidates"].index(ALICE_DN) + 1
    assert not alice.subjects.exists()
    assert run("dn", "add", "dn", "--reading", str(number))["dn"] == ALICE_DN


def test_a_subject_is_saved_only_once_its_encoding_and_its_split_are_settled(run, alice, home):
    (home / "dn").write_bytes("/O=Grid\r\n\r\n/CN=Oldřich".encode("cp1250"))
    assert "--encoding" in run("dn", "add", "dn")["error"]
    assert "blank line" in run("dn", "add", "dn", "--encoding", "cp1250")["error"]
    assert not alice.subjects.exists()
    saved = run("dn", "add", "dn", "--encoding", "cp1250", "--reading", "1")
    assert saved["dn"] == "/O=Grid/CN=Old\\xC5\\x99ich"


@pytest.mark.parametrize("form", ["two files", "one file", "pkcs12"])
def test_dn_prove_finds_the_key_and_sends_only_the_certificate(run, alice, grid_ca, home, form):
    holder, folder = pki.issue(ALICE, grid_ca), home / ".globus"
    locked = serialization.BestAvailableEncryption(b"open sesame")
    key = holder.key.private_bytes(serialization.Encoding.PEM, serialization.PrivateFormat.PKCS8, locked)
    bag = pkcs12.serialize_key_and_certificates(None, holder.key, holder.certificate, None, locked)
    folder.mkdir()
    for name, content in {
        "two files": {"usercert.pem": holder.pem.encode(), "userkey.pem": key},
        "one file": {"usercert.pem": key + holder.pem.encode()},
        "pkcs12": {"usercred.p12": bag},
    }[form].items():
        (folder / name).write_bytes(content)
    (home / "phrase").write_bytes(b"open sesame\r\n")
    assert "passphrase" in run("dn", "prove")["error"]
    assert run("dn", "prove", "--passphrase-file", "phrase")["dn"] == ALICE_DN
    assert alice.subjects.get().is_proven


def test_cert_request_fills_the_folder_for_real_grid_proxy_init(run, alice, event, home, request):
    assert "doesn't issue" in run("cert", "request")["error"]
    key = (home / ".globus/userkey.pem").read_bytes()
    request.getfixturevalue("issuing")
    issued = run("cert", "request")
    assert "already exists" in run("cert", "request")["error"]
    assert (home / ".globus/userkey.pem").read_bytes() == key
    assert proxy_identity(home) == issued["dn"] == alice.subjects.get().dn


def test_the_pages_own_lines_work_for_real_grid_proxy_init(client, alice, event, issuing, home):
    url = f"/events/{event.slug}/certificates/"
    line = re.search("<code>(mkdir .*?)</code>", text(client.get(f"{url}request/")))[1]
    typed = line.replace("openssl req", "openssl req -passout pass:sesame")
    request = shell(typed).stdout
    assert "exists already" in shell(typed).stdout
    page = text(client.post(f"{url}request/", {"request": request}, follow=True))
    for link in re.findall(r'href="([^"]+)">Download', page):
        (home / link.rpartition("/")[2]).write_bytes(client.get(link).content)
    for line in re.findall("<code>((?:cp|tar) .*?)</code>", page):
        shell(line)
    assert proxy_identity(home, "sesame") == alice.subjects.get().dn


def proxy_identity(home, passphrase=None):
    # Run as root, Globus would look for the host's files.
    folder = home / ".globus"
    env = os.environ | {
        "X509_USER_CERT": str(folder / "usercert.pem"),
        "X509_USER_KEY": str(folder / "userkey.pem"),
        "X509_CERT_DIR": str(folder / "certificates"),
        "X509_USER_PROXY": str(home / "proxy"),
    }
    line = f"grid-proxy-init -q -verify {'-pwstdin' if passphrase else ''} && grid-proxy-info -identity"
    done = shell(line, env=env, input=f"{passphrase}\n")
    assert done.returncode == 0, done.stdout + done.stderr
    return done.stdout.splitlines()[-1]


@pytest.fixture
def lab(tmp_path):
    lab = Lab(tmp_path / "lab")
    yield lab
    lab.destroy()


@pytest.mark.slow
def test_from_request_to_a_gatekeeper_and_back(
    run, client, live_server, event, alice, issuing, home, lab, worker
):
    [lab_site] = lab.up([SiteSpec("alpha", gatekeeper=True)])
    site = enrol(lab, lab_site, event)
    type(site).objects.update(gatekeeper=lab_site.gatekeeper, note="Turn on the VPN first.")
    keyring.add_keys(alice, read_keys(factories.ssh_key(home / "id")).keys)
    issued = run("cert", "request")
    files = [(home / ".globus" / name).read_bytes() for name in ("usercert.pem", "userkey.pem")]
    credential = Credential(issued["dn"], *files)

    def mapfile():
        return lab.run("alpha", ["cat", "/etc/grid-security/grid-mapfile"]).stdout

    def install_bundle():
        url = f"{live_server.url}/events/{event.slug}/certificates/ca/"
        (line,) = manual.section("certificates.md", "At a site")
        assert f"<code>{line}</code>" in text(client.get(url))
        with urllib.request.build_opener(urllib.request.ProxyHandler({})).open(
            f"{url}event-ca.tar.gz"
        ) as file:
            lab.put("alpha", "/root/event-ca.tar.gz", file.read())
        assert lab.run("alpha", ["sh", "-c", f"cd /root && {line}"]).returncode == 0

    def authenticate():
        return lab.run_with_proxy("alpha", credential, ["globusrun", "-a", "-r", lab_site.gatekeeper])

    worker.run_until(lambda: issued["dn"].encode() in mapfile())
    assert authenticate().returncode != 0
    install_bundle()
    assert b"GRAM Authentication test successful" in authenticate().stdout
    job = lab.run_with_proxy("alpha", credential, ["globus-job-run", lab_site.gatekeeper, "/usr/bin/whoami"])
    assert job.stdout.decode().strip() == alice.site_accounts.get().name

    follow_the_guide(text(client.get(KEY_PAGE)), lab_site, home)

    mapping = mapfile()
    run("dn", "remove", str(issued["id"]))
    worker.run_until(lambda: issued["dn"].encode() not in mapfile())
    assert authenticate().returncode != 0
    # A site that keeps its grid-mapfile by hand has only the CRL to go by.
    lab.put("alpha", "/etc/grid-security/grid-mapfile", mapping)
    assert authenticate().returncode == 0
    install_bundle()
    refused = authenticate()
    assert refused.returncode != 0
    log = lab.run("alpha", ["sh", "-c", "cat /var/log/*gatekeeper*.log"]).stdout
    assert b"revoked" in refused.stdout + refused.stderr + log


def follow_the_guide(page, lab_site, home):
    assert "Turn on the VPN first." in page
    (home / "known").write_text(f"[{lab_site.host}]:{lab_site.port} {lab_site.host_key}\n")
    assert shell("ssh-keygen -l -f known").stdout.split()[1] in page
    (home / "entry.c").write_text("int main;")
    options = "-F /dev/null -o BatchMode=yes -o IdentityAgent=none -o UserKnownHostsFile=known -i id"
    log_in, send, fetch = re.findall(r"<code>(ssh|scp) (-[pP] \d.*?)</code>", page)
    for (program, rest), more in ((send, ""), (log_in, shlex.quote("cp entry.c result.txt")), (fetch, "")):
        done = shell(f"{program} {options} {rest} {more}")
        assert done.returncode == 0, done.stderr
    assert (home / "result.txt").read_text() == "int main;"
