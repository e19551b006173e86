"""Makes a small data folder with something of every kind in it, as this release stores it.

`python -m tests.support.releases.sample_folder tests/inputs/releases/VERSION.zip` keeps one, with its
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


def in_portal(data, function, module=__spec__.name, **env):
    """Call one of a module's functions in a process whose Django is on `data`."""
    code = f"import django, json; django.setup(); import {module} as m; print(json.dumps(m.{function}()))"
    env = environment(GRIDCHALLENGE_DATA=str(data), DJANGO_SETTINGS_MODULE="portal.settings", **env)
    return json.loads(subprocess.run([sys.executable, "-c", code], env=env, stdout=-1, check=True).stdout)


def make(data):
    done = gridchallenge("process", "migrate", "--data", data)
    assert done.returncode == 0, done.stderr
    in_portal(data, "fill")


def fill():
    from django.test import override_settings

    from tests.support.routes.world import World

    with override_settings(PASSWORD_HASHERS=["django.contrib.auth.hashers.MD5PasswordHasher"]):
        World().site.portal_key("judge")  # The keys are made when first used.


def look():
    """What an organiser finds there, through pages, downloads and keys."""
    import hashlib

    from django.test import Client
    from django.urls import reverse

    from accounts.core import audit
    from accounts.models import Person
    from portal.contest.models import Submission, storage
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


def ask_again():
    """What played_event.py asked, with the same tokens. Its files are beside the data folder."""
    from django.conf import settings
    from django.test import Client
    from django.urls import reverse

    from accounts.models import Event, Person
    from portal.contest.models import Runoff, Submission
    from portal.contest.models.practice import PracticeRun

    kept, client = settings.DATA_DIR.parent, Client(SERVER_NAME="localhost")
    demo, asked = (json.loads((kept / name).read_text()) for name in ("data/demo.json", "answers.json"))
    people = {role: Person.objects.get(email=demo[role]["email"]) for role in demo if role != "url"}

    def get(role, route):
        event = f"?event={Event.objects.get().slug}"
        return client.get(
            f"/api/v1/{route}{event}", headers={"Authorization": f"Bearer {demo[role]['token']}"}
        )

    (kept / f"{settings.DATA_DIR.name}.zip").write_bytes(get("organiser", "results/archive.zip").getvalue())
    client.force_login(people["organiser"])
    rows = [row for model in (Event, Submission, Runoff, PracticeRun) for row in model.objects.all()]
    pages = [row.get_absolute_url() for row in rows]
    pages += [reverse("leaderboard", args=[Event.objects.get().slug, "objects"]), reverse("tokens")]
    return {
        "answers": {role: {route: get(role, route).json() for route in asked[role]} for role in asked},
        "pages": sorted({client.get(page).status_code for page in pages}),
        "logins": [person.check_password(demo[role]["password"]) for role, person in people.items()],
    }


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        make(folder / "data")
        (folder / "seen.json").write_text(json.dumps(in_portal(folder / "data", "look"), indent=1))
        assert (
            gridchallenge(
                "backup", "--data", folder / "data", folder / "backup.zip", "--unencrypted"
            ).returncode
            == 0
        )
        for passing in ("cache", "spool"):
            shutil.rmtree(folder / "data" / passing, ignore_errors=True)
        shutil.make_archive(os.path.splitext(sys.argv[1])[0], "zip", folder)
