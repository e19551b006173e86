"""Whatever a site answers, the portal stores safe values or gives a clear error."""

import copy
import json

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from testbed.provisioning import replies

ANSWER = {"state": "ready", "uid": 7, "messages": ["m"], "subject_conflicts": [], "unverified": []}
POLICY = {
    "prefix": "gc-",
    "uid_range": [1, 9],
    "max_accounts": 5,
    "end_date": "2030-01-31",
    "verbs": ["hello"],
    "grid_mapfile": None,
    "paused": False,
    "max_jobs": None,
    "max_node_hours": 1.5,
    "max_process_cap": 4096,
    "max_reserved_nodes": 0,
}
PROCESS = {"pid": 1, "command": "a.out", "cpu_seconds": 1.0, "memory_bytes": 1}
GOOD = {
    replies.Hello: {"policy": POLICY, "generation": 1, "preflight": []},
    replies.Outcome: {
        "changes": [{"account": "gc-a", "action": "push", "detail": "d", "drift": False}],
        "plan_digest": "0" * 64,
        "accounts": {"gc-a": ANSWER},
        "unlisted": ["gc-b"],
    },
    replies.Selftests: {
        "selftests": {"gc-a": {"ok": True, "steps": [{"step": "run", "ok": True, "output": ""}]}}
    },
    replies.Usage: {
        "usage": {
            "gc-a": {"cpu_seconds": 1, "batch_cpu_seconds": None, "disk_bytes": 1, "processes": [PROCESS]}
        }
    },
    replies.Report: {"gone": ["gc-a"], "remains": [{"account": "gc-b", "what": "home", "detail": "/home/b"}]},
}
ODD = [
    None,
    True,
    -1,
    2**70,
    float("nan"),
    float("inf"),
    "",
    "a\0b",
    "\ud800",
    "\x1b[2J",
    "x" * 10**5,
    [],
    {},
    [[]],
]


def body(kind):
    return copy.deepcopy({"ok": True, "agent_version": "1.0", **GOOD[kind]})


def places(value):
    for key in list(value) if isinstance(value, dict) else range(len(value)):
        yield value, key
        if isinstance(value[key], dict | list):
            yield from places(value[key])


def assert_storable(value):
    text = json.dumps(value, allow_nan=False, ensure_ascii=False).encode()
    assert len(text) < 2 * replies.MAX_TEXT
    assert b"\\u00" not in text
    assert str(2**70).encode() not in text


@pytest.mark.parametrize("kind", GOOD)
def test_any_field_may_hold_anything(kind):
    assert replies.read(body(kind), kind).agent_version == "1.0"
    for number in range(len(list(places(body(kind))))):
        for odd in ODD:
            damaged = body(kind)
            container, key = list(places(damaged))[number]
            container[key] = odd
            try:
                found = replies.read(replies.find(json.dumps(damaged).encode()), kind).model_dump(mode="json")
            except replies.AgentError as error:
                found = str(error)
            assert_storable(found)


@pytest.mark.parametrize("prefix", ["gc-\nHost *", "gc-\n", "-oProxyCommand=", "a b", "$(id)", ""])
def test_a_prefix_cannot_reach_an_ssh_config_or_a_script(prefix):
    with pytest.raises(replies.AgentError, match=r"policy\.prefix"):
        replies.read(body(replies.Hello) | {"policy": POLICY | {"prefix": prefix}}, replies.Hello)


def test_the_reply_is_found_among_a_login_scripts_output():
    reply = json.dumps(body(replies.Report))
    assert replies.find(f'Welcome\n{{"motd": 1}}\n{reply}\n{{ bye\n'.encode()) == body(replies.Report)
    assert replies.find(b'{"ok":' + b"[" * 10**6) is None


@settings(derandomize=True, max_examples=200, deadline=None)
@given(st.binary())
def test_noise_is_no_reply(noise):
    assert replies.find(noise) is None
