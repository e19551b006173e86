"""Fills an event in bulk with what a month leaves behind. Its sites have no host key: none is contacted."""

import hashlib
import itertools
import random
from datetime import timedelta
from types import SimpleNamespace

from allauth.account.models import EmailAddress
from django.utils import timezone

from accounts import models as accounts
from accounts.models import Person, Team
from portal.contest import models as contest
from portal.contest.free import rubrics
from portal.contest.models import free_routine, notices, storage
from portal.contest.models.practice import PracticeRun
from testbed import models as testbed
from testbed.bookings.admission import party
from testbed.models import bookings as reservations
from testbed.models.blocks import Block
from testbed.sites import editing
from tests.support import factories
from tests.support.contest import result

ROUNDS = (0.97, 1.0, 1.04, 0.99, 1.02)
_RESULT = result(SimpleNamespace(spec={"seeds": ["5eed" * 8] * 5, "entries": [{"label": 1}]}), {1: 1.0})
REPORT = {name: value for name, value in _RESULT.items() if name != "entries"} | _RESULT["entries"][1]
REPORT |= {"site": "alpha", "reference": REPORT["reference"]["rounds"], "problem_hash": "0" * 64}
REPORT |= {"gate_seed": "5eed", "order_seed": "5eed"}


def _make(model, rows):
    return model.objects.bulk_create([model(**row) for row in rows], batch_size=2000)


def _digest(*words):
    return hashlib.sha256(repr(words).encode()).hexdigest()


def accepted(seconds):
    """An entry's fields once it is accepted."""
    return {
        "verdict": "accepted",
        "seconds": round(seconds, 6),
        "times": [round(seconds * share, 6) for share in ROUNDS],
        "reference_seconds": 2.0,
        "case_facts": {"": {"verdict": "accepted", "seconds": round(seconds, 6), "reference": 2.0}},
        "judged_at": timezone.now(),
        "report": REPORT,
    }


def grow(event, *, teams, entries_each, site_count):
    """Add that many teams of one, and sites. Return the new registrations."""
    tag = f"n{Person.objects.count()}"
    people = _make(
        Person, ({"email": f"{tag}-{n}@example.org", "name": f"Person {tag}-{n}"} for n in range(teams))
    )
    _make(
        EmailAddress,
        ({"user": each, "email": each.email, "primary": True, "verified": True} for each in people),
    )
    made = _make(Team, ({"event": event, "name": f"Team {tag}-{n}", "is_fixed": True} for n in range(teams)))
    members = _make(
        accounts.Registration,
        (
            {"event": event, "person": person, "team": team, "state": "approved", "accepted_policy": "Yes"}
            for person, team in zip(people, made, strict=True)
        ),
    )
    _make(
        accounts.SshKey,
        ({"person": each, "line": factories.ssh_key(), "fingerprint": _digest(each.pk)} for each in people),
    )
    _make(
        accounts.AuditEntry,
        ({"actor": each, "person": each, "event": event, "action": "registration.made"} for each in people),
    )
    _make(
        accounts.CertificateSubject,
        (
            dict.fromkeys(("dn", "dn_openssl1", "display"), f"/O=Grid/CN={each.name}")
            | dict.fromkeys(("match_key", "match_key_openssl1"), _digest(each.pk))
            | {"person": each}
            for each in people[::2]
        ),
    )
    _add_sites(event, [f"{tag}-{n}" for n in range(site_count)], members)
    add_entries(event, members, entries_each)
    add_practice_runs(event, members)
    _add_free_entries(event, members)
    _make(
        notices.Question,
        (
            {"event": event, "asker": each, "text": "How?", "answer": "So.", "public_text": "How?"}
            for each in people[::4]
        ),
    )
    _make(
        notices.Announcement, ({"event": event, "title": "News", "text": "Read this."} for _ in people[::20])
    )
    _make(
        accounts.Invitation,
        ({"event": event, "email": f"new-{each.email}", "role": "participant"} for each in people[::4]),
    )
    return members


def add_entries(event, members, count):
    """Each team's times fall over the event, and one entry in five fails."""
    problem, start, span = event.problems.first(), event.starts_at, timezone.now() - event.starts_at
    taken = set(contest.Submission.objects.values_list("pk", flat=True))
    chance, source = random.Random(len(taken)), storage.store(b"int main;")
    numbers = (
        n for n in chance.sample(range(10**6, 10**7), len(members) * count + len(taken)) if n not in taken
    )

    def entry(member, index):
        number, progress = next(numbers), (index + chance.random()) / count
        fields = accepted(chance.uniform(0.1, 1) * (1 + 9 * (1 - progress) ** 2))
        if index % 5 == 4:
            fields |= {"verdict": "wrong_answer", "seconds": None, "times": []}
        return fields | {
            "pk": number,
            "problem": problem,
            "team": member.team,
            "person": member.person,
            "received_at": start + span * progress,
            "file_name": "solve.c",
            "language": "C",
            "sha256": source,
            "suffix": str(number),  # Entries of one team may share their bytes only under different suffixes.
        }

    entries = _make(contest.Submission, (entry(each, index) for index in range(count) for each in members))
    _make(contest.Judging, ({"submission": each} for each in entries))
    return entries


