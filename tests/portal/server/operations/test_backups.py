import contextlib
import io
import json
import os
import shutil
import sqlite3
import stat
import subprocess
import zipfile
from pathlib import Path

import pytest

from tests.support import manual
from tests.support.paths import INPUTS
from tests.support.portal import copy_migrated_database, environment, schema
from tests.support.releases.sample_folder import gridchallenge, in_portal, make
from tests.support.servers import Postgres

pytestmark = pytest.mark.slow
RELEASES = sorted((INPUTS / "releases").glob("*.zip"))
CHANGED_BY_A_RESTORE = ("database/accounts_auditentry.jsonl", "database/testbed_provisioning.jsonl")


@pytest.fixture(scope="module", autouse=True)
def keys(tmp_path_factory):
    """Where `backup` makes its keys, and `restore` looks for them."""
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("XDG_CONFIG_HOME", str(folder := tmp_path_factory.mktemp("config")))
        yield folder / "gridchallenge"


def succeeds(*arguments, **env):
    done = gridchallenge(*arguments, "--json", **env)
    assert done.returncode == 0, done.stderr
    return json.loads(done.stdout)


def decrypted(path):
    keys = Path(os.environ["XDG_CONFIG_HOME"]).glob("gridchallenge/backup-key-*")
    argv = ["age", "--decrypt", *(f"--identity={key}" for key in keys), path]
    return io.BytesIO(subprocess.run(argv, stdout=subprocess.PIPE, check=True).stdout)


def contents(path):
    with zipfile.ZipFile(decrypted(path)) as archive:
        found = {name: archive.read(name) for name in archive.namelist() if name != "backup.json"}
    # PostgreSQL reorders the keys of a JSON column.
    return {
        k: [*map(json.loads, v.splitlines())] if k.startswith("database/") else v for k, v in found.items()
    }


@pytest.fixture(scope="module")
def original(tmp_path_factory):
    folder = tmp_path_factory.mktemp("original")
    copy_migrated_database(folder / "data")
    make(folder / "data")
    with contextlib.closing(sqlite3.connect(folder / "data/portal.sqlite3")) as writer:
        writer.execute("UPDATE accounts_person SET name = 'Never committed'")  # It holds the write lock.
        manual.command("operator.md", "gridchallenge backup").run(folder, environment())
    return folder


def test_everything_survives_from_sqlite_to_postgresql_and_back(original, tmp_path):
    before = contents(original / "backup.zip")
    assert "Never committed" not in str(before)
    with contextlib.ExitStack() as stack:
        url = (Postgres.shared() or stack.enter_context(Postgres())).new_database()
        restore = ("restore", original / "backup.zip", "--data")
        assert "alpha" in succeeds(*restore, tmp_path / "scaled", DATABASE_URL=url)["sites_to_confirm"]
        assert "is not empty" in gridchallenge(*restore, tmp_path / "again", DATABASE_URL=url).stderr
        assert not list((tmp_path / "again").iterdir())
        succeeds("backup", "--data", tmp_path / "scaled", tmp_path / "second.zip", DATABASE_URL=url)
        seen = in_portal(tmp_path / "scaled", "look", DATABASE_URL=url)
    after = contents(tmp_path / "second.zip")
    audit, provisioning = (after.pop(name) for name in CHANGED_BY_A_RESTORE)
    assert audit[:-1] == before[CHANGED_BY_A_RESTORE[0]]
    assert all(row["newer_generation"] is not None for row in provisioning if row["generation"])
    assert after == {name: content for name, content in before.items() if name not in CHANGED_BY_A_RESTORE}

    manual.command("operator.md", "restore --data restored").given({"backup.zip": "second.zip"}).run(
        tmp_path, environment()
    )
    assert seen["pages"] == [200]
    assert seen == in_portal(tmp_path / "restored", "look") == in_portal(original / "data", "look")
    for secret in (
        original / "backup.zip",
        tmp_path / "restored/keys/secret-key",
        tmp_path / "restored/portal.sqlite3",
    ):
        assert stat.S_IMODE(secret.stat().st_mode) == 0o600


def test_a_backup_made_before_an_upgrade_s_migrations_is_restored_and_migrated(tmp_path):
    shutil.unpack_archive(RELEASES[0], tmp_path)
    succeeds("backup", "--data", tmp_path / "data", tmp_path / "old.zip")
    with zipfile.ZipFile(decrypted(tmp_path / "old.zip")) as archive:
        assert ["testbed", "0004_quiet_nodes"] not in json.loads(archive.read("backup.json"))["migrations"]
    env = {"DATABASE_URL": server.new_database()} if (server := Postgres.shared()) else {}
    succeeds("restore", tmp_path / "old.zip", "--data", tmp_path / "new", **env)
    done = gridchallenge("manage", "migrate", "--check", GRIDCHALLENGE_DATA=str(tmp_path / "new"), **env)
    assert done.returncode == 0, done.stderr
    assert in_portal(tmp_path / "new", "look", **env) == json.loads((tmp_path / "seen.json").read_text())


