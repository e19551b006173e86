"""Requests as any role, each watched for writes and then rolled back."""

import contextlib
import json
import re
import time
from dataclasses import dataclass
from http.cookies import SimpleCookie

from django.contrib import messages
from django.core.cache import cache
from django.db import DataError, connection, transaction
from django.test import Client
from django.test.client import BOUNDARY, MULTIPART_CONTENT, encode_multipart

from accounts.auth import second_factor

CSRF_SECRET = "s" * 32
WRITE = re.compile(r'(?:INSERT (?:OR IGNORE )?INTO|UPDATE|DELETE FROM) "(\w+)"')
BOOKKEEPING = re.compile(r'"django_session"|SET "last_used_at"')


class Json(dict):
    """Values that are sent as JSON, and not as a form."""


@dataclass
class Answer:
    role: str
    label: str
    response: object
    body: bytes
    changed: set  # Tables.
    errors: list  # Messages for the next page.

    def __str__(self):
        cause = repr(self.response.exc_info[1])[:200] if self.response.exc_info else ""
        parts = [
            self.label[:200],
            "gave",
            self.status,
            self.location,
            cause,
            *self.errors,
            *sorted(self.changed),
        ]
        return " ".join(str(part) for part in parts if part)

    @property
    def status(self):
        return self.response.status_code

    @property
    def location(self):
        return self.response.get("Location", "")

    @property
    def is_html(self):
        return self.response.get("Content-Type", "").startswith("text/html")

    @property
    def is_shut_out(self):
        to_log_in = re.match(r"/accounts/(login|signup)/\?next=", self.location)
        return self.status in (401, 403, 404, 405) or bool(to_log_in) or self.location.endswith("/register/")


@contextlib.contextmanager
def rolled_back():
    with transaction.atomic():
        yield
        transaction.set_rollback(True)


class Browser:
    def __init__(self, world):
        self.world, self.sessions = world, {}
        self.client = Client(enforce_csrf_checks=True, raise_request_exception=False)
        for role, person in world.people.items():
            client = Client()
            client.force_login(person)
            session = client.session
            # As after typing the password, which some pages ask for again.
            session["account_authentication_methods"] = [{"method": "password", "at": time.time()}]
            session[second_factor.SESSION_KEY] = second_factor._authenticator_id(person)
            session.save()
            self.sessions[role] = client.cookies.output(attrs=[], header="", sep=";")

    def ask(self, *arguments, **options):
        with rolled_back():
            return self.send(*arguments, **options)

    def follow(self, answer):
        return self.send(answer.role, "GET", answer.location, cookies=answer.response.cookies)

    def send(
        self, role, method, path, data=None, *, by_token=False, csrf=True, content_type=None, cookies=()
    ):
        """Like `ask`, but what it changes stays."""
        cache.clear()  # Rate limits.
        self.client.cookies = SimpleCookie("" if by_token else self.sessions.get(role, ""))
        self.client.cookies.update(dict(cookies))
        self.client.cookies["csrftoken"] = CSRF_SECRET
        headers = {"X-CSRFToken": CSRF_SECRET} if csrf and not by_token else {}
        if by_token and role in self.world.tokens:
            headers["Authorization"] = f"Bearer {self.world.tokens[role]}"
        if isinstance(data, Json):
            data, content_type = json.dumps(data, default=str), "application/json"
        elif content_type is None:
            data, content_type = b"" if method == "GET" else _encoded(data or {}), MULTIPART_CONTENT
        with _writes() as tables:
            response = self.client.generic(method, path, data, content_type, headers=headers)
            body = response.getvalue()
        queued = messages.get_messages(response.wsgi_request) if response.has_header("Location") else []
        errors = [message.message for message in queued if message.level == messages.ERROR]
        changed = {name for name in tables if not name.startswith("SAVEPOINT")}
        return Answer(role, f"{role}: {method} {path}", response, body, changed, errors)


def _encoded(data):
    """A lone surrogate goes as the three bytes that a careless encoder makes of it."""
    data = {
        name: [value.encode(errors="surrogatepass")] if isinstance(value, str) else value
        for name, value in data.items()
    }
    for value in data.values():
        if hasattr(value, "seek"):
            value.seek(0)
    return encode_multipart(BOUNDARY, data)


@contextlib.contextmanager
def _writes():
    """The tables in which rows were written and not rolled back, among the savepoints."""
    log = []

    def watch(execute, sql, parameters, many, context):
        if any(isinstance(each, str) and "\0" in each for each in parameters or ()):
            raise DataError("PostgreSQL takes no NUL in text, though SQLite does.")
        result = execute(sql, parameters, many, context)
        if sql.startswith("SAVEPOINT"):
            log.append(sql)
        elif sql.startswith("ROLLBACK TO"):
            del log[log.index(sql.removeprefix("ROLLBACK TO ")) + 1 :]
        elif (write := WRITE.match(sql)) and not BOOKKEEPING.search(sql):
            log.extend([write[1]] if sql.startswith("INSERT") or context["cursor"].rowcount else [])
        return result

    with connection.execute_wrapper(watch):
        yield log


def check(faults):
    faults = list(faults)
    assert not faults, "\n".join(faults)
