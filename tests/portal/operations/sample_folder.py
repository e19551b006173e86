"""Makes a small data folder with something of every kind in it, as this release stores it.

`python -m tests.portal.operations.sample_folder tests/inputs/releases/VERSION.zip` keeps one, with its
backup, for later releases to open. Its keys guard nothing.
"""

import json
import os
import shutil
import subprocess
import sys
import tempfile
from pathlib import Path

from tests.support.portal import COMMAND, environment


def gridchallenge(*arguments, **env):
    argv = [*COMMAND, *map(str, arguments)]
    return subprocess.run(argv, env=environment(**env), capture_output=True, text=True, timeout=600)


def in_portal(data, function, **env):
    """Call one of this module's functions in a process whose Django is on `data`."""
    code = (
        f"import django, json; django.setup(); import {__spec__.name} as m; print(json.dumps(m.{function}()))"
    )
    env = environment(GRIDCHALLENGE_DATA=str(data), DJANGO_SETTINGS_MODULE="portal.settings", **env)
    return json.loads(subprocess.run([sys.executable, "-c", code], env=env, stdout=-1, check=True).stdout)


def make(data):
    done = gridchallenge("process", "migrate", "--data", data)
    assert done.returncode == 0, done.stderr
    in_portal(data, "fill")


def fill():
    from django.test import override_settings

    from tests.portal.routes.world import World

    with override_settings(PASSWORD_HASHERS=["django.contrib.auth.hashers.MD5PasswordHasher"]):
        World().site.portal_key("judge")  # The keys are made when first used.


def look():
    """What an organiser finds there, through pages, downloads and keys."""
    import hashlib

    from django.test import Client
    from django.urls import reverse

    from accounts import audit
    from accounts.models import Person
    from portal.contest import storage
    from portal.contest.models import Submission
    from testbed.models import Site

    client, organiser = (
        Client(SERVER_NAME="localhost"),
        Person.objects.filter(is_organiser=True).earliest("pk"),
    )
    client.force_login(organiser)
    audit.record(organiser, "sample.opened")  # A new row must not collide with an old one's number.
    pages = [reverse(name, args=["main"]) for name in ("event", "people", "submissions", "free-progress")]
    pages += [
        reverse("audit"),
        *(row.get_absolute_url() for row in [*Site.objects.all(), *Submission.objects.all()]),
    ]
    return {
        "pages": sorted({client.get(page).status_code for page in pages}),
        "people": list(Person.objects.order_by("pk").values_list("email", "name")),
        "entries": [
            [
                entry.pk,
                entry.received_at.isoformat(),
                entry.verdict,
                entry.times,
                hashlib.sha256(storage.path(entry.sha256).read_bytes()).hexdigest(),
            ]
            for entry in Submission.objects.order_by("pk")
        ],
        "keys": {site.name: site.portal_key("judge") for site in Site.objects.all()},
    }


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        make(folder / "data")
        (folder / "seen.json").write_text(json.dumps(in_portal(folder / "data", "look"), indent=1))
        assert gridchallenge("backup", "--data", folder / "data", folder / "backup.zip").returncode == 0
        for passing in ("cache", "spool"):
            shutil.rmtree(folder / "data" / passing, ignore_errors=True)
        shutil.make_archive(os.path.splitext(sys.argv[1])[0], "zip", folder)
