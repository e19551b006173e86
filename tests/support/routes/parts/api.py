"""Who may use the API's counterparts of the pages. See the package's docstring."""

from portal.contest.free import rubrics
from tests.support.contest import hours
from tests.support.free_routine import file
from tests.support.routes.browsing import Json
from tests.support.routes.rules import (
    ANY_MANAGER,
    ANYONE,
    JUROR,
    LOGGED_IN,
    MANAGERS,
    ORGANISER,
    OWNER,
    PARTICIPANTS,
    REGISTERED,
    STAFF,
)


def _for(who, routes):
    """`routes` are separated by commas, and N stands for a number."""
    names = (" ".join(name.split()).replace("/N", "/<int:number>") for name in routes.split(","))
    return dict.fromkeys(names, who)


API = {
    **_for(
        ANYONE,
        """GET docs, GET events, GET events/<slug>, GET next-steps, GET status, GET announcements,
        GET schedule, GET problems, GET problems/<name>, GET problems/<name>/kit,
        GET problems/<name>/leaderboard.csv, GET free""",
    ),
    **_for(LOGGED_IN, "PATCH me, GET me/data, POST me/registration, GET questions"),
    **_for(
        REGISTERED,
        """GET me/registration, GET me/team, PATCH me/team, POST me/team/invitations, POST me/team/leave,
        POST me/team/invitations/N/accept, DELETE me/team/invitations/N""",
    ),
    "PUT questions/<int:number>/answer": STAFF,
    "POST questions": REGISTERED | JUROR,
    **_for(PARTICIPANTS, "GET me/free-entry, POST me/free-entry"),
    "GET submissions/<int:number>/source": OWNER | STAFF,
    **_for(OWNER | JUROR | ORGANISER, "GET free/files/N, GET runs/N/source, GET runs/N/output"),
    "DELETE free/files/<int:number>": OWNER,
    **_for(
        JUROR,
        "GET jury/entries, GET jury/entries/N, PUT jury/entries/N/score, POST jury/entries/N/conflict",
    ),
    "GET sites": ANY_MANAGER,
    **_for(
        MANAGERS,
        """GET sites/<name>, PATCH sites/<name>, GET sites/<name>/connection,
        POST sites/<name>/connection/test, POST sites/<name>/host-key/fetch, PUT sites/<name>/host-key,
        GET sites/<name>/health, POST sites/<name>/check, GET sites/<name>/incidents, GET sites/<name>/jobs,
        GET sites/<name>/maintenance, POST sites/<name>/maintenance, DELETE sites/<name>/maintenance/N,
        GET sites/<name>/monitoring, PATCH sites/<name>/monitoring,
        GET sites/<name>/accounts, POST sites/<name>/usage, POST sites/<name>/accounts/N/selftest,
        POST sites/<name>/accounts/N/rename, POST sites/<name>/accounts/N/suspend,
        GET sites/<name>/suspensions, DELETE sites/<name>/suspensions/N,
        GET sites/<name>/plan, POST sites/<name>/plan/approve, POST sites/<name>/plan/request,
        POST sites/<name>/plan/reply""",
    ),
    # Events and people
    **_for(
        ORGANISER,
        """POST events, PATCH events/<slug>, POST events/<slug>/clone, PATCH events/<slug>/registration-rules,
        GET registrations, GET registrations.csv, GET registrations.xlsx,
        POST registrations/decisions, PATCH registrations/N,
        POST registrations/N/decision, POST registrations/N/alone, GET teams, GET readiness,
        GET invitations, POST invitations, POST invitations/N/renew, POST invitations/N/withdraw,
        DELETE invitations/N, POST roster, GET people, POST people/N/confirm, DELETE people/N/roles/<role>,
        GET audit, GET audit.csv, GET outbox, POST outbox/retry,
        POST announcements, PATCH announcements/N, DELETE announcements/N""",
    ),
    # The regular routine
    **_for(
        ORGANISER,
        """POST problems, DELETE problems/<name>, GET bundled-problems, POST bundled-problems/<name>,
        GET problems/<name>/setup, GET problems/<name>/versions/N, POST problems/<name>/validations,
        POST problems/<name>/validations/N/use, POST problems/<name>/open, POST problems/<name>/close,
        PATCH schedule,
        POST teams/N/disqualification, DELETE teams/N/disqualification,
        GET rejudges, POST problems/<name>/rejudges, GET rejudges/N, POST rejudges/N/apply,
        POST rejudges/N/discard, POST rejudges/N/retry,
        GET runoffs, GET problems/<name>/runoff-plan, POST problems/<name>/runoffs, GET runoffs/N,
        POST runoffs/N/cancel, POST runoffs/N/retry,
        GET problems/<name>/finalists, PUT problems/<name>/finalists,
        GET held-submissions, POST held-submissions/retry, POST submissions/N/retry,
        GET results, POST results/publish, POST results/withdraw,
        GET results/grading.csv, GET results/grading.xlsx,
        GET results/sources.zip, GET results/archive.zip""",
    ),
    # The free routine
    **_for(
        ORGANISER,
        """PATCH free, PUT free/rubric, GET free/board, GET free/board.csv, GET free/entries,
        GET free/entries/N, GET free/progress, GET free/conflicts, POST free/conflicts,
        DELETE free/conflicts/N, POST free/publish, POST free/withdraw,
        GET free/people.csv, GET free/people.xlsx, GET free/scores.csv""",
    ),
    # Sites
    **_for(
        ORGANISER,
        """POST sites, POST sites/<name>/administrators, DELETE sites/<name>/administrators/N,
        GET site-catalogue, POST site-catalogue, GET monitoring, PATCH monitoring""",
    ),
}

