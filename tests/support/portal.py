"""A real portal in its own processes: gunicorn, worker, beat and broker, and for the demo its lab."""

import contextlib
import fcntl
import json
import os
import re
import shutil
import sqlite3
import subprocess
import sys
import urllib.error
import urllib.request
from pathlib import Path

from testbed.lab import Lab
from tests.support.servers import Postgres, Redis
from tests.support.waiting import until

COMMAND = (sys.executable, "-m", "portal.cli")
# Names the folder where a run of the tests keeps its migrated databases. Benchmarks have none.
TEMPLATES_VARIABLE = "TEST_DATABASE_TEMPLATES"


def environment(**extra):
    """What a user's shell would have: nothing of the tests' own Django."""
    ours = ("DJANGO_", "GRIDCHALLENGE_", "CELERY_", "DATABASE_URL", "REDIS_URL", "EMAIL_URL")
    return {name: value for name, value in os.environ.items() if not name.startswith(ours)} | extra


def _migrated(postgres=None):
    """The name of a PostgreSQL database, or else the path of a SQLite file, that has tables and no rows.

    Migrating takes seconds, so the first test that asks does it for all of the run's workers.
    """
    folder = Path(os.environ[TEMPLATES_VARIABLE], "postgresql" if postgres else "sqlite")
    with folder.with_suffix(".name").open("a+") as note:
        fcntl.flock(note, fcntl.LOCK_EX)
        note.seek(0)
        if not (name := note.read()):
            env = {"DATABASE_URL": postgres.new_database()} if postgres else {}
            argv = [*COMMAND, "process", "migrate", "--data", folder]
            subprocess.run(argv, env=environment(**env), check=True)
            name = env["DATABASE_URL"].rpartition("/")[2] if postgres else str(folder / "portal.sqlite3")
            note.write(name)
    return name


def copy_migrated_database(data):
    """Give the data folder `data` the SQLite database that migrating would make."""
    data.mkdir(mode=0o700, parents=True, exist_ok=True)
    shutil.copy(_migrated(), data)


def schema(data):
    """The columns, keys and indexes of a data folder's database, which must not depend on how it was made."""
    parts = {
        "c.name, c.type, c.`notnull`, c.pk": "pragma_table_info(t.name) c",
        "k.`from`, k.`table`, k.`to`": "pragma_foreign_key_list(t.name) k",
        "i.`unique`, i.partial, c.seqno, c.name": "pragma_index_list(t.name) i, pragma_index_info(i.name) c",
    }
    with contextlib.closing(sqlite3.connect(data / "portal.sqlite3")) as database:
        return [
            set(
                database.execute(
                    f"SELECT t.name, {what} FROM sqlite_master t, {source} WHERE t.type = 'table'"
                )
            )
            for what, source in parts.items()
        ]


class RunningPortal:
    def __init__(self, folder, *arguments, command=COMMAND, env=None, runs_migrations=False):
        """`arguments` start with `serve` or `demo`.

        A new portal starts from a migrated database, unless it `runs_migrations`.
        """
        self.uses_template = TEMPLATES_VARIABLE in os.environ and not runs_migrations
        self.folder, self.data, self.command, self.arguments = folder, folder / "data", command, arguments
        self.env = environment(XDG_CONFIG_HOME=str(folder / "config")) | (env or {})
        self.lab = Lab(self.data / "lab")
        self.servers, self.redis, self.process = contextlib.ExitStack(), None, None

    def __enter__(self):
        try:
            if (postgres := Postgres.shared()) and "DATABASE_URL" not in self.env:
                self._scale_out(postgres)
            elif self.uses_template and "DATABASE_URL" not in self.env and not self.data.exists():
                copy_migrated_database(self.data)
            return self.start()
        except BaseException:
            self.__exit__()
            raise

    def __exit__(self, *_):
        with self.servers:
            if self.process:
                self.stop()
                print(self.output)  # pytest shows it if the test has failed.
            self.lab.destroy()

    def _scale_out(self, postgres):
        url = postgres.new_database(_migrated(postgres)) if self.uses_template else postgres.new_database()
        self.env |= {"DATABASE_URL": url, "GRIDCHALLENGE_WORKERS": "2"}
        if self.env.get("GRIDCHALLENGE_BROKER") != "spool":
            self.redis = self.servers.enter_context(Redis())
            self.env["REDIS_URL"] = self.redis.url

    def start(self):
        argv = [*self.command, *self.arguments, "--data", str(self.data), "--port", "0"]
        with (self.folder / "portal.log").open("w") as log:
            self.process = subprocess.Popen(
                argv, stdin=subprocess.DEVNULL, stdout=log, stderr=log, env=self.env, cwd=self.folder
            )
        until(lambda: "Ctrl-C" in self.output or self.process.poll() is not None, 600, "the portal to start")
        assert self.process.poll() is None, self.output
        self.url = re.search(r"is at (http://[\d.:]+)", self.output)[1]
        return self

    def stop(self):
        self.process.terminate()
        self.process.wait(60)

    @property
    def output(self):
        return (self.folder / "portal.log").read_text()

    @property
    def demo(self):
        return json.loads((self.data / "demo.json").read_text())

    def token(self, role):
        """A role may also be the number of one of the further people, from 1."""
        return (self.demo["participants"][role - 1] if isinstance(role, int) else self.demo[role])["token"]

    def run(self, *arguments, role="participant", **options):
        """Run a client command as one of the demo's logins, or with no token if `role` is None."""
        login = {"GRIDCHALLENGE_URL": self.url, "GRIDCHALLENGE_TOKEN": self.token(role)} if role else {}
        argv = [*self.command, *map(str, arguments)]
        return subprocess.run(
            argv,
            env=self.env | login,
            cwd=self.folder,
            capture_output=True,
            text=True,
            timeout=600,
            **options,
        )

    def json(self, *arguments, role="participant", status=0):
        done = self.run(*arguments, "--json", role=role)
        assert done.returncode == status, done.stdout + done.stderr
        return json.loads(done.stdout)

    def api(self, method, path, body=None, role="organiser"):
        headers = {"Authorization": f"Bearer {self.token(role)}", "Content-Type": "application/json"}
        data = None if body is None else json.dumps(body).encode()
        request = urllib.request.Request(f"{self.url}/api/v1/{path}", data, headers, method=method)
        try:
            with urllib.request.build_opener(urllib.request.ProxyHandler({})).open(request) as reply:
                return json.load(reply)
        except urllib.error.HTTPError as error:
            raise AssertionError(error.read().decode()) from error


def stock_ssh(*arguments, key):
    """OpenSSH's own client, with nothing from this machine's agent or keys."""
    options = ["-o", "BatchMode=yes", "-o", "IdentitiesOnly=yes", "-o", "IdentityAgent=none", "-i", str(key)]
    return subprocess.run(
        ["ssh", *options, *map(str, arguments)], capture_output=True, text=True, timeout=120
    )
