"""The design's commands against a demo that was installed outside the checkout."""

import json
import shutil
import signal
import stat
import subprocess
import sys
import time
from pathlib import Path

import pytest

from tests.support import factories, manual
from tests.support.credentials import globus
from tests.support.paths import CHECKOUT
from tests.support.portal import RunningPortal, environment, stock_ssh
from tests.support.servers import Postgres
from tests.support.waiting import until

pytestmark = pytest.mark.slow

TUNED = CHECKOUT / "portal/problems/objects/samples/tuned.c"
SUBJECT = "/C=JP/O=Example Grid/CN=Demo Participant"


def run(*argv, **options):
    return subprocess.run(list(map(str, argv)), check=True, capture_output=True, text=True, **options).stdout


def install(folder, *what):
    """Install into a new environment, and return the command."""
    run(sys.executable, "-m", "venv", "--without-pip", folder)
    pip = [sys.executable, "-m", "pip", "--python", folder / "bin" / "python"]
    run(*pip, "install", "--no-compile", *what, env=clean_environment())
    return (str(folder / "bin" / "gridchallenge"),)


def clean_environment():
    return environment(PYTHONPATH="")


@pytest.fixture(scope="module")
def repository(tmp_path_factory):
    """The checkout as it stands, committed to a repository of its own."""
    folder = tmp_path_factory.mktemp("repository")
    listed = run("git", "ls-files", "-z", "--cached", "--others", "--exclude-standard", cwd=CHECKOUT)
    for name in listed.split("\0"):
        if (CHECKOUT / name).is_file():
            (folder / name).parent.mkdir(parents=True, exist_ok=True)
            shutil.copy(CHECKOUT / name, folder / name)
    git = ["git", "-C", folder, "-c", "user.name=Test", "-c", "user.email=test@example.org"]
    for step in (["init"], ["add", "."], ["commit", "--no-gpg-sign", "-m", "Copy"]):
        run(*git, *step)
    return folder


def install_by_the_manual(repository, folder, *, with_postgresql):
    if with_postgresql:
        place = "/opt/gridchallenge"
        steps = manual.command("operator.md", "venv /opt"), manual.command("operator.md", "[postgres]")
    else:
        place = "~/gridchallenge"
        steps = manual.command("operator.md", "venv ~"), manual.command("operator.md", "pip install .")
    make, fill = (step.given({place: folder}) for step in steps)
    make.given({"python3": sys.executable}).run(repository, clean_environment())
    fill.given({"install ": "install --no-compile "}).run(repository, clean_environment())


@pytest.fixture(scope="module")
def command(repository, tmp_path_factory):
    """Only declared dependencies are there."""
    folder = tmp_path_factory.mktemp("environment")
    install_by_the_manual(repository, folder, with_postgresql=bool(Postgres.shared()))
    return (str(folder / "bin" / "gridchallenge"),)


@pytest.fixture(scope="module")
def portal(command, tmp_path_factory):
    folder = tmp_path_factory.mktemp("installed demo é")
    options = {"command": command, "env": {"PYTHONPATH": ""}, "runs_migrations": True}
    with RunningPortal(folder, "demo", "--sites", "2", **options) as running:
        yield running


def ready_sites(portal):
    def all_ready():
        sites = portal.json("status")["sites"]
        return all(one["state"] == "ready" for one in sites) and sites

    return until(all_ready)


def test_a_wheel_and_a_git_url_install_the_same_files_as_a_clone(repository, command, tmp_path):
    def files(script):
        (packages,) = Path(script).parents[1].glob("lib/*/site-packages")
        paths = [path for name in ("accounts", "portal", "testbed") for path in (packages / name).rglob("*")]
        kept = [path for path in paths if path.is_file() and path.suffix != ".pyc"]
        return {str(path.relative_to(packages)): path.read_bytes() for path in kept}

    run(sys.executable, "-m", "build", "--outdir", tmp_path, repository, env=clean_environment())
    from_wheel = files(install(tmp_path / "environment", "--no-deps", *tmp_path.glob("*.whl"))[0])
    from_git = files(install(tmp_path / "another", "--no-deps", f"git+{repository.as_uri()}")[0])
    assert from_wheel == from_git == files(command[0])
    assert {"portal/templates/base.html", "portal/static/portal.css"} <= set(from_wheel)


def test_secrets_are_private(portal):
    assert set(portal.demo["participant"]) == set(portal.demo["organiser"]) == {"email", "password", "token"}
    secrets = [portal.data / "demo.json", portal.data / "portal.sqlite3", *(portal.data / "keys").iterdir()]
    assert {stat.S_IMODE(path.stat().st_mode) for path in secrets if path.is_file()} == {0o600}


def test_login_is_remembered_and_a_wrong_token_is_not(portal):
    assert "gridchallenge login" in portal.run("status", role=None).stderr
    refused = portal.run("login", portal.url, role=None, input="gc_wrong\n")
    assert (refused.returncode, "wrong or revoked" in refused.stderr) == (1, True)
    assert (
        portal.run("login", portal.url, role=None, input=portal.demo["participant"]["token"]).returncode == 0
    )
    assert [one["name"] for one in portal.json("status", role=None)["sites"]] == ["alpha", "beta"]


