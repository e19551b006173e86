"""The demo's event, its logins and its sample teams. The samples' times are measured like anyone's."""

import io
import json
import secrets
from datetime import timedelta
from pathlib import Path
from typing import Any

from django.contrib.auth.hashers import PBKDF2PasswordHasher
from django.db import transaction
from django.utils import timezone

from accounts import first_start, jurors, private_files, registrations, tokens
from accounts.models import Event, Person, Team
from portal.cli.errors import CommandError
from portal.contest import practice, submissions
from portal.workflows import events

SLUG = "demo"
DESCRIPTION = """\
Make a program as fast as you can, on machines lent by several institutions.

**Regular routine.** Solve the set problem. Your entry is built on a site, run in a sandbox on hidden inputs
and ranked by its measured time.

**Free routine.** Do something remarkable with the sites and write it up. A jury scores it.

This is a demonstration. Its sites are small Linux systems on the portal's own machine, and the teams marked
*sample* sent the programs that come with the problem.
"""
SAMPLE_TEAMS = {"plain.c": "Sample: plain C", "tuned.c": "Sample: tuned C", "openmp.c": "Sample: OpenMP"}


def event() -> Event:
    return Event.objects.earliest("pk")


def ensure(logins_path: Path) -> dict[str, Any]:
    """Create the event unless this folder already has it, and return the logins by role."""
    if not Person.objects.exists():
        with transaction.atomic():
            private_files.write(logins_path, json.dumps(_create()).encode())
    if not logins_path.exists():
        raise CommandError(
            "This data folder belongs to a real portal. Give the demo another one with --data."
        )
    return dict(json.loads(logins_path.read_bytes()))


def enter_samples() -> None:
    problem = event().problems.earliest("pk")
    samples = problem.package.samples()
    for team in Team.objects.filter(event=event(), is_sample=True, submissions=None).order_by("pk"):
        for name in (name for name, team_name in SAMPLE_TEAMS.items() if team_name == team.name):
            if not problem.event.has_ended:
                submissions.submit(
                    team.registrations.earliest("pk").person, problem, name, io.BytesIO(samples[name])
                )


def _create() -> dict[str, Any]:
    logins, people = {}, {}
    for role in ("organiser", "participant", "juror"):
        email, password = f"{role}@example.org", secrets.token_hex(12)
        person = first_start.create_verified_person(
            f"Demo {role}", email, None, is_organiser=role == "organiser"
        )
        # A random password needs no slow hash, and three of those would delay the start by seconds.
        person.password = PBKDF2PasswordHasher().encode(password, secrets.token_hex(16), iterations=1000)
        person.save(update_fields=["password"])
        logins[role] = {"email": email, "password": password, "token": tokens.create(person, "demo")}
        people[role] = person
    start = timezone.now().replace(minute=0, second=0, microsecond=0)
    demo = Event(
        name="Demo Challenge",
        slug=SLUG,
        description=DESCRIPTION,
        starts_at=start,
        ends_at=start + timedelta(days=365),
        uses_certificates=True,
    )
    events.create(demo, people["organiser"])
    practice.set_rules(demo, people["organiser"], allows_network=True)  # To show runs across sites.
    jurors.add(demo, people["juror"].email, None)
    registrations.approve(registrations.register(people["participant"], demo), None)
    for file_name, team_name in SAMPLE_TEAMS.items():
        person = first_start.create_verified_person(
            team_name, f"sample-{Path(file_name).stem}@example.org", None
        )
        registration = registrations.register(person, demo)
        Team.objects.filter(pk=registration.team_id).update(is_sample=True)
        registrations.approve(registration, None)
    return logins
