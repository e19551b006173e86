"""Reading requests and policy files."""

import ast
import json
import re
import sys
from pathlib import Path

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from testbed.onsite import agent
from testbed.onsite.agent import request
from testbed.onsite.agent.core import policy
from testbed.onsite.agent.core.errors import Refusal, SiteError
from testbed.onsite.agent.core.policy_template import TEMPLATE
from tests.support.sites.agent import INSTALLATION, account, made_up_key

KEY = made_up_key("a")
GOOD = {"version": 1, "installation": INSTALLATION, "generation": 1, "verb": "apply", "accounts": []}
POLICY = TEMPLATE.format(**policy.DEFAULTS | {"vetoed": "gc-eve gc-mal", "end_date": "2030-03-31"})


def parse(**fields):
    return request.parse(json.dumps(GOOD | fields).encode())


@pytest.mark.parametrize(
    ("fields", "cause"),
    [
        ({"version": 2}, "version 1"),
        ({"version": True}, "'version'"),
        ({"verb": "apply\n"}, "Unknown verb"),
        ({"generation": "1"}, "'generation'"),
        ({"generation": None}, "'generation'"),
        ({"generation": -1}, "out of range"),
        ({"accounts": None}, "'accounts'"),
        ({"verb": "teardown"}, "'names'"),
        ({"verb": "teardown", "names": ["gc-a/../../etc"]}, "Not an account name"),
        ({"hooks": {"push": "id"}}, "'hooks'"),
        ({"accounts": [account("gc-a")] * 2}, "twice"),
        ({"accounts": ["gc-a"]}, "JSON object"),
    ],
)
def test_a_malformed_request_is_refused_with_its_cause(fields, cause):
    with pytest.raises(Refusal, match=cause) as refusal:
        parse(**fields)
    assert refusal.value.code == "invalid"


@pytest.mark.parametrize(
    "fields",
    [
        *(
            {"name": name}
            for name in ("gc-a\n", "gc-a:x", "gc-a b", "-gc", "gc-é", "gc-" + "a" * 30, 7, None)
        ),
        *({"state": state} for state in ("active\n", "deleted", [], None)),
        *({"keys": [key]} for key in (f"{KEY}\n", f"{KEY}\n{KEY}", f"{KEY} me", f'command="id" {KEY}', 7)),
        {"keys": [KEY.replace("ssh-ed25519", "ssh-rsa")]},
        {"keys": [KEY[:-1]]},
        {"keys": [KEY] * 101},
        {"keys": KEY},
        {"subjects": [{"dn": '/CN=a" root\n"/CN=b'}]},
        {"subjects": [{"dn": "/CN=a", "dn_openssl1": "/CN=a\n"}]},
        {"subjects": ["/CN=a"]},
        *({field: 0} for field in ("uid", "home", "shell", "groups")),
    ],
)
def test_a_malformed_account_is_refused(fields):
    with pytest.raises(Refusal) as refusal:
        parse(accounts=[account("gc-a") | fields])
    assert refusal.value.code == "invalid"
    assert "\n" not in str(refusal.value)


@pytest.mark.parametrize(
    "data",
    [b"", b"[]", b"\xff", b"[" * 100_000, b" " * (request.MAX_BYTES + 1)],
    ids=lambda data: str(len(data)),
)
def test_what_is_not_a_request_is_refused(data):
    with pytest.raises(Refusal, match=r"JSON|32 MB"):
        request.parse(data)


@pytest.mark.parametrize("encoding", ["utf-8-sig", "utf-16"])
def test_a_request_saved_on_windows_is_the_same_request(encoding):
    body = GOOD | {"accounts": [account("gc-a")]}
    saved = json.dumps(body, indent=2).replace("\n", "\r\n").encode(encoding)
    assert request.parse(saved) == parse(**body)


scalars = st.none() | st.booleans() | st.integers() | st.text(max_size=5)
json_values = scalars | st.lists(scalars, max_size=2) | st.dictionaries(st.just("dn"), scalars)


@settings(derandomize=True, max_examples=300, deadline=None, database=None)
@given(
    st.sampled_from([*sorted(request.FIELDS), *account("a")]), json_values | st.lists(json_values, max_size=2)
)
def test_any_value_in_any_field_is_read_or_refused(field, value):
    fields = {field: value} if field in request.FIELDS else {"accounts": [account("gc-a") | {field: value}]}
    try:
        parsed = parse(**fields)
    except Refusal:
        return
    for wanted in parsed.accounts:
        assert all(text.isprintable() for text in (wanted.name, *wanted.keys, *sum(wanted.subjects, ())))


@pytest.mark.parametrize(
    "text",
    [
        POLICY.replace("\n", "\r\n"),
        POLICY.replace(" = ", "=").rstrip(),
        POLICY.replace("gc-eve gc-mal", "gc-eve, GC-Mal  # left in March"),
        POLICY.replace("gc-eve gc-mal", '\n  "gc-eve"\n  gc-mal'),
        POLICY.replace("70000-79999", "70000 - 79999"),
    ],
    ids=range(5),
)
def test_a_policy_as_people_type_it(text):
    typed, clean = vars(policy.Policy(text)), vars(policy.Policy(POLICY))
    assert typed | {"values": None} == clean | {"values": None}
    assert typed["vetoed"] == {"gc-eve", "gc-mal"}


@pytest.mark.parametrize(
    ("old", "new", "cause"),
    [
        ("vetoed =", "vetod =", "unknown option 'vetod'"),
        ("\nvetoed =", "\n  vetoed =", "indented"),
        ("[hooks]", "[hook]", r"unknown section \[hook\]"),
        ("\nvetoed =", "\nvetoed = a\nvetoed =", r"line \d+"),
        ("2030-03-31", "03/04/2030", "end_date is '03/04/2030'"),
        ("70000-79999", "0-79999", "uid_range"),
        ("70000-79999", "60000-70000", "uid_range"),
        ("prefix = gc-", "prefix = GC:", "prefix"),
        ("prefix = gc-", "prefix =", "prefix"),
        ("homes = /home", "homes =", "homes"),
        ("verbs = hello", "verbs = shell", "verbs"),
        ("keys_file = .ssh/authorized_keys", "keys_file = /etc/ssh/all_keys", "keys_file"),
        ("\nnodes =", "\nnodes = n[1-4]", "each written out"),
        ("# push = make", "push = 'make", "push hook"),
    ],
)
def test_a_mistake_in_the_policy_is_named(old, new, cause):
    assert old in POLICY
    with pytest.raises(SiteError, match=cause):
        policy.Policy(POLICY.replace(old, new))


def test_an_emptied_policy_does_not_pass_for_the_defaults():
    with pytest.raises(SiteError, match="nothing under"):
        policy.Policy("")


def test_the_template_shows_every_option_and_hook():
    uncommented = policy.Policy(re.sub(r"(?m)^# (\w+ =)", r"\1", POLICY))
    assert set(uncommented.hooks) == set(policy.HOOKS)
    assert all(f"\n{option} =" in POLICY for option in policy.DEFAULTS)
    assert uncommented.command("add_accounting", name="gc-a")[-1] == "gc-a"


def test_the_agent_needs_only_the_standard_library_of_python_3_9():
    for path in Path(agent.__file__).parent.rglob("*.py"):
        for node in ast.walk(ast.parse(path.read_text(), feature_version=(3, 9))):
            modules = [alias.name for alias in node.names] if isinstance(node, ast.Import) else []
            modules += [node.module] if isinstance(node, ast.ImportFrom) and not node.level else []
            assert {module.partition(".")[0] for module in modules} <= sys.stdlib_module_names, path
