"""Give the runner a job on a lab site, as the judge, the way that the portal does."""

import hashlib
import io
import itertools
import json
import tarfile
import tomllib

from testbed.connection import zipapps
from tests import zoo

DEADLINE = 900
# For a runner on this machine. It would refuse a virtual environment, which its sandbox hides.
SYSTEM = {"PATH": "/usr/bin:/bin"}


def seed(text):
    return hashlib.md5(str(text).encode()).hexdigest()


def job_files(entries, *, problem=None, edit=None, rounds=1, **fields):
    """The files of a run's folder. `edit` changes the parsed problem, as {table: {key: value}}."""
    package = zoo.problem_files() | (problem or {})
    parsed = tomllib.loads(package["problem.toml"].decode())
    for table, values in (edit or {}).items():
        parsed[table] = parsed.get(table, {}) | values if isinstance(values, dict) else values
    job = {
        "version": 1,
        "kind": "judge",
        "problem": parsed,
        "problem_hash": hashlib.sha256(repr(sorted(package.items())).encode()).hexdigest(),
        "cache_dir": "../../cache",
        "machine_lock": None,
        "sandbox": True,
        "extra_paths": [],
        "entries": [{"label": label} for label in entries],
        "seeds": [seed(number) for number in range(rounds)],
        "gate_seed": seed("gate"),
        "remeasure": 0,
        "tolerates_load": True,  # Other tests share the machine.
        "order_seed": 1,
        **fields,
    }
    return {
        "job.json": json.dumps(job).encode(),
        **{f"problem/{name}": content for name, content in package.items()},
        **{f"entries/{label}/{name}": data for label, tree in entries.items() for name, data in tree.items()},
    }


def specimens(*names):
    return {name: zoo.BY_NAME[name].files() for name in names}


def without_namespaces(kind):
    """A command's prefix that imitates user.max_KIND_namespaces = 0, inside a user namespace of its own."""
    script = f"echo 0 > /proc/sys/user/max_{kind}_namespaces; "
    script += 'exec setpriv --inh-caps=-all --ambient-caps=-all "$@"'
    return ["unshare", "--map-current-user", "--keep-caps", "sh", "-ec", script, "sh"]


class Node:
    def __init__(self, lab, site):
        self.lab, self.site = lab, site
        self.numbers = itertools.count()
        self.runner = [site.python, f"{site.work_dir}/runner.pyz"]
        self.unpack(site.work_dir, {"runner.pyz": zipapps.build("runner")})

    def call(self, *argv, user=None, input=None, node=None):
        user = user or self.site.judge_user
        return self.lab.run(self.site.name, argv, user=user, input=input, node=node, timeout=DEADLINE)

    def shell(self, script, *arguments, **options):
        done = self.call("sh", "-ec", script, "sh", *arguments, **options)
        assert done.returncode == 0, done.stderr
        return done.stdout.decode()

    def unpack(self, folder, files):
        output = io.BytesIO()
        with tarfile.open(fileobj=output, mode="w") as archive:
            for name, content in files.items():
                member = tarfile.TarInfo(name)
                member.size, member.mode = len(content), 0o755
                archive.addfile(member, io.BytesIO(content))
        self.shell('mkdir -p "$1"; tar -xmC "$1"', folder, input=output.getvalue())

    def stage(self, files, under=None):
        folder = f"{under or self.site.work_dir}/runs/{next(self.numbers)}"
        self.unpack(folder, files)
        return folder

    def read(self, folder, name="result.json"):
        return json.loads(self.shell('cat "$1"', f"{folder}/{name}"))

    def run(self, folder, prefix=(), user=None):
        done = self.call(*prefix, *self.runner, "run", folder, user=user)
        assert done.returncode == 0, done.stderr
        return self.read(folder)

    def attempt(self, entries, *, prefix=(), user=None, **job):
        return self.run(self.stage(job_files(entries, **job)), prefix, user)

    def judge(self, entries, **job):
        result = self.attempt(entries, **job)
        assert result["status"] == "done", result["fault"]
        return result

    def fault(self, entries, **job):
        result = self.attempt(entries, **job)
        assert (result["status"], result["entries"]) == ("fault", {})
        return result["fault"]

    def start(self, folder, prefix=()):
        """Start the runner detached, and return its process id."""
        return self.shell(
            'setsid "$@" >/dev/null 2>&1 & echo $!', *prefix, *self.runner, "run", folder
        ).strip()

    def wait(self, condition):
        self.shell(f"until {condition}; do sleep 0.02; done 2>/dev/null")

    def result(self, folder):
        self.wait(f"test -e {folder}/result.json")
        return self.read(folder)

    def bubblewrap_without(self, *options):
        """A prefix that puts the real bubblewrap behind a script that doesn't know these options."""
        pattern = "|".join(options)
        script = f"""#!/bin/sh
        [ "$1" = --help ] && {{ /usr/bin/bwrap --help | grep -vE -- '{pattern}'; exit; }}
        for word; do case $word in {pattern}) echo "bwrap: Unknown option $word" >&2; exit 1;; esac; done
        exec /usr/bin/bwrap "$@"
        """
        self.lab.put(self.site.name, "/opt/old/bwrap", script.encode(), 0o755)
        return ["env", "PATH=/opt/old:/usr/bin"]

    def programs(self, node=None):
        """The names of the judge's processes."""
        listing = self.call("ps", "-o", "comm=", "-u", self.site.judge_user, user="root", node=node)
        return listing.stdout.decode().split()


def verdicts(result):
    return {label: entry["verdict"] for label, entry in result["entries"].items()}
