"""How many queries each page makes, before and after the world grows."""

import time

from django.db import connection

from accounts.people import tokens
from portal.contest.models import Finalist
from tests.support import large_event
from tests.support.routes import expectations, routes

ROLES = ("visitor", "owner", "juror", "admin", "organiser")


def grow(world, **size):
    """More of everything, also of what the roles themselves own."""
    members = large_event.grow(world.event, **size)
    world.people["admin"].administered_sites.add(*world.event.sites.all())
    own = large_event.add_entries(world.event, [world.registration], 5)
    large_event.add_practice_runs(world.event, [world.registration] * 2)
    some = [member.team.submissions.first() for member in members[:20]]
    for entry in some:
        world.runoff.entries.create(submission=entry)
        Finalist.objects.create(problem=world.problem, team=entry.team)
    for entry in some + own:
        world.rejudge.entries.create(submission=entry)
    for _ in range(3):
        tokens.create(world.owner, "Another")
    return members


def measure(world, browser, paths):
    """Each reading's number of queries, and its CPU seconds."""
    found = {}
    for route, path in paths.items():
        who = expectations.API[route.name] if route.api_method else expectations.PAGES[route.name].reads
        for role in (role for role in ROLES if role in who):
            queries, start = [], time.thread_time()

            def count(execute, sql, *arguments, queries=queries):
                queries.append(sql)
                return execute(sql, *arguments)

            with connection.execute_wrapper(count):
                answer = browser.ask(role, "GET", path, by_token=bool(route.api_method))
            assert answer.status < 500, answer
            found[f"{route} as {role}"] = queries, time.thread_time() - start
    return found


def readable(world):
    pages = [route for route in routes.PAGES if expectations.PAGES[route.name].is_page]
    return {route: world.path(route) for route in pages + [r for r in routes.API if r.api_method == "GET"]}


def growing(small, large):
    counts = {name: (len(small[name][0]), len(large[name][0])) for name in small}
    return {name: pair for name, pair in counts.items() if pair[1] > pair[0]}
