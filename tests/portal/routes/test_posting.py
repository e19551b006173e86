"""Every form acts once when it is sent twice, keeps what was typed when refused, and undoes nobody's edit."""

import secrets
from datetime import datetime, timedelta

import pytest
from django.db import connection

from accounts.errors import Refused
from portal.web.posting import form_ids
from tests.support.contest import hours
from tests.support.routes import expectations, routes
from tests.support.routes.browsing import BOOKKEEPING, WRITE, check, rolled_back
from tests.support.routes.forms import best_role, read

pytestmark = [pytest.mark.django_db, pytest.mark.slow]

TYPED = (
    "text",
    "textarea",
    "email",
    "url",
    "number",
    "datetime-local",
    "select",
    "checkbox",
    "radio",
    "file",
)
NEVER_SHOWN_AGAIN = {
    "site-reply": ("reply",),  # Its only field, and a reply that is refused has to be made again.
    # What is pasted into these may be a secret of a kind that no reader knows.
    "credentials": ("key", "subject"),
    "register": ("key", "subject"),
    "ca-trust": ("authority",),
    "certificate-request": ("request",),
}


def posts(forms):
    return [form for kinds in forms.values() for form in kinds if form.method == "POST"]


def with_form_id(values):
    return values | {form_ids.FIELD: secrets.token_hex(16)}


def is_refused(answer):
    return bool(answer.errors) or b'role="alert"' in answer.body


def twin(form, answer, path):
    """The same form on another copy of its page."""
    found = [each for each in read(form.role, path, answer) if each.route_name == form.route_name]
    return next((each for each in found if form.kinds.keys() <= each.kinds.keys()), None)


def test_every_form_has_an_id_that_names_its_visitor(world, browser):
    def count(answer):
        form_id = f'name="{form_ids.FIELD}" value="{form_ids.visitor_digest(answer.response.wsgi_request)}_'
        return answer.body.count(b'method="post"'), answer.body.count(form_id.encode())

    counts = {
        route.name: count(browser.ask(best_role(rule.writes or rule.reads), "GET", world.path(route)))
        for route in routes.PAGES
        if (rule := expectations.PAGES[route.name]).is_page
    }
    assert not {name for name, (forms, found) in counts.items() if forms != found}
    assert sum(forms for forms, _ in counts.values()) > 150


def test_a_double_click_acts_once_and_gets_the_first_answer(browser, forms):
    def seen(answer):
        return answer.status, answer.location, answer.body, answer.response.cookies.output()

    faults, acted = [], set()
    for form in posts(forms):
        with rolled_back():
            values = with_form_id(form.values)
            first, second = (browser.send(form.role, "POST", form.path, values) for _ in range(2))
        if first.changed:
            acted.add(form.route_name)
        if second.changed or (first.status < 400 and seen(first) != seen(second)):
            faults.append(f"{first}, and then {second}")
    check(faults)
    assert acted >= {
        "bookings",
        "practice-start",
        "key-remove",
        "tokens",
        "announcement-new",
        "account_signup",
    }


def refuse_any_change(execute, sql, parameters, many, context):
    if WRITE.match(sql) and not BOOKKEEPING.search(sql):
        raise Refused("Not now.")
    return execute(sql, parameters, many, context)


def _refusals(browser, form):
    """Each way to have it refused: what was sent, and the answer."""
    texts = [name for name, kind in form.kinds.items() if kind in ("text", "textarea")]
    values = form.values | {name: "Typed <&>" for name in texts if not form.values[name]}
    for sent in (form.values, values):
        with connection.execute_wrapper(refuse_any_change):
            answer = browser.send(form.role, "POST", form.path, with_form_id(sent))
        yield sent, answer


def _lost(form, sent, again):
    for name, value in sent.items():
        kind = form.kinds[name]
        if kind in TYPED and value and not name.startswith(NEVER_SHOWN_AGAIN.get(form.route_name, ())):
            if again is None:
                yield name
            elif kind == "file":
                if value.name not in again.values.values():
                    yield name
            elif again.values.get(name) != str(value):
                yield name


def test_a_refused_form_keeps_what_was_typed(browser, forms):
    faults, refused = [], set()
    for form in posts(forms):
        with rolled_back():
            for sent, answer in _refusals(browser, form):
                if not is_refused(answer) or answer.status >= 400:
                    continue
                refused.add(form.route_name)
                page = browser.follow(answer) if answer.location else answer
                again = twin(form, page, answer.location or form.path)
                if lost := list(_lost(form, sent, again)):
                    faults.append(f"{answer} lost {lost}")
                if any(kind == "password" and again.values[name] for name, kind in form.kinds.items()):
                    faults.append(f"{answer} showed a password")
    check(faults)
    assert refused >= {"free-entry", "practice-start", "site-teardown", "registration-decide", "bookings"}


def _edits(form, name):
    """Values that the field may take in place of its own."""
    kind, value = form.kinds[name], form.values.get(name, "")
    if kind == "number":
        return [str(int(value or 0) + 1), str(int(value or 0) - 1)]
    if kind == "datetime-local":
        moment = datetime.fromisoformat(value) if value else hours(12)
        return [(moment + timedelta(minutes=step)).strftime("%Y-%m-%dT%H:%M") for step in (45, -45)]
    return {"text": [f"{value}x"], "textarea": [f"{value}x"], "checkbox": [None if value else "on"]}.get(
        kind, []
    )


def _shown(browser, form):
    return twin(form, browser.send(form.role, "GET", form.page), form.page)


def _edit(browser, form):
    """Change one stored value as someone else would, and name it. Each kind of field is tried once."""
    for name in {kind: name for name, kind in reversed(form.kinds.items())}.values():
        for value in _edits(form, name):
            with rolled_back():
                values = {
                    key: each for key, each in (form.values | {name: value}).items() if each is not None
                }
                if browser.send(form.role, "POST", form.path, values).changed:
                    after = _shown(browser, form)
                    if after and after.values.get(name) == value != form.shown.get(name):
                        yield name, value
                        break


def test_a_stale_form_undoes_nobodys_edit(browser, forms):
    faults, edited = [], set()
    for form in (form for form in posts(forms) if form.page):
        for name, value in _edit(browser, form):
            edited.add(form.route_name)
            answer = browser.send(form.role, "POST", form.path, form.values)
            if _shown(browser, form).values.get(name) != value:
                faults.append(f"{answer} undid {name}")
    check(faults)
    assert edited >= {"free-entry", "jury-score", "event-edit", "site-edit", "schedule", "free-settings"}
    assert len(edited) >= 20
