"""What an earlier release stored reads the same today, and its unfinished runs finish."""

import contextlib
import json
import shutil
import sqlite3
from datetime import UTC, datetime, timedelta

import pytest

from tests.support.paths import INPUTS
from tests.support.releases import busy_portal
from tests.support.releases.sample_folder import gridchallenge, in_portal
from tests.support.servers import Postgres

pytestmark = pytest.mark.slow
PLAYED = sorted((INPUTS / "releases/played").glob("*.zip"))


def lost(old, new, path=""):
    """Where `new` doesn't say all that `old` did. It may say more."""
    if isinstance(old, dict) and isinstance(new, dict):
        return [one for key in old for one in lost(old[key], new.get(key, "missing"), f"{path}/{key}")]
    if isinstance(old, list) and isinstance(new, list) and len(old) == len(new):
        return [
            one
            for index, pair in enumerate(zip(old, new, strict=True))
            for one in lost(*pair, f"{path}/{index}")
        ]
    return [] if old == new else [(path, old, new)]


def verified(archive):
    done = gridchallenge("verify", archive, "--json")
    assert done.returncode == 0, done.stderr
    return json.loads(done.stdout)["boards"]


@pytest.mark.parametrize("release", PLAYED, ids=lambda path: path.stem)
def test_its_tokens_passwords_entries_and_published_ranks_are_whole(release, tmp_path):
    shutil.unpack_archive(release, tmp_path)
    answers, demo = (json.loads((tmp_path / name).read_text()) for name in ("answers.json", "data/demo.json"))
    assert answers["organiser"]["results"]["published_at"]
    assert gridchallenge("process", "migrate", "--data", tmp_path / "data").returncode == 0
    key = [f"--key={path}" for path in tmp_path.glob("backup-key.txt")]
    done = gridchallenge("restore", tmp_path / "backup.zip", "--data", tmp_path / "restored", *key)
    assert done.returncode == 0, done.stderr
    for name in ("data", "restored"):
        seen = in_portal(tmp_path / name, "ask_again", GRIDCHALLENGE_PUBLIC_URL=demo["url"])
        assert lost(answers, seen["answers"]) == []
        assert (seen["pages"], seen["logins"]) == ([200], [True] * 3)
        assert lost(verified(tmp_path / "results.zip"), verified(tmp_path / f"{name}.zip")) == []


@pytest.mark.parametrize("way", ["in place", "restored into PostgreSQL"])
def test_runs_that_were_queued_or_running_finish_or_are_retried(way, tmp_path):
    """Of the jobs that were running, `running_ends` left its result on the site, and the others died."""
    shutil.unpack_archive(INPUTS / "releases/busy/0.1.0.zip", tmp_path)
    with contextlib.ExitStack() as stack:
        if way == "in place":
            data, env = tmp_path / "data", {}
            done = gridchallenge("process", "migrate", "--data", data)
        else:
            url = (Postgres.shared() or stack.enter_context(Postgres())).new_database()
            data, env = tmp_path / "restored", {"DATABASE_URL": url}
            done = gridchallenge("restore", tmp_path / "backup.zip", "--data", data, **env)
        assert done.returncode == 0, done.stderr
        seen = in_portal(data, "finish_runs", busy_portal.__name__, **env)
    assert seen["entries"] == {  # The verdict, the faults that were counted, and the run that counts.
        "queued.py": ["accepted", 0, "old", "gamma"],
        "running_ends.py": ["accepted", 0, "old", "gamma"],
        "running_lost.py": ["accepted", 1, "new", "gamma"],
        "queued_across.py": ["accepted", 0, "new", "alpha", "beta"],
        "running_across.py": ["accepted", 0, "new", "alpha", "beta"],
        "over_across.py": ["accepted", 0, "old", "alpha", "beta"],
    }
    assert seen["practice"] == {  # The state, how many processes greeted, and the run.
        "queued.py": ["done", 1, "old", "gamma"],
        "running_ends.py": ["done", 1, "old", "gamma"],
        "queued_across.py": ["done", 2, "new", "alpha", "beta"],
        "over_across.py": ["done", 2, "old", "alpha", "beta"],
    }
    assert seen["left"] == list(tmp_path.glob("sites/*/work/runs/*")) == []


def test_an_old_backup_whose_rows_migrations_change_is_restored_into_postgresql(tmp_path):
    """There a restore is one transaction, in which a table with unchecked changes can't be altered."""
    shutil.unpack_archive(PLAYED[0], tmp_path)
    with contextlib.closing(sqlite3.connect(tmp_path / "data/portal.sqlite3")) as database:
        database.executescript(
            """INSERT INTO accounts_person (password, email, name, account_stem, is_organiser, is_active,
                joined_at, erased_at) VALUES ('', '9@erased.invalid', '', '', 0, 0, '2020-01-01',
                '2020-01-02');
            UPDATE contest_submission
                SET report = json_set(report, '$.note', 'account gc-gone used 1 s of CPU');"""
        )
    done = gridchallenge("backup", "--data", tmp_path / "data", tmp_path / "old.zip", "--unencrypted")
    assert done.returncode == 0, done.stderr
    with contextlib.ExitStack() as stack:
        url = (Postgres.shared() or stack.enter_context(Postgres())).new_database()
        done = gridchallenge("restore", tmp_path / "old.zip", "--data", tmp_path / "new", DATABASE_URL=url)
        assert done.returncode == 0, done.stderr
        dump = ("manage", "--data", tmp_path / "new", "dumpdata", "contest.submission")
        assert "account [erased] used" in gridchallenge(*dump, DATABASE_URL=url).stdout


def test_a_token_from_before_expiry_gets_90_days_unless_the_password_has_changed_since(tmp_path):
    shutil.unpack_archive(PLAYED[0], tmp_path)
    with contextlib.closing(
        sqlite3.connect(tmp_path / "data/portal.sqlite3", isolation_level=None)
    ) as database:
        database.execute("UPDATE accounts_apitoken SET created_at = '2020-01-01 00:00:00'")
        database.executemany(
            "INSERT INTO accounts_auditentry (at, action, detail, person_id)"
            " SELECT ?, 'password.reset', '', id FROM accounts_person WHERE email = ?",
            [
                ("2019-01-01 00:00:00", "juror@example.org"),
                ("2021-01-01 00:00:00", "participant@example.org"),
            ],
        )
        assert gridchallenge("process", "migrate", "--data", tmp_path / "data").returncode == 0
        rows = database.execute(
            "SELECT email, expires_at FROM accounts_apitoken JOIN accounts_person p ON p.id = person_id"
        ).fetchall()
    now = datetime.now(UTC).replace(tzinfo=None)
    days = {
        email.split("@")[0]: round((datetime.fromisoformat(at) - now) / timedelta(days=1))
        for email, at in rows
    }
    assert days == {"organiser": 90, "juror": 90, "participant": 0}