def test_a_key_opens_every_site_until_it_is_removed(portal, tmp_path):
    (tmp_path / "id.pub").write_text(factories.ssh_key(tmp_path / "id"))
    assert "private key" in portal.run("key", "add", tmp_path / "id").stderr
    (fingerprint,) = portal.json("key", "add", tmp_path / "id.pub")["fingerprints"]
    sites = ready_sites(portal)
    config = portal.json("ssh-config", "--out", tmp_path / "my ssh")["config"]
    for one in sites:
        login = stock_ssh("-F", config, one["name"], "id -un", key=tmp_path / "id")
        assert login.stdout.strip() == one["account"], login.stderr

    portal.json("key", "remove", fingerprint)
    for one in ready_sites(portal):
        assert "Permission denied" in stock_ssh("-F", config, one["name"], "true", key=tmp_path / "id").stderr


def test_a_subject_is_mapped(portal, tmp_path):
    (tmp_path / "dn").write_text(f"subject={SUBJECT}\r\n")
    assert portal.json("dn", "add", tmp_path / "dn")["dn"] == SUBJECT
    for one in ready_sites(portal):
        (tmp_path / "map").write_bytes(
            portal.lab.run(one["name"], ["cat", "/etc/grid-security/grid-mapfile"]).stdout
        )
        assert globus.lookup(tmp_path / "map", SUBJECT) == one["account"]


def test_an_entry_is_ranked_and_outlives_kill_9(portal):
    entry = portal.json("submit", TUNED, "--wait")
    assert entry["verdict"] == "accepted"
    assert 0 < entry["seconds"] < 10
    logins, family = portal.demo, descendants(portal.process.pid)

    portal.process.send_signal(signal.SIGKILL)
    portal.process.wait()
    assert len(family) > 5
    until(lambda: not any(map(is_alive, family)), what="the portal's processes to end")

    portal.start()
    assert portal.demo | {"url": ""} == logins | {"url": ""}
    assert [(one["id"], one["seconds"]) for one in portal.json("submissions")["submissions"]] == [
        (entry["id"], entry["seconds"])
    ]
    # Teams take turns, so the entry may have passed a sample, whose judging the kill then interrupted.
    until(lambda: time.sleep(1) or len(portal.json("leaderboard")["rows"]) == 4, 400, "the samples")
    rows = portal.json("leaderboard")["rows"]
    assert {row["team"]: row["seconds"] for row in rows}["Demo participant"] == entry["seconds"]
    assert len(ready_sites(portal)) == 2


def test_the_manual_leads_from_a_token_to_a_ranked_entry(portal, tmp_path):
    (key := tmp_path / ".ssh/id_ed25519").parent.mkdir()
    key.with_suffix(".pub").write_text(factories.ssh_key(key))
    reader = manual.reader(tmp_path, key, portal.env)

    def output(line, typed=""):
        return line.run(tmp_path, reader, typed=typed, program=portal.command)

    login, add_key, status, configure, ssh = manual.section("participant.md", "The client")
    output(login.given({"https://contest.example.org": portal.url}), portal.demo["participant"]["token"])
    output(add_key)
    until(lambda: output(status).count(" ready ") == 2)
    output(configure)
    assert output(ssh, "uname -n\n").endswith("alpha\n")

    (tmp_path / "strips.c").write_text(manual.listing("first-entry.md", "c"))
    one, every, verdict, board = map(output, manual.section("first-entry.md", "Your first parallel entry"))
    assert int(one) == int(every) > 0
    assert "accepted: median" in verdict
    assert "Demo participant" in board


def test_a_second_portal_on_the_folder_is_refused(portal):
    second = portal.run("demo", "--data", portal.data, "--port", "0", role=None)
    assert (second.returncode, "already running" in second.stderr) == (1, True)
    assert portal.demo["url"] == portal.url


def test_client_commands_load_no_django(portal):
    argv = [sys.executable, "-X", "importtime", "-m", "portal.cli", "leaderboard", "--json"]
    done = subprocess.run(argv, env=environment(GRIDCHALLENGE_URL=portal.url), capture_output=True, text=True)
    assert "rows" in json.loads(done.stdout)
    loaded = {line.rpartition("|")[2].strip() for line in done.stderr.splitlines()}
    assert "argparse" in loaded
    assert not loaded & {"django", "celery", "paramiko"}


def test_the_postgres_extra_brings_its_driver(repository, command):
    """This comes last, so that the tests above show that SQLite needs no driver."""
    folder = Path(command[0]).parents[1]
    install_by_the_manual(repository, folder, with_postgresql=True)
    with Postgres() as postgres:
        env = clean_environment() | {
            "DATABASE_URL": postgres.url(),
            "GRIDCHALLENGE_DATA": str(folder / "data"),
        }
        ask = "from django.db import connection as c; c.ensure_connection(); print(c.vendor)"
        env["DJANGO_SETTINGS_MODULE"] = "portal.settings"
        assert run(folder / "bin/python", "-c", ask, env=env, cwd=folder) == "postgresql\n"


def descendants(pid):
    parents = dict(map(int, line.split()) for line in run("ps", "-eo", "pid=,ppid=").splitlines())
    family = {pid}
    while newcomers := {child for child, parent in parents.items() if parent in family} - family:
        family |= newcomers
    return family


def is_alive(pid):
    try:
        return Path(f"/proc/{pid}/stat").read_text().rpartition(")")[2].split()[0] != "Z"
    except OSError:
        return False
