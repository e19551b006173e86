"""Who may use these routes. See the package's docstring."""

from decimal import Decimal

from portal.contest.free import marking, reports, rubrics
from tests.support.free_routine import file
from tests.support.routes.browsing import Json
from tests.support.routes.rules import (
    ANYONE,
    JUROR,
    LOGGED_IN,
    ORGANISER,
    OWNER,
    PARTICIPANTS,
    STAFF,
    action,
    form,
    page,
)

MARKERS = STAFF | JUROR
PAGES = {
    "setup-report": form(ORGANISER),
    "report": form(LOGGED_IN, writes=PARTICIPANTS),
    "marking": page(MARKERS),
    "marking-report": form(MARKERS),
    "marking-conflict": action(MARKERS),
}
API = {
    "GET problems/<name>/report": ANYONE,
    "PUT problems/<name>/report": ORGANISER,
    "DELETE problems/<name>/report": ORGANISER,
    "PUT problems/<name>/report/rubric": ORGANISER,
    "POST problems/<name>/report/release": ORGANISER,
    "POST problems/<name>/report/withdraw": ORGANISER,
    "GET me/reports/<name>": OWNER,
    "POST me/reports/<name>": PARTICIPANTS,
    "GET marking": MARKERS,
    "GET marking/<int:number>": MARKERS,
    "PUT marking/<int:number>/marks": MARKERS,
    "POST marking/<int:number>/conflict": MARKERS,
}
API_VALUES = {
    "PUT problems/<name>/report": lambda world: Json(points=12.5, instructions="Explain"),
    "PUT problems/<name>/report/rubric": lambda world: Json(
        rubric=list(world.problem.criteria.values("id", "name", "weight"))
    ),
    "POST me/reports/<name>": lambda world: {"file": file("new.pdf")},
    "PUT marking/<int:number>/marks": lambda world: Json(
        marks=[{"criterion": each.pk, "points": 5} for each in world.problem.criteria.all()],
        reason="Misread",
    ),
    "POST marking/<int:number>/conflict": lambda world: Json(reason="Friend"),
}
PRIVATE = {"private-report": OWNER | MARKERS, "private-marking": MARKERS}  # The marks aren't released.


def add_objects(world):
    from tests.support.routes.world import text

    reports.ask(world.problem, world.organiser, points=Decimal(10), instructions=text("Explain"))
    report = reports.hand_in(world.owner, world.problem, file(text("private-report.pdf")))
    for points in (6, 7):
        marks = {each.pk: points for each in rubrics.of(world.event, world.problem)}
        words = text("private-marking")
        marking.mark(world.people["assistant"], report, marks, words, words)
    return {"marking/": report.pk, "me/reports/": world.problem.name}