def add_course(first, members, *, problem_count, entries_each):
    """Another event, for the members' people. Each problem has extensions, late entries and points.

    Some of the points are in proportion to the best team, so a new leader changes every team's total.
    """
    now, week, chance = timezone.now(), timedelta(weeks=1), random.Random(1)
    start, source = now - (problem_count + 1) * week, storage.store(b"int main;")
    event = accounts.Event.objects.create(
        name="Course", slug="course", starts_at=start, ends_at=now - week / 7
    )
    contest.BoardRules.objects.create(event=event, late_days=3)
    teams = _make(Team, ({"event": event, "name": each.team.name} for each in members))
    people = {team: each.person for team, each in zip(teams, members, strict=True)}
    _make(
        accounts.Registration,
        (
            {"event": event, "person": person, "team": team, "state": "approved"}
            for team, person in people.items()
        ),
    )
    steps = [{"at": 4, "points": 2}, {"at": 1, "points": 4}]
    rules = [{"form": "thresholds", "steps": steps}, {"form": "proportional", "to": "best", "points": 6}]
    numbers = itertools.count(10**8)
    for index in range(1, problem_count + 1):
        due_at, name = start + index * week, f"hw{index}"
        problem = event.problems.create(
            name=name,
            title=name,
            package_file=first.package_file,
            is_open=True,
            due_at=due_at,
            late_until=due_at + week / 2,
        )
        contest.PointsScheme.objects.create(problem=problem, stored={"rules": rules})
        extended = chance.sample(teams, len(teams) // 100)
        _make(
            contest.Extension,
            ({"team": team, "problem": problem, "closes_at": due_at + week / 4} for team in extended),
        )
        entries = (
            (accepted(chance.uniform(0.1, 5)) if tries else {"verdict": "wrong_answer"})
            | {"pk": next(numbers), "problem": problem, "team": team, "person": person, "report": {}}
            | {"received_at": due_at + week * (chance.uniform(-0.9, 0.1) if tries else -0.95)}
            | {"sha256": source, "suffix": str(tries)}
            for team, person in people.items()
            for tries in range(entries_each)
        )
        _make(contest.Submission, entries)
    return event


def add_practice_runs(event, members):
    """For each member: one that is over, one that is over across sites, and one that waits in a queue."""
    every, now, source = list(event.sites.all()), timezone.now(), storage.store(b"int main;")
    places = [every[n % len(every)] for n in range(len(members))]
    over = {"state": "done", "finished_at": now}
    block = {"node_count": 1, "workers_per_node": 1, "wall_seconds": 600, "memory_mb": 100}
    block |= {"state": "done", "finished_at": now, "left_on_site": False}
    blocks = _make(Block, ({"site": site, **block} for site in places))
    ended = _make_runs([[{"site": each.site, "block": each, **over}] for each in blocks], **over)
    waiting = _make_runs(
        [[{"site": site, "party": party(each.team_id)}] for site, each in zip(places, members, strict=True)]
    )
    spans = _make_runs(
        [[{"site": site, **over} for site in every[:2]]] * len(members), is_multi_site=True, **over
    )
    program = {"file_name": "solve.c", "sha256": source, "time_limit": 10, "memory_mb": 100}
    _make(
        PracticeRun,
        (
            {"team": each.team, "person": each.person, "site": places[n], **program, **carrier}
            for n, each in enumerate(members)
            for carrier in ({"run": ended[n], **over}, {"run": spans[n], **over}, {"run": waiting[n]})
        ),
    )


def _make_runs(jobs_of_each, **fields):
    runs = _make(testbed.Run, ({"wall_seconds": 60, **fields} for _ in jobs_of_each))
    pairs = zip(runs, jobs_of_each, strict=True)
    _make(
        testbed.Job,
        ({"run": run, "spec": {}, "wall_seconds": 60, **job} for run, jobs in pairs for job in jobs),
    )
    return runs


def _add_sites(event, names, members):
    now, hour = timezone.now(), timedelta(hours=1)
    new = [editing.save(testbed.Site(name=name, host="127.0.0.1", agent_user="root"), None) for name in names]
    event.sites.add(*new)
    every = list(event.sites.all())
    everyone = event.registrations.filter(state="approved").values_list("person", flat=True)
    present = set(testbed.SiteAccount.objects.values_list("site", "person"))
    _make(
        testbed.SiteAccount,
        (
            {"site": site, "person_id": person, "name": f"gc{person}", "state": "ready", "uid": person}
            for site in every
            for person in everyone
            if (site.pk, person) not in present
        ),
    )
    _make(
        testbed.Incident,
        ({"site": site, "state": "down", "ended_at": now} for site in every for _ in range(3)),
    )
    _make(
        testbed.MaintenanceWindow,
        ({"site": site, "starts_at": now + 90 * hour, "ends_at": now + 91 * hour} for site in every),
    )
    done = {"state": "done", "finished_at": now}
    _make_runs([[{"site": site, **done}] for site in every for _ in members[:20]], **done)
    bookings = _make(
        reservations.Booking,
        (
            {
                "team": each.team,
                "starts_at": now + n * hour,
                "ends_at": now + (n + 1) * hour,
                "node_seconds": 3600,
            }
            for n, each in enumerate(members[::4], 2)
        ),
    )
    _make(
        reservations.Reservation,
        ({"booking": each, "site": every[n % len(every)], "nodes": 1} for n, each in enumerate(bookings)),
    )


def _add_free_entries(event, members):
    entries = _make(
        free_routine.FreeEntry,
        (
            {"team": each.team, "title": "Strips", "abstract": "We cut.", "has_report": True}
            for each in members[::2]
        ),
    )
    scores = _make(
        free_routine.JuryScore,
        (
            {"entry": entry, "juror": juror, "entry_version": entry.changed_at}
            for juror in event.jurors.all()
            for entry in entries
        ),
    )
    _make(
        free_routine.Mark,
        ({"score": score, "criterion": each, "points": 5} for each in rubrics.of(event) for score in scores),
    )
