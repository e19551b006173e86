"""Runs inside a lab site: kill the agent before each of its writes in turn, and see that it recovers."""

import itertools
import json
import os
import pwd
import subprocess
import sys
import tempfile

PROGRAM = "/usr/local/sbin/gridchallenge-agent"
sys.path.insert(0, PROGRAM)
from agent import verbs  # noqa: E402
from agent.core import system  # noqa: E402

FIELDS = {"/etc/passwd": 7, "/etc/shadow": 9, "/etc/group": 4, "/etc/gshadow": 4}
MAPFILE = "/etc/grid-security/grid-mapfile"
WRITES = {"os.rename", "os.remove", "os.mkdir", "os.chown", "os.chmod", "subprocess.Popen"}


def read(path):
    with open(path) as file:
        return file.read()


def ask(request, kill_at=None):
    """Return the reply, or None if the agent was killed first."""
    with tempfile.TemporaryFile("w+") as output:
        if (child := os.fork()) == 0:
            writes = itertools.count()

            def audit(event, arguments):
                if (event in WRITES or (event == "open" and arguments[2] & os.O_CREAT)) and next(
                    writes
                ) == kill_at:
                    os.kill(os.getpid(), 9)

            sys.addaudithook(audit)
            print(json.dumps(verbs.answer(json.dumps(request).encode())), file=output, flush=True)
            os._exit(0)
        os.waitpid(child, 0)
        output.seek(0)
        return json.loads(output.read() or "null")


def check_files(originals):
    for path, original in originals.items():
        text = read(path)
        assert text.startswith(original), path
        for line in text[len(original) :].splitlines(keepends=True):
            assert line.endswith("\n"), line
            assert path == MAPFILE or line.count(":") + 1 == FIELDS[path], line


def main(base, account):
    system.start_clean()
    originals = {path: read(path) for path in (*FIELDS, MAPFILE)}
    generations, uids, kills = itertools.count(1), [], dict.fromkeys(("active", "suspended", "teardown"), 0)
    name = account["name"]
    for point in itertools.count():
        before = sum(kills.values())
        for step in kills:
            wanted = {"verb": "apply", "accounts": [{**account, "state": step}]}
            wanted = {"verb": "teardown", "names": [name]} if step == "teardown" else wanted
            request = {**base, **wanted, "generation": next(generations)}
            kills[step] += ask(request, point) is None
            check_files(originals)
            reply = ask(request)
            assert reply["ok"], (step, point, reply)
            if step == "teardown":
                assert reply["gone"] == [name], (point, reply)
                assert {path: read(path) for path in originals} == originals, point
                assert os.listdir("/home") == ["judge"], point
                continue
            assert reply["accounts"][name]["state"] == {"active": "ready"}.get(step, step), (point, reply)
            assert ask(request)["changes"] == [], (step, point)
            assert (name in read(MAPFILE)) == (step == "active")
            if step == "active":
                uids.append(pwd.getpwnam(name).pw_uid)
                assert os.stat(f"/home/{name}/.profile").st_uid == uids[-1]
                subprocess.run("pwck -qr && grpck -r", shell=True, check=True)
        if sum(kills.values()) == before:
            break
    assert len(set(uids)) == len(uids)
    return kills


if __name__ == "__main__":
    print(json.dumps(main(*json.load(sys.stdin))))
