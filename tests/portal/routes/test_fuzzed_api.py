"""Requests that schemathesis makes of the schema, valid and not, sent as an organiser and as a participant.

The world has no network, and each request is rolled back. FUZZ_EXAMPLES=N makes a longer run.
"""

import contextlib
import os
import signal
from urllib.parse import quote, urlsplit

import pytest
import requests
import schemathesis
from hypothesis import HealthCheck, Phase, given, settings
from schemathesis import GenerationMode

from tests.support.routes import routes

pytestmark = [pytest.mark.django_db, pytest.mark.slow]
EXAMPLES = int(os.environ.get("FUZZ_EXAMPLES", 4))
HANG_SECONDS = 60
SHARED_ARGUMENTS = ("event", "page", "name", "number")  # Many routes read these in the same way.
SCHEMA = schemathesis.openapi.from_dict(routes.SCHEMA)
SCHEMA.config.generation.update(with_security_parameters=False)


@contextlib.contextmanager
def no_hang():
    def stop(*_):
        pytest.fail(f"No answer in {HANG_SECONDS} s.")

    before = signal.signal(signal.SIGALRM, stop)
    signal.alarm(HANG_SECONDS)
    try:
        yield
    finally:
        signal.alarm(0)
        signal.signal(signal.SIGALRM, before)


def cases_of(operation, mode, count):
    cases = []

    @settings(
        max_examples=count,
        derandomize=True,
        database=None,
        deadline=None,
        phases=[Phase.generate],
        suppress_health_check=list(HealthCheck),
    )
    @given(operation.as_strategy(generation_mode=mode))
    def collect(case):
        cases.append(case)

    collect()
    return cases


def faults_of(world, browser, route, case, *, is_aimed):
    """Made-up names lead only to 404, so an aimed request gets the world's own objects and event."""
    if is_aimed and isinstance(case.query, dict):
        case.query.pop("event", None)
    options = case.as_transport_kwargs(base_url="http://testserver")
    sent = requests.Request(**options).prepare()
    address = urlsplit(sent.url)
    path = f"{quote(world.path(route)) if is_aimed else address.path}?{address.query}"
    kind = sent.headers.get("Content-Type", "")
    for role in ("organiser", "owner"):
        with no_hang():
            answer = browser.ask(
                role, route.api_method, path, sent.body or b"", by_token=True, content_type=kind
            )
        if answer.status >= 500:
            yield f"Crashed. {answer} {sent.body!r:.300}"
        elif answer.status >= 400 and answer.changed:
            yield f"Refused, but changed something. {answer} {sent.body!r:.300}"
        else:
            headers = {name: [value] for name, value in answer.response.items()}
            reply = schemathesis.Response(answer.status, headers, answer.body, sent, elapsed=0, verify=False)
            if not case.operation.is_valid_response(reply):
                yield f"The reply doesn't fit the schema. {answer} {answer.body[:300]}"


@pytest.mark.parametrize("route", [route for route in routes.API if route.operation], ids=str)
def test_no_request_crashes_or_hangs(route, world, browser):
    operation = SCHEMA.find_operation_by_id(route.operation["operationId"])
    own = [each for each in route.operation["parameters"] if each["name"] not in SHARED_ARGUMENTS]
    count = EXAMPLES if own or "requestBody" in route.operation else EXAMPLES // 2
    cases = cases_of(operation, GenerationMode.POSITIVE, count)
    if "requestBody" in route.operation:
        cases += cases_of(operation, GenerationMode.NEGATIVE, count // 2)
    faults = [
        fault
        for number, case in enumerate(cases)
        for fault in faults_of(world, browser, route, case, is_aimed=number % 4 != 3)
    ]
    assert cases
    assert not faults, "\n".join(faults)
