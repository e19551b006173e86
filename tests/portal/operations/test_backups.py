import contextlib
import json
import shutil
import sqlite3
import stat
import zipfile
from pathlib import Path

import pytest

from tests.portal.operations.sample_folder import gridchallenge, in_portal, make
from tests.support import manual
from tests.support.portal import environment
from tests.support.servers import Postgres

pytestmark = pytest.mark.slow
RELEASES = sorted((Path(__file__).parents[2] / "inputs/releases").glob("*.zip"))
CHANGED_BY_A_RESTORE = ("database/accounts_auditentry.jsonl", "database/testbed_provisioning.jsonl")


def succeeds(*arguments, **env):
    done = gridchallenge(*arguments, "--json", **env)
    assert done.returncode == 0, done.stderr
    return json.loads(done.stdout)


def contents(path):
    with zipfile.ZipFile(path) as archive:
        found = {name: archive.read(name) for name in archive.namelist() if name != "backup.json"}
    # PostgreSQL reorders the keys of a JSON column.
    return {
        k: [*map(json.loads, v.splitlines())] if k.startswith("database/") else v for k, v in found.items()
    }


@pytest.fixture(scope="module")
def original(tmp_path_factory):
    folder = tmp_path_factory.mktemp("original")
    make(folder / "data")
    with contextlib.closing(sqlite3.connect(folder / "data/portal.sqlite3")) as writer:
        writer.execute("UPDATE accounts_person SET name = 'Never committed'")  # It holds the write lock.
        manual.command("deployment.md", "gridchallenge backup").run(folder, environment())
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

    manual.command("deployment.md", "gridchallenge restore").given({"backup.zip": "second.zip"}).run(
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


def test_a_backup_made_before_an_upgrade_s_migrations_is_restored_and_migrated(original, tmp_path):
    old = shutil.copytree(original / "data", tmp_path / "old")
    assert gridchallenge("manage", "migrate", "testbed", "0002", GRIDCHALLENGE_DATA=str(old)).returncode == 0
    succeeds("backup", "--data", old, tmp_path / "old.zip")
    with zipfile.ZipFile(tmp_path / "old.zip") as archive:
        assert ["testbed", "0003_job_indexes"] not in json.loads(archive.read("backup.json"))["migrations"]
    env = {"DATABASE_URL": server.new_database()} if (server := Postgres.shared()) else {}
    succeeds("restore", tmp_path / "old.zip", "--data", tmp_path / "new", **env)
    done = gridchallenge("manage", "migrate", "--check", GRIDCHALLENGE_DATA=str(tmp_path / "new"), **env)
    assert done.returncode == 0, done.stderr
    assert in_portal(tmp_path / "new", "look", **env) == in_portal(original / "data", "look")


def _rewritten(source, target, **changes):
    with zipfile.ZipFile(source) as old, zipfile.ZipFile(target, "w") as new:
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
    shutil.copy(original / "backup.zip", tmp_path / "escaping")
    with zipfile.ZipFile(tmp_path / "escaping", "a") as archive:
        archive.writestr("files/../outside", "")
    causes = {"short": "cut short", "flipped": "damaged", "absent": "No such file", "escaping": "outside"}
    for name, cause in (causes | dict.fromkeys(("format", "later"), "later release")).items():
        done = gridchallenge("restore", tmp_path / name, "--data", tmp_path / "data")
        assert (done.returncode, cause in done.stderr, "Traceback" in done.stderr) == (1, True, False), name
        assert not [*tmp_path.glob("data/*"), *tmp_path.glob("outside")]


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
    for release in RELEASES:
        folder = tmp_path / release.stem
        shutil.unpack_archive(release, folder)
        assert gridchallenge("process", "migrate", "--data", folder / "data").returncode == 0
        succeeds("restore", folder / "backup.zip", "--data", folder / "restored")
        for data in ("data", "restored"):
            assert in_portal(folder / data, "look") == json.loads((folder / "seen.json").read_text())