def _rewritten(source, target, **changes):
    with zipfile.ZipFile(decrypted(source)) as old, zipfile.ZipFile(target, "w") as new:
        for name in old.namelist():
            content = old.read(name)
            new.writestr(
                name, json.dumps(json.loads(content) | changes) if name == "backup.json" else content
            )


def test_a_bad_backup_is_named_and_leaves_nothing(original, tmp_path):
    whole = (original / "backup.zip").read_bytes()
    (tmp_path / "short").write_bytes(whole[: len(whole) // 2])
    (tmp_path / "flipped").write_bytes(whole[:2000] + bytes(1000) + whole[3000:])
    _rewritten(original / "backup.zip", tmp_path / "format", format=2)
    _rewritten(original / "backup.zip", tmp_path / "later", migrations=[["accounts", "0999_future"]])
    plain = decrypted(original / "backup.zip").getvalue()
    (tmp_path / "plain-short").write_bytes(plain[: len(plain) // 2])
    (tmp_path / "plain-flipped").write_bytes(plain[:2000] + bytes(1000) + plain[3000:])
    (tmp_path / "escaping").write_bytes(plain)
    with zipfile.ZipFile(tmp_path / "escaping", "a") as archive:
        archive.writestr("files/../outside", "")
    causes = {"short": "cut short", "flipped": "damaged", "absent": "No such file", "escaping": "outside"}
    causes |= {"plain-short": "cut short", "plain-flipped": "damaged"}
    for name, cause in (causes | dict.fromkeys(("format", "later"), "later release")).items():
        done = gridchallenge("restore", tmp_path / name, "--data", tmp_path / "data")
        assert (done.returncode, cause in done.stderr, "Traceback" in done.stderr) == (1, True, False), name
        assert not [*tmp_path.glob("data/*"), *tmp_path.glob("outside")]


def test_the_key_is_moved_away_and_backups_go_on(original, tmp_path, monkeypatch):
    data = shutil.copytree(original / "data", tmp_path / "data")
    (data / "keys/backup-recipients").unlink()
    monkeypatch.setenv("XDG_CONFIG_HOME", str(data / ".config"))  # As for the user of the systemd units.
    first = gridchallenge("backup", "--data", data, tmp_path / "first.zip", "--json")
    key = Path(json.loads(first.stdout)["key_file"])
    assert (f"{key} opens the backups. Move it" in first.stderr, stat.S_IMODE(key.stat().st_mode)) == (
        True,
        0o600,
    )
    assert str(key) in gridchallenge("doctor", "--data", data).stdout
    assert "AGE-SECRET-KEY" not in first.stdout + first.stderr + str(contents(tmp_path / "first.zip"))

    key.rename(tmp_path / "backup-key.txt")
    later = gridchallenge("backup", "--data", data, tmp_path / "backup.zip")
    assert (later.returncode, later.stderr, list(key.parent.iterdir())) == (0, "", [])
    restore = ("restore", tmp_path / "backup.zip", "--data", tmp_path / "recovered")
    assert "--key FILE" in gridchallenge(*restore).stderr
    manual.command("operator.md", "restore --data recovered").run(tmp_path, environment())
    manual.command("operator.md", "age --decrypt").run(tmp_path, environment())
    with zipfile.ZipFile(tmp_path / "plain.zip") as archive:
        for name in ("keys/secret-key", "keys/backup-recipients"):
            assert archive.read(f"files/{name}") == (tmp_path / "recovered" / name).read_bytes()


def test_an_unencrypted_backup_is_a_zip_file_and_needs_no_key(original, tmp_path):
    assert not zipfile.is_zipfile(original / "backup.zip")
    assert succeeds("backup", "--data", original / "data", tmp_path, "--unencrypted")["recipients"] == []
    (path,) = tmp_path.glob("gridchallenge-*.zip")
    assert zipfile.is_zipfile(path)
    assert succeeds("restore", path, "--data", tmp_path / "new", XDG_CONFIG_HOME=str(tmp_path))["rows"]


def test_nothing_is_overwritten_or_made_by_a_slip(original, tmp_path):
    data, backup = original / "data", original / "backup.zip"
    assert "is not empty" in gridchallenge("restore", backup, "--data", data).stderr
    assert "exists already" in gridchallenge("backup", backup, "--data", data).stderr
    assert "not a portal's" in gridchallenge("backup", tmp_path, "--data", tmp_path / "typo").stderr
    assert not list(tmp_path.iterdir())
    (tmp_path / "restore-unfinished").touch()
    assert "didn't finish" in gridchallenge("serve", "--data", tmp_path, "--port", 0).stderr


def test_every_release_s_data_folder_and_backup_open_whole(tmp_path):
    assert RELEASES
    copy_migrated_database(tmp_path / "new")
    for release in RELEASES:
        folder = tmp_path / release.stem
        shutil.unpack_archive(release, folder)
        assert gridchallenge("process", "migrate", "--data", folder / "data").returncode == 0
        succeeds("restore", folder / "backup.zip", "--data", folder / "restored")
        for data in ("data", "restored"):
            assert schema(folder / data) == schema(tmp_path / "new")
            assert in_portal(folder / data, "look") == json.loads((folder / "seen.json").read_text())
