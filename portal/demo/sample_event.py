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

from accounts import private_files
from accounts.errors import Refused
from accounts.models import Event, Person, Role, Team
from accounts.people import first_start, registrations, roles, tokens
from portal.contest.formats.entry_shapes import Wish
from portal.contest.judging import placements, submissions
from portal.contest.models import Problem
from portal.demo import course
from portal.server.errors import CommandError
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
SAMPLE_TEAMS = {"plain": "Sample: plain C", "tuned": "Sample: tuned C", "openmp": "Sample: OpenMP"}


def event() -> Event:
    return Event.objects.earliest("pk")


def organiser() -> Person:
    return Person.objects.filter(is_organiser=True).earliest("pk")


def ensure(logins_path: Path, people: int = 0, *, is_course: bool = False) -> dict[str, Any]:
    """Create the event and `people` extra participants if they are missing. Return the logins by role."""
    if not Person.objects.exists():
        with transaction.atomic():
            private_files.write(logins_path, json.dumps(_create(is_course=is_course)).encode())
    if not logins_path.exists():
        raise CommandError(
            "This data folder belongs to a real portal. Give the demo another one with --data."
        )
    logins = dict(json.loads(logins_path.read_bytes()))
    if is_course and not is_a_course(logins):
        raise CommandError(
            "This data folder has the demo's contest. Give the course another one with --data."
        )
    extra = logins.setdefault("participants", [])
    if len(extra) < people:
        try:
            with transaction.atomic():
                extra += [_extra_participant(number + 1) for number in range(len(extra), people)]
                private_files.write(logins_path, json.dumps(logins).encode())
        except Refused as refusal:
            raise CommandError(f"The demo can't have {people} further people: {refusal}") from refusal
    return logins


def is_a_course(logins: dict[str, Any]) -> bool:
    return "assistant" in logins


def enter_samples(problem: Problem) -> None:
    """Each sample team that has no entry for the problem sends the sample of its name, in any language."""
    teams = Team.objects.filter(event=problem.event, is_sample=True).exclude(submissions__problem=problem)
    for team in () if problem.event.has_ended else teams.order_by("pk"):
        for name, source in problem.package.samples().items():
            if SAMPLE_TEAMS.get(Path(name).stem) == team.name:
                person = team.registrations.earliest("pk").person
                # Of a pool, the tuned sample takes a node of every site, and the others take the default.
                is_wide = problem.package.manifest.shape.pool and team.name == SAMPLE_TEAMS["tuned"]
                wish = Wish(sites=",".join(site.name for site in placements.offered(problem)) * is_wide)
                submissions.receive(person, problem, name, io.BytesIO(source), wish=wish)


def _login(name: str, email: str, *, is_organiser: bool = False) -> tuple[Person, dict[str, str]]:
    password = secrets.token_hex(12)
    person = first_start.create_verified_person(name, email, None, is_organiser=is_organiser)
    # A random password needs no slow hash, which would delay the start by most of a second for each person.
    person.password = PBKDF2PasswordHasher().encode(password, secrets.token_hex(16), iterations=1000)
    person.save(update_fields=["password"])
    return person, {"email": email, "password": password, "token": tokens.create(person, "demo")}


def _extra_participant(number: int) -> dict[str, str]:
    person, login = _login(f"Person {number}", f"person{number}@example.org")
    registration = registrations.register(person, event(), invited=True)
    Team.objects.filter(pk=registration.team_id).update(has_quota=False)
    registrations.approve(registration, None)
    return login


def _create(*, is_course: bool) -> dict[str, Any]:
    logins, people = {}, {}
    for role in ("organiser", "participant", "juror", *["assistant"] * is_course):
        people[role], logins[role] = _login(
            f"Demo {role}", f"{role}@example.org", is_organiser=role == "organiser"
        )
    start = timezone.now().replace(minute=0, second=0, microsecond=0)
    demo = Event(
        name=course.NAME if is_course else "Demo Challenge",
        slug=SLUG,
        description=course.DESCRIPTION if is_course else DESCRIPTION,
        starts_at=start - timedelta(weeks=4),  # So that a deadline can be set in the past.
        ends_at=start + timedelta(days=365),
        uses_certificates=not is_course,
    )
    events.create(demo, people["organiser"])
    roles.grant(people["juror"], Role.JUROR, demo, None)
    registrations.approve(registrations.register(people["participant"], demo), None)
    for sample, team_name in (SAMPLE_TEAMS | course.FURTHER_STUDENTS if is_course else SAMPLE_TEAMS).items():
        person = first_start.create_verified_person(team_name, f"sample-{sample}@example.org", None)
        registration = registrations.register(person, demo)
        # Sample teams are left out of grades, which a course has to show.
        Team.objects.filter(pk=registration.team_id).update(is_sample=not is_course)
        registrations.approve(registration, None)
    if is_course:
        roles.grant(people["assistant"], Role.ASSISTANT, demo, None)
        course.set_up(demo, people["organiser"])
    return logins
