"""What people and their scripts get wrong, sent by the role that a route is for.

Each place gets one of its wrong values, drawn with a fixed seed. With ALL_WRONG_VALUES=1 it gets them all.
"""

import csv
import io
import os
import random
import re
import zipfile
from urllib.parse import quote, urlencode, urlsplit

import pytest

from tests.support.free_routine import file
from tests.support.routes import expectations, routes
from tests.support.routes.browsing import Json, check, rolled_back
from tests.support.routes.forms import api_request, best_role
from tests.support.routes.world import MARKUP

pytestmark = [pytest.mark.django_db, pytest.mark.slow]

HUGE, ENDLESS = "9" * 30, "9" * 5000  # Past a database's integers, and past what int() reads.
NUMBERS = ["-1", "0", str(2**31), str(2**63 - 1), HUGE, "²"]
TEXTS = ["", "a\0b", "a\ud800\r\nb", ENDLESS]
MOMENTS = ["0001-01-01T00:00", "9999-12-31T23:59", "2027-02-30T00:00"]
JSON_VALUES = [None, -1, int(HUGE), [int(HUGE)], ["\0"], *TEXTS, *(f"{at}:00+14:00" for at in MOMENTS)]
QUERY_NAMES = ("page", "q", "stage", "top", "span", "team", "state", "system", "as", "next")
# They show, or reckon with, most of what a form can store.
MAIN_PAGES = ("home", "event", "problem", "leaderboard", "status", "schedule", "results", "event-clone")


def wrong_values(kind):
    if kind == "file":
        return ["", file("empty.zip", b""), file("x" * 300 + ".c", b"\xff\0PK\3\4"), file(MARKUP, b"[]")]
    return {
        "number": ["", *NUMBERS],
        "datetime-local": ["", *MOMENTS],
        "date": [moment[:10] for moment in MOMENTS],
        "hidden": [*TEXTS, HUGE],
        "checkbox": ["a\0b", HUGE],
    }.get(kind, TEXTS)


def some(values, place):
    return values if os.environ.get("ALL_WRONG_VALUES") else [random.Random(place).choice(values)]


def query(values):
    return urlencode(values, errors="surrogatepass")


def faults_in(answer, given=""):
    if answer.status >= 500:
        yield f"Crashed. {answer} {given}"
    elif answer.is_html and (trace := re.search(rb".{0,60}(<xss|a=997).{0,60}", answer.body)):
        yield f"Text was read as markup. {answer} {given} {trace[0]}"
    elif answer.status >= 400 and " /api/" in answer.label and not _is_a_sentence(answer):
        yield f"No message. {answer} {given} {answer.body[:100]}"


def _is_a_sentence(answer):
    is_json = answer.response["Content-Type"].startswith("application/json")
    return is_json and isinstance(answer.response.json()["detail"], str)


def _addresses(world, route):
    for name in route.arguments:
        if name != "event" or route.name == "event":
            for value in [HUGE, *some(["0", ENDLESS, "a\0b", "\ud800"], route.name + name)]:
                yield world.path(route, **{name: quote(value, errors="surrogatepass")})


def test_wrong_addresses(world, browser):
    check(
        fault
        for route in routes.PAGES
        for rule in [expectations.PAGES[route.name]]
        for path in _addresses(world, route)
        for answer in [browser.ask(best_role(rule.reads), "GET" if rule.is_page else "POST", path)]
        for fault in faults_in(answer)
    )


def test_wrong_queries(world, browser):
    check(
        fault
        for route in routes.PAGES
        if (rule := expectations.PAGES[route.name]).is_page
        for value in some(["x\0\ud800" + MARKUP, "-1", HUGE, ENDLESS], route.name)
        for path in [f"{world.path(route)}?{query(dict.fromkeys(QUERY_NAMES, value))}"]
        for fault in faults_in(browser.ask(best_role(rule.reads), "GET", path))
    )


def _send(browser, form, values):
    if form.method == "GET":
        return browser.send(form.role, "GET", f"{urlsplit(form.path).path}?{query(values)}")
    return browser.send(form.role, "POST", form.path, values)


def _spoil(world, browser, form, name, value):
    given = f"with {name}={value!r:.40}"
    with rolled_back():
        answer = _send(browser, form, form.values | {name: value})
        yield from faults_in(answer, given)
        if answer.changed and answer.status < 500:
            paths = [answer.location] if answer.location else []
            if value and form.kinds[name] in ("number", "datetime-local"):
                paths += [world.path(route) for route in routes.PAGES if route.name in MAIN_PAGES]
            for path in paths:
                yield from faults_in(browser.send(form.role, "GET", path), f"after {form.path} {given}")


