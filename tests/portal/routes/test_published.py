"""Once results are published, no form or operation changes the archive, but those that the manual names."""

import pytest
from django.core.cache import cache
from django.utils import timezone

from portal.contest.models import BoardRules, Problem
from portal.contest.results import archiving
from portal.contest.rules.visibility import Audience
from tests.support.routes import expectations, routes
from tests.support.routes.browsing import rolled_back
from tests.support.routes.forms import api_request, best_role

pytestmark = [pytest.mark.django_db, pytest.mark.slow]
MAY_CHANGE_IT = {"accounts_team", "contest_disqualification", "contest_boardrules"}


def requests(world, forms):
    for form in (form for kind in forms.values() for form in kind if form.method == "POST"):
        yield form.role, "POST", form.path, form.values, False
    for route in routes.PAGES:  # Buttons that the page may not show just now.
        if "organiser" in expectations.PAGES[route.name].writes:
            yield "organiser", "POST", world.path(route), {}, False
    for route in routes.API:
        if route.api_method != "GET" and (role := best_role(expectations.API[route.name] - {"visitor"})):
            yield role, route.api_method, *api_request(world, route), True


@pytest.mark.parametrize("is_open", [True, False])
def test_the_archive_keeps_its_fingerprint(is_open, world, browser, forms):
    def fingerprint():
        cache.clear()
        world.event.refresh_from_db()
        return archiving.archive(Audience.of(world.organiser, world.event)).fingerprint

    Problem.objects.update(is_open=is_open)
    BoardRules.objects.update(published_at=timezone.now())
    before, faults, checked = fingerprint(), [], 0
    for role, method, path, values, by_token in requests(world, forms):
        with rolled_back():
            answer = browser.send(role, method, path, values, by_token=by_token)
            if answer.status >= 500:
                faults.append(f"Crashed. {answer}")
            elif answer.changed and not answer.changed & MAY_CHANGE_IT:
                checked += 1
                if fingerprint() != before:
                    faults.append(str(answer))
    assert checked > 50
    assert not faults, "\n".join(faults)
