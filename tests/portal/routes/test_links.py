"""No page links, for a role that sees it, to a page that refuses that role."""

import html
import re
from urllib.parse import urljoin, urlsplit

import pytest
from django.utils import timezone

from accounts.models import Event
from portal.contest.models import BoardRules, FreeRoutine, Problem, Runoff
from tests.support.contest import hours
from tests.support.routes import expectations, routes

pytestmark = [pytest.mark.django_db, pytest.mark.slow]
LINK = re.compile(r'<a\b[^>]*\bhref="([/?][^"#]*)')
FEW = ["visitor", "owner", "juror"]


def publish(world):
    Runoff.objects.update(state="running")
    world.contest.end(world.runoff, {world.entry.pk: 0.1})
    for model in (BoardRules, FreeRoutine):
        model.objects.update_or_create(event=world.event, defaults={"published_at": timezone.now()})


STATES = {
    "running": (sorted(expectations.ANYONE), lambda world: None),
    "problem closed": (FEW, lambda world: Problem.objects.update(is_open=False)),
    "members only": (["visitor", "suspended"], lambda world: BoardRules.objects.update(visibility="members")),
    "not started": (FEW, lambda world: Event.objects.update(starts_at=hours(1))),
    "ended": (FEW, lambda world: Event.objects.update(ends_at=hours(-1))),
    "published": ([*FEW, "organiser"], publish),
}


@pytest.mark.parametrize(("state", "role"), [(state, role) for state in STATES for role in STATES[state][0]])
def test_every_link_can_be_followed(state, role, world, browser):
    STATES[state][1](world)
    pages = [route for route in routes.PAGES if role in expectations.PAGES[route.name].reads]
    waiting = [(world.path(route), "") for route in pages if expectations.PAGES[route.name].is_page]
    answers, kinds, faults = {}, set(), set()
    for path, source in waiting:
        if is_new := path not in answers:
            answers[path] = browser.ask(role, "GET", path)
        answer = answers[path]
        if source and answer.status >= 400:
            faults.add(f"{source} links to {path}, which gives {answer.status}.")
        elif is_new and answer.is_html and not source:
            for href in LINK.findall(answer.body.decode()):
                target = urlsplit(urljoin(path, html.unescape(href)))
                # One of each set of parameters is enough: a calendar links to many days.
                kind = (path, target.path, re.sub("=[^&]*", "", target.query))
                if kind not in kinds:
                    kinds.add(kind)
                    waiting.append((target.geturl(), path))
    assert len(kinds) > 20
    assert not faults, "\n".join(sorted(faults))
