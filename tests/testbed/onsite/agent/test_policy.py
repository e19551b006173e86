"""The site's policy holds against a faulty portal."""

import datetime

import pytest

from tests.support import manual
from tests.support.sites.agent import GRID_MAPFILE, POLICY, account, actions, made_up_key, states

pytestmark = pytest.mark.slow

TODAY = datetime.datetime.now(datetime.UTC).date()


def test_a_refused_request_changes_nothing(site):
    site.generation = 4
    site.apply(account("gc-a"))
    before, good, key = site.snapshot(), account("gc-b"), made_up_key("x")
    for code, verb, fields in [
        ("forbidden", "apply", {"accounts": [good, account("root")]}),
        ("forbidden", "apply", {"accounts": [account("judge", "suspended")]}),
        ("forbidden", "apply", {"accounts": [account("gc-")]}),
        ("forbidden", "teardown", {"names": ["judge"]}),
        ("forbidden", "selftest", {"names": ["root"]}),
        ("invalid", "apply", {"accounts": [good | {"uid": 0}]}),
        ("invalid", "apply", {"accounts": [good | {"name": "gc-b\nroot"}]}),
        ("invalid", "apply", {"accounts": [good | {"state": "active\n"}]}),
        ("invalid", "apply", {"accounts": [good | {"keys": [f"{key}\n{key}"]}]}),
        ("invalid", "apply", {"accounts": [account("gc-b", subjects=['/CN=b" x\n"/CN=b" root'])]}),
        ("invalid", "apply\n", {"accounts": [good]}),
        ("foreign", "apply", {"accounts": [good], "installation": "another\n"}),
        ("foreign", "hello", {"installation": "another"}),
        ("plan_changed", "apply", {"accounts": [good], "expect_plan": "\n"}),
        ("stale", "apply", {"accounts": [good], "generation": 4}),
        ("stale", "teardown", {"names": ["gc-a"], "generation": 4}),
    ]:
        assert site.refusal(verb, **{"generation": 6} | fields)["code"] == code, fields
    assert site.snapshot() == before


def test_a_late_request_cannot_undo_a_revocation(site):
    site.apply(site.ada())
    site.apply(site.ada("suspended"))
    for generation in (1, 2):
        error = site.refusal("apply", generation=generation, accounts=[site.ada()])
        assert (error["code"], error["generation"]) == ("stale", 2)
    site.ask("teardown", names=["gc-ada"])
    assert site.refusal("apply", accounts=[site.ada()])["code"] == "stale"
    assert site.ask("hello", generation=0)["generation"] == 2


def test_what_the_site_already_has_is_a_conflict_and_is_left_alone(site):
    site.sh("useradd -m gc-own; groupadd gc-group; mkdir /home/gc-folder; ln -s /etc /home/gc-link")
    site.put("/etc/ssh/keys/gc-own", site.person.public_key)
    site.put(GRID_MAPFILE, '"/CN=Own" gc-own\n')
    names = ["gc-own", "gc-group", "gc-folder", "gc-link"]

    def without_record():
        return [line for line in site.snapshot().splitlines() if "record.json" not in line]

    before = without_record()
    assert set(states(site.apply(*map(account, names))).values()) == {"conflict"}
    assert site.apply(*(account(name, "suspended") for name in names))["changes"] == []
    assert not site.ask("selftest", names=["gc-own"])["selftests"]["gc-own"]["ok"]
    assert [(item["account"], item["what"]) for item in site.teardown(*names)["remains"]] == [
        ("gc-own", "account")
    ]
    assert without_record() == before
    assert site.can_log_in("gc-own")


