"""Throwaway PostgreSQL and Redis servers, on Unix sockets.

`python -m tests.support.servers pytest ...` runs a command as on a scaled-out portal: the tests are then on
PostgreSQL, and every RunningPortal gets a database there, a Redis and two workers.
"""

import os
import pwd
import shutil
import signal
import subprocess
import sys
import tempfile
import uuid
from pathlib import Path

import psycopg
import redis

from tests.support.waiting import until

VARIABLE = "TEST_POSTGRES_SOCKETS"


def _ending_with_us(signal_name, *argv, user=None):
    become = [f"--reuid={user.pw_uid}", f"--regid={user.pw_gid}", "--clear-groups"] if user else []
    return ["setpriv", *become, f"--pdeathsig={signal_name}", *map(str, argv)]


class Postgres:
    def __init__(self, folder=None):
        self.folder = folder

    @classmethod
    def shared(cls):
        """The one that this run of the tests is on, or None."""
        return cls(Path(os.environ[VARIABLE])) if VARIABLE in os.environ else None

    def __enter__(self):
        found = [*sorted(Path("/usr/lib/postgresql").glob("*/bin/initdb"))[::-1], shutil.which("initdb")]
        assert found[0], "PostgreSQL is not installed."
        programs = Path(found[0]).resolve().parent
        self.folder = Path(tempfile.mkdtemp(prefix="gridchallenge-postgres-", dir="/tmp"))
        user = pwd.getpwnam("nobody") if os.geteuid() == 0 else None  # It refuses to run as root.
        if user:
            os.chown(self.folder, user.pw_uid, user.pw_gid)
        data = self.folder / "data"
        create = [programs / "initdb", data, "--username=portal", "--auth=trust", "--no-sync"]
        create += ["--encoding=UTF8", "--locale=C.UTF-8"]
        subprocess.run(_ending_with_us("KILL", *create, user=user), check=True, capture_output=True, cwd="/")
        settings = ["listen_addresses=", "fsync=off", "max_connections=400", "autovacuum=off", "jit=off"]
        argv = [programs / "postgres", "-D", data, "-k", self.folder, *(f"--{each}" for each in settings)]
        self.process = subprocess.Popen(
            _ending_with_us("QUIT", *argv, user=user), stderr=subprocess.DEVNULL, cwd="/"
        )
        until(self._answers, 120, "PostgreSQL to start")
        return self

    def __exit__(self, *_):
        self.process.send_signal(signal.SIGQUIT)
        self.process.wait(60)
        shutil.rmtree(self.folder)

    def url(self, database="postgres"):
        return f"postgres://portal@/{self.folder}/{database}"

    def connect(self, database="postgres"):
        return psycopg.connect(host=str(self.folder), user="portal", dbname=database, autocommit=True)

    def new_database(self, template="template1"):
        """The URL of a copy of the database `template`, which by default is empty."""
        name = f"portal_{uuid.uuid4().hex}"
        with self.connect() as connection:
            connection.execute(f"CREATE DATABASE {name} TEMPLATE {template}")
        return self.url(name)

    def _answers(self):
        assert self.process.poll() is None, "PostgreSQL ended."
        try:
            self.connect().close()
        except psycopg.OperationalError:
            return False
        return True


class Redis:
    def __enter__(self):
        self.folder = Path(tempfile.mkdtemp(prefix="gridchallenge-redis-", dir="/tmp"))
        self.socket = self.folder / "redis.sock"
        self.url = f"redis+socket://{self.socket}"
        self.client = redis.Redis(unix_socket_path=str(self.socket))
        self.start()
        return self

    def __exit__(self, *_):
        self.kill()
        shutil.rmtree(self.folder)

    def start(self):
        self.socket.unlink(missing_ok=True)
        argv = ["redis-server", "--port", 0, "--unixsocket", self.socket, "--save", "", "--dir", self.folder]
        self.process = subprocess.Popen(_ending_with_us("KILL", *argv), stdout=subprocess.DEVNULL)
        until(self.socket.exists, 60, "Redis to start")

    def kill(self):
        self.process.kill()
        self.process.wait()


if __name__ == "__main__":
    with Postgres() as postgres:
        status = subprocess.call(sys.argv[1:], env=os.environ | {VARIABLE: str(postgres.folder)})
    sys.exit(status)