CATALOGUE = b"""<config><pool handle="delta"><execution provider="local" url="localhost"/>
<workdirectory>/tmp/work</workdirectory></pool></config>"""


def _json(**values):
    """A value may be a function of the world."""
    return lambda world: Json(
        {name: each(world) if callable(each) else each for name, each in values.items()}
    )


def _upload(name, content):
    return lambda world: {"file": file(name, content)}


def _later(count):
    return lambda world: hours(count).isoformat()


def _team(world):
    return world.team.pk


_VALUES = {
    "PATCH me": _json(name="Renamed"),
    "POST me/registration": _json(accept_policy=True, affiliation="College"),
    "PATCH me/team": _json(name="Renamed"),
    "POST me/team/invitations": _json(email="mate@example.org"),
    "POST me/free-entry": lambda world: {"title": "Changed", "abstract": "New", "report": file("new.pdf")},
    "POST events": _json(name="Next", slug="next", starts_at=_later(900), ends_at=_later(999)),
    "PATCH events/<slug>": _json(name="Renamed", time_zone="Europe/Oslo", ends_at=_later(999)),
    "POST events/<slug>/clone": _json(name="Next", slug="next", starts_at=_later(900)),
    "PATCH events/<slug>/registration-rules": _json(max_team_size=3, registration_closes_at=_later(9)),
    "POST registrations/decisions": _json(
        decision="approve", registrations=lambda world: [world.people["pending"].registrations.get().pk]
    ),
    "POST registrations/N/decision": _json(decision="suspend", reason="Why"),
    "PATCH registrations/N": _json(team="Renamed", cluster_user="ada"),
    "POST invitations": _json(email="fresh@example.org", role="site_admin", site="alpha"),
    "POST roster": _upload("roster.csv", b"name,email\nAda Example,ada@example.org\n"),
    "POST announcements": _json(title="News", text="Read this", mailed=True),
    "PATCH announcements/N": _json(title="Changed"),
    "POST questions": _json(text="When?"),
    "PUT questions/N/answer": _json(answer="Soon", audience="mail", public_text="When?"),
    "POST problems": lambda world: {"file": file("problem.zip", world.problem.package.to_zip())},
    "POST problems/<name>/validations": _json(version=1, site="alpha"),
    "PATCH schedule": _json(visibility="members", freezes_at=_later(2), final={"quota": 3}),
    "POST extensions": _json(team=_team, phase="final", closes_at=_later(11), extra_entries=2),
    "POST teams/N/disqualification": _json(reason="Why"),
    "POST problems/<name>/rejudges": _json(site="beta"),
    "POST rejudges/N/apply": _json(previewed=2),
    "GET problems/<name>/runoff-plan": lambda world: {"stage": "promotion"},
    "POST problems/<name>/runoffs": _json(stage="promotion", minutes=5),
    "PUT problems/<name>/finalists": _json(teams=lambda world: [world.team.pk]),
    "PATCH free": _json(entry_deadline=_later(20)),
    "PUT free/rubric": _json(
        rubric=lambda world: list(world.event.criteria.filter(problem=None).values("id", "name", "weight"))
    ),
    "PUT jury/entries/N/score": _json(
        marks=lambda world: [{"criterion": each.pk, "points": 5} for each in rubrics.of(world.event)],
        feedback="Good",
        reason="Misread",
    ),
    "POST jury/entries/N/conflict": _json(reason="Friend"),
    "POST free/conflicts": _json(juror=lambda world: world.people["juror"].pk, team=_team),
    "POST free/publish": _json(despite_cautions=True),
    "POST sites": _json(name="gamma", host="127.0.0.1", port=22, events=["main"]),
    "PATCH sites/<name>": _json(note="Changed", slots=2, nodes="node[1-2]"),
    "POST sites/<name>/administrators": _json(email=lambda world: world.people["stranger"].email),
    "PUT sites/<name>/host-key": _json(fingerprint="SHA256:abc"),
    "POST site-catalogue": _upload("sites.xml", CATALOGUE),
    "POST sites/<name>/maintenance": _json(starts_at=_later(1), ends_at=_later(2), note="Power"),
    "PATCH monitoring": _json(webhook="", required_software="gcc"),
    "PATCH sites/<name>/monitoring": _json(webhook="", probes_nodes=True),
    "POST sites/<name>/accounts/N/suspend": _json(reason="Why"),
    "POST sites/<name>/plan/approve": _json(digest="out of date"),
    "POST sites/<name>/plan/request": _json(verb="plan"),
    "POST sites/<name>/plan/reply": _upload("reply.json", b"{}"),
}
API_VALUES = {name.replace("/N", "/<int:number>"): values for name, values in _VALUES.items()}


def add_objects(world):
    return {
        "registrations/": world.registration.pk,
        "team/invitations/": world.team.invitations.get().pk,
        "number>/roles/": "juror",
        "bundled-problems/": "gravity",
        "jury/entries/": world.free_entry.pk,
    }