@pytest.mark.parametrize("route", routes.PAGES, ids=str)
def test_wrong_fields(route, world, browser, forms):
    fields = {}
    for form in forms.get(route.name, []):
        for name in form.kinds:
            fields.setdefault(re.sub(r"\d+", "", name), (form, name))  # One row stands for a formset.
    check(
        fault
        for form, name in fields.values()
        for value in some(wrong_values(form.kinds[name]), route.name + name)
        for fault in _spoil(world, browser, form, name, value)
    )


@pytest.mark.parametrize("moment", MOMENTS[:2])
def test_a_mistyped_year_is_named(moment, browser, forms):
    (form,) = (form for form in forms["event-edit"] if "ends_at" in form.kinds)
    answer = browser.ask(form.role, "POST", form.path, form.values | {"ends_at": moment})
    assert b"That year is too far away. Give one from 1970 to 2199." in answer.body
    assert not answer.changed


def test_a_huge_key_among_the_choices_is_named(browser, forms):
    form = forms["site-new"][0]
    answer = browser.ask(form.role, "POST", form.path, form.values | {"events": HUGE})
    assert re.search(b"too large|Select a valid choice", answer.body)
    assert not answer.changed


def test_a_form_sent_twice(browser, forms):
    faults = []
    for form in (form for kinds in forms.values() for form in kinds if form.method == "POST"):
        with rolled_back():
            for _ in range(2):
                answer = _send(browser, form, form.values)
                faults += faults_in(answer)
            if answer.location:
                faults += faults_in(browser.send(form.role, "GET", answer.location), f"after {form.path}")
    check(faults)


@pytest.mark.parametrize("route", [route for route in routes.API if expectations.API[route.name]], ids=str)
def test_wrong_api_requests(route, world, browser):
    method, (path, values) = route.api_method, api_request(world, route)
    role = best_role(expectations.API[route.name] - {"visitor"})
    names = [each["name"] for each in route.operation.get("parameters", []) if each["in"] == "query"]
    joint = "&" if "?" in path else "?"
    requests = [(address, values) for address in _addresses(world, route)]
    for name in names:
        # One function reads these two for all routes.
        wrong = some(TEXTS + NUMBERS, route.name) if name in ("event", "page") else TEXTS + NUMBERS
        requests += [(path + joint + query({name: value}), values) for value in wrong]
    if isinstance(values, Json):
        requests += [(path, Json(values | {name: value})) for name in values for value in JSON_VALUES]
    else:
        requests += [(path, {name: value}) for name in values for value in wrong_values("file")]
    answers = [browser.ask(role, method, *request, by_token=True) for request in requests]
    answers.append(browser.ask(role, "PATCH", path, by_token=True))
    if method == "POST":
        for kind in ("application/json", "multipart/form-data", "multipart/form-data; boundary=cut"):
            answers.append(browser.ask(role, method, path, b"{\xff", by_token=True, content_type=kind))
    check(fault for answer in answers for fault in faults_in(answer))


def _tables(name, content):
    if name.endswith('.csv"'):
        yield content
    elif name.endswith('.zip"'):
        with zipfile.ZipFile(io.BytesIO(content)) as archive:
            yield from (archive.read(inner) for inner in archive.namelist() if inner.endswith(".csv"))


def test_names_and_titles_stay_text_on_every_page_and_in_every_export(world, browser):
    faults, pages, cells = [], set(), []
    for route in routes.PAGES:
        rule = expectations.PAGES[route.name]
        for role in sorted(rule.reads & {"owner", "juror", "organiser"} if rule.is_page else ()):
            answer = browser.ask(role, "GET", world.path(route))
            faults += faults_in(answer)
            if b"&lt;xss a={{7|add:990}}&gt;%s{0}" in answer.body:
                pages.add(route.name)
            for table in _tables(answer.response.get("Content-Disposition", ""), answer.body):
                rows = csv.reader(io.StringIO(table.decode("utf-8-sig")))
                cells += [(route.name, cell) for row in rows for cell in row if MARKUP in cell]
    check(faults + [f"A formula in {name}: {cell}" for name, cell in cells if cell.startswith("=")])
    assert pages >= {"leaderboard", "people", "jury-score", "site", "status", "questions"}
    assert {name for name, _ in cells} >= {"people-export", "leaderboard-csv", "free-scores-csv"}