def test_uids_stay_in_range_skip_the_sites_and_are_never_reused(site):
    first = site.info.uid_range[0]
    site.set_policy(uid_range=f"{first}-{first + 4}")
    site.sh(f"useradd -u {first} own; groupadd -g {first + 1} team; install -d -o {first + 2} /home/left")
    assert site.apply(account("gc-a"))["accounts"]["gc-a"]["uid"] == first + 3
    site.teardown("gc-a")
    reply = site.apply(account("gc-a"), account("gc-b"))
    assert reply["accounts"]["gc-a"]["uid"] == first + 4
    assert states(reply)["gc-b"] == "conflict"
    assert "used up" in reply["accounts"]["gc-b"]["messages"][0]


def test_the_cap_counts_suspended_accounts_too(site):
    site.set_policy(max_accounts=2)
    site.apply(account("gc-y"), account("gc-z"))
    reply = site.apply(account("gc-a"), account("gc-y", "suspended"), account("gc-z"))
    assert states(reply) == {"gc-a": "conflict", "gc-y": "suspended", "gc-z": "ready"}
    assert not site.succeeds("id gc-a")


def test_verbs_and_the_pause_file(site):
    site.set_policy(verbs="plan", max_node_hours="12.5")
    assert site.refusal("apply", accounts=[])["code"] == "forbidden"
    assert actions(site.plan(account("gc-a")))
    site.sh("touch /etc/gridchallenge/pause")
    assert site.refusal("plan", accounts=[])["code"] == "paused"
    policy = site.ask("hello")["policy"]
    assert (policy["paused"], policy["verbs"], policy["max_node_hours"]) == (True, ["hello", "plan"], 12.5)


def test_a_policy_that_is_broken_or_open_to_others_stops_everything(site):
    site.sh(f"chmod 666 {POLICY}")
    assert "only root" in site.refusal("apply", accounts=[account("gc-a")])["message"]
    site.set_policy(end_date="soon")
    assert "end_date is 'soon'" in site.refusal("apply", accounts=[account("gc-a")])["message"]


def test_a_veto_holds_whether_or_not_the_portal_lists_the_account(site):
    site.apply(site.ada(), account("gc-b"))
    site.set_policy(vetoed="gc-ada gc-b gc-c")
    reply = site.apply(site.ada(), account("gc-c"), account("gc-d"))
    assert states(reply) == {"gc-ada": "conflict", "gc-b": "suspended", "gc-c": "conflict", "gc-d": "ready"}
    assert not site.can_log_in()
    assert not site.succeeds("id gc-c")
    assert site.read(GRID_MAPFILE) == b'"/O=Grid/CN=gc-d" gc-d\n'
    site.set_policy(vetoed="gc-d")
    assert site.sh(manual.command("site-administrator.md", "agent enforce")) == "gc-d: suspended"
    assert site.read(GRID_MAPFILE) == b""
    site.apply(site.ada())
    assert site.can_log_in()


def test_after_the_end_date_the_agent_only_removes(site):
    site.apply(site.ada())
    last_day = TODAY + datetime.timedelta(days=5)
    site.set_policy(end_date=last_day)
    assert actions(site.apply(site.ada()), drift=False) == ["update_account"]
    expires = datetime.date(1970, 1, 1) + datetime.timedelta(
        int(site.sh("getent shadow gc-ada").split(":")[7])
    )
    assert expires == last_day + datetime.timedelta(days=1)
    assert site.can_log_in()

    site.set_policy(end_date=TODAY - datetime.timedelta(days=2))
    reply = site.apply(site.ada(), account("gc-b"))
    assert states(reply) == {"gc-ada": "conflict", "gc-b": "conflict"}
    assert actions(reply) == ["suspend_account", "set_keys", "remove_subject"]
    assert not site.can_log_in()
    assert site.teardown("gc-ada")["gone"] == ["gc-ada"]


def test_accounts_made_under_an_earlier_prefix_can_still_be_suspended(site):
    site.apply(site.ada())
    site.set_policy(prefix="new-")
    assert states(site.apply(site.ada("suspended"))) == {"gc-ada": "suspended"}
    assert not site.can_log_in()
