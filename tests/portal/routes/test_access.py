"""Every route, as every role."""

import pytest

from portal import urls
from tests.support.routes import expectations, routes
from tests.support.routes.browsing import Json
from tests.support.routes.forms import api_request, best_role

pytestmark = [pytest.mark.django_db, pytest.mark.slow]
ROLES = sorted(expectations.ANYONE)


def test_the_expectations_name_every_route_and_no_other():
    assert sorted(route.name for route in routes.PAGES) == sorted(expectations.PAGES)
    assert sorted(route.name for route in routes.API) == sorted(expectations.API)


def faults_in(answer, *, is_allowed, may_change, may_be_told_no=False, harmless=frozenset()):
    if answer.status >= 500:
        yield f"Crashed. {answer}"
    elif is_allowed and answer.is_shut_out:
        yield f"Should get through. {answer}"
    elif not is_allowed and not (answer.is_shut_out or answer.errors or may_be_told_no):
        yield f"Should be refused. {answer}"
    if answer.changed - harmless and not (is_allowed and may_change):
        yield f"Should change nothing. {answer}"
    for words, who in expectations.PRIVATE.items():
        if words.encode() in answer.body and answer.role not in who:
            yield f"Should not show {words}. {answer}"


@pytest.mark.parametrize("route", routes.PAGES, ids=str)
def test_a_page_lets_in_its_roles_alone(route, world, browser, forms):
    rule, path, faults = expectations.PAGES[route.name], world.path(route), []
    posts = [form.values for form in forms.get(route.name, []) if form.method == "POST"] or [{}]
    harmless = expectations.WRITTEN_ON_READING.get(route.name, set())
    for role in ROLES:
        answer = browser.ask(role, "GET", path)
        reads, writes = role in rule.reads, role in rule.writes
        is_allowed = reads and (rule.is_page or answer.status != 405)
        faults += faults_in(answer, is_allowed=is_allowed, may_change=False, harmless=harmless)
        for values in posts:
            answer = browser.ask(role, "POST", path, values)
            # Whoever may read a page may be shown it again.
            faults += faults_in(
                answer, is_allowed=writes, may_change=True, may_be_told_no=reads, harmless=harmless
            )
    assert not faults, "\n".join(faults)


@pytest.mark.parametrize("route", routes.API, ids=str)
def test_an_operation_lets_in_its_roles_tokens_alone(route, world, browser):
    who, method, faults = expectations.API[route.name], route.api_method, []
    path, values = api_request(world, route)
    for role in ROLES:
        answer = browser.ask(role, method, path, values, by_token=True)
        faults += faults_in(
            answer, is_allowed=role in who, may_change=method != "GET", may_be_told_no=answer.status == 400
        )
        if answer.status == 422 and isinstance(values, Json):
            faults.append(f"The sample request is not valid. {answer} {answer.body}")
    if who:
        best = best_role(who - {"visitor"})
        by_session, by_nobody = (browser.ask(role, method, path, values) for role in (best, "visitor"))
        assert by_session.status == by_nobody.status, "A session is not a token."
    assert not faults, "\n".join(faults)


@pytest.mark.parametrize("role", ROLES)
def test_a_refusal_is_a_page_that_says_so(role, browser, monkeypatch):
    monkeypatch.delattr(urls, "handler403")
    monkeypatch.delattr(urls, "handler404")
    assert b"There is no such page" in browser.ask(role, "GET", "/events/none/").body
    if role not in ("visitor", "organiser"):
        assert b"This page is for organisers." in browser.ask(role, "GET", "/audit/").body


def test_the_forms_take_effect_for_the_right_role(browser, forms):
    """Otherwise it would prove little that they change nothing for the others."""
    for name in ("event-edit", "problem", "jury-score", "site-edit", "registration-decide"):
        answers = (browser.ask(form.role, form.method, form.path, form.values) for form in forms[name])
        assert any(answer.changed for answer in answers), name


def test_a_token_opens_no_page(world, browser):
    for route in routes.PAGES:
        role = best_role(expectations.PAGES[route.name].reads)
        if role not in (None, "visitor"):
            answer = browser.ask(role, "GET", world.path(route), by_token=True)
            assert answer.is_shut_out, str(answer)


def test_every_post_needs_the_csrf_token(world, browser):
    for route in routes.PAGES:
        if role := best_role(expectations.PAGES[route.name].writes):
            answer = browser.ask(role, "POST", world.path(route), csrf=False)
            assert (answer.status, answer.changed) == (403, set()), str(answer)


def _through_another(world, browser, forms, route, **elsewhere):
    """Ask as people who may do the same there, so that only the object's own place can stop them."""
    rule, path = expectations.PAGES[route.name], world.path(route, **elsewhere)
    posts = [form.values for form in forms.get(route.name, []) if form.method == "POST"] or [{}]
    for role in sorted({"organiser", "owner", "other_juror", "other_admin"} | rule.writes & {"juror"}):
        for answer in (browser.ask(role, "GET", path), *(browser.ask(role, "POST", path, v) for v in posts)):
            yield from faults_in(answer, is_allowed=False, may_change=False)


def test_an_object_is_not_found_under_another_event_or_site(world, browser, forms):
    faults = []
    world.other_event.problems.update(name="its-own")
    for route in routes.PAGES:
        if len(route.arguments) < 2 or route.name in expectations.SHARED_BY_EVENTS:
            continue
        if route.pattern.startswith("events/"):
            faults += _through_another(world, browser, forms, route, event=world.other_event.slug)
        elif route.pattern.startswith("sites/"):
            faults += _through_another(world, browser, forms, route, name=world.other_site.name)
    assert not faults, "\n".join(faults)


def test_a_juror_reads_the_runs_that_are_evidence_through_the_api(world, browser):
    entry = browser.ask("juror", "GET", f"/api/v1/jury/entries/{world.free_entry.pk}", by_token=True)
    (run,) = entry.response.json()["evidence"]
    for name in ("source", "output"):
        path = f"/api/v1/runs/{run['id']}/{name}"
        found = [browser.ask(role, "GET", path, by_token=True).status for role in ("juror", "other_juror")]
        assert found == [200, 404]
