"""Plays the demo's event through to published results, and keeps what is stored and what the API answers.

`python -m tests.support.releases.played_event tests/inputs/releases/played/VERSION.zip`, in a checkout of
that release, keeps one for later releases to open. Its keys guard nothing.
"""

import json
import shutil
import subprocess
import sys
import tempfile
from pathlib import Path

import requests

from tests.support.paths import CHECKOUT
from tests.support.portal import RunningPortal
from tests.support.waiting import until

SAMPLES = CHECKOUT / "portal/problems/objects/samples"
READINGS = {
    "participant": ["me", "me/keys", "submissions", "runs", "leaderboard", "problems", "announcements"],
    "organiser": [
        "events",
        "people",
        "registrations",
        "teams",
        "submissions",
        "runoffs",
        "rejudges",
        "results",
    ],
}
PASSING = ("lab", "cache", "spool", "serve.lock", "runtime.json", "pulse", "redis-*")


def play(portal):
    def call(method, route, role="organiser", **body):
        headers = {"Authorization": f"Bearer {portal.demo[role]['token']}"}
        answer = requests.request(method, f"{portal.url}/api/v1/{route}", headers=headers, json=body or None)
        assert answer.ok, (route, answer.text)
        return answer

    def rows(name):
        return call("GET", name).json()[name]

    (portal.folder / "wrong.c").write_text('#include <stdio.h>\nint main(void) { puts("7"); }\n')
    subprocess.run(["ssh-keygen", "-q", "-N", "", "-C", "laptop", "-f", portal.folder / "id"], check=True)
    portal.json("key", "add", "id.pub")
    for entry in (SAMPLES / "tuned.c", "wrong.c"):
        portal.json("submit", entry)
    until(lambda: all(row["verdict"] for row in rows("submissions")), 900)
    portal.run("run", SAMPLES / "plain.c")
    call("POST", "announcements", title="The final", text="It starts **now**.")
    call("POST", "problems/objects/runoffs", stage="final")
    until(lambda: rows("runoffs")[0]["state"] == "done", 900)
    call("POST", "results/publish")
    (portal.folder / "results.zip").write_bytes(call("GET", "results/archive.zip").content)
    routes = READINGS | {
        "organiser": [
            *READINGS["organiser"],
            *(f"{name}/{row['id']}" for name in ("submissions", "runoffs") for row in rows(name)),
        ]
    }
    return {role: {route: call("GET", route, role).json() for route in own} for role, own in routes.items()}


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as name:
        work, kept = Path(name), Path(name, "kept")
        kept.mkdir()
        with RunningPortal(work, "demo", "--sites", "1") as portal:
            (kept / "answers.json").write_text(json.dumps(play(portal), indent=1))
            portal.json("backup", "--data", portal.data, kept / "backup.zip")
        shutil.copy(work / "results.zip", kept)
        shutil.copytree(portal.data, kept / "data", ignore=shutil.ignore_patterns(*PASSING))
        for key in work.glob("config/gridchallenge/backup-key-*"):
            shutil.copy(key, kept / "backup-key.txt")
        shutil.make_archive(sys.argv[1].removesuffix(".zip"), "zip", kept)
