"""Sites, through the API alone. No host is contacted."""

import json

import pytest
from django.urls import reverse

from accounts.formats.credentials import host_keys
from testbed import ssh
from testbed.models import Health, Provisioning, Site
from tests.support import factories
from tests.support.contest import hours
from tests.support.free_routine import file
from tests.support.routes.parts.api import CATALOGUE


@pytest.fixture
def admin(event, olga, caller, monkeypatch):
    """The administrator of the site alpha, whose host key is confirmed."""
    key, admin = factories.ssh_key(), caller(factories.person("Sam"))
    monkeypatch.setattr(ssh, "fetch_host_key", lambda target: key)
    added = olga("POST sites", name="alpha", host="127.0.0.1/jobmanager-slurm", nodes="n[1-4]")
    assert (added["host"], added["scheduler"], added["events"]) == ("127.0.0.1", "slurm", [event.slug])
    olga("POST sites/alpha/administrators", email=admin.person.email)
    assert "offers another key" in admin("PUT sites/alpha/host-key", 400, fingerprint="SHA256:wrong")
    assert admin("GET sites/alpha/connection")["host_key"] is None
    admin("PUT sites/alpha/host-key", fingerprint=admin("POST sites/alpha/host-key/fetch")["fingerprint"])
    assert Site.objects.get().host_key == key
    return admin


def test_an_administrator_changes_only_what_is_theirs(admin, olga):
    before = admin("GET sites/alpha")
    for change in ({"host": "127.0.0.2"}, {"events": []}, {"trusts_entries": True}):
        assert "Only an organiser" in admin("PATCH sites/alpha", 403, **change)
    assert "absolute path" in admin("PATCH sites/alpha", 422, extra_paths="opt")
    assert admin("PATCH sites/alpha", slots=3, events=before["events"]) == before | {"slots": 3}
    assert olga("GET audit?action=site.changed")["entries"][0]["detail"] == "alpha slots"
    assert admin("PATCH sites/alpha", key_type="ecdsa")["key_type"] == "ecdsa"
    assert olga("PATCH sites/alpha", 422, events=["none"]) == "events: none can't be chosen."
    assert olga("PATCH sites/alpha", host="127.0.0.2", events=[])["events"] == []
    assert admin("GET sites/alpha/connection")["host_key"] is None


def test_the_public_status_keeps_details_to_the_managers(admin, caller):
    check = {"name": "Disk", "state": "warning", "seen": "/secret is full", "plain": "A disk is full."}
    Health.objects.update(seen="warning", checked_at=hours(0), checks=[check], resources={"nodes": 4})
    window = admin("POST sites/alpha/maintenance", ends_at=hours(3), note="Power")
    (site,) = caller(None)("GET status")["sites"]
    assert (site["reason"], site["nodes"], site["maintenance"][0]["note"]) == ("A disk is full.", 4, "Power")
    assert "secret" not in str(site)
    assert admin("GET sites/alpha/health")["detail"] == "/secret is full"
    admin(f"DELETE sites/alpha/maintenance/{window['id']}")
    assert admin("GET sites/alpha/maintenance")["windows"] == []


def test_only_the_plan_that_was_read_is_approved(admin):
    admin("PATCH sites/alpha", mode="approve")
    change = {"account": "gcada", "action": "create_account", "detail": "", "drift": False}
    Provisioning.objects.update(plan=[change], plan_digest="d" * 64)
    plan = admin("GET sites/alpha/plan")
    assert (plan["changes"], plan["approved"]) == ([change], False)
    admin("POST sites/alpha/plan/approve", 400, digest="earlier")
    assert admin("POST sites/alpha/plan/approve", digest=plan["digest"])["approved"]
    admin("PATCH sites/alpha", mode="manual")
    verb = admin("GET sites/alpha/plan")["verbs"][0]
    assert json.loads(admin("POST sites/alpha/plan/request", verb=verb))["verb"] == verb


def test_an_organisers_suspension_is_not_the_administrators_to_lift(event, admin, olga):
    Site.objects.get().accounts.create(person=factories.participant(event, "Ada"), name="gcada")
    (account,) = admin("GET sites/alpha/accounts?q=ada")["accounts"]
    suspension = olga(f"POST sites/alpha/accounts/{account['id']}/suspend", reason="Mining")
    admin(f"DELETE sites/alpha/suspensions/{suspension['id']}", 400)
    olga(f"DELETE sites/alpha/suspensions/{suspension['id']}")
    assert admin("GET sites/alpha/suspensions")["suspensions"] == []


def test_a_catalogue_is_previewed_and_then_imported(olga):
    def send(query="", status=None):
        return olga(f"POST site-catalogue{query}", status, form={"file": file("sites.xml", CATALOGUE)})

    assert (send()["pools"][0]["handle"], Site.objects.count()) == ("delta", 0)
    assert "no pool called gamma" in send("?pool=gamma", 400)
    assert send("?pool=delta")["added"] == ["delta"]
    assert b'handle="delta"' in olga("GET site-catalogue")


def test_a_webhook_with_a_stray_bracket_is_named(olga):
    assert olga("PATCH monitoring", 422, webhook="a]b") == "webhook: Enter a valid URL."


def test_the_page_and_the_api_refuse_alike(admin, olga, client):
    def assert_both_refuse(reason, route, page, body, posted):
        assert reason in olga(f"POST sites/alpha/{route}", 400, **body)
        assert reason in client.post(reverse(page, args=["alpha"]), posted, follow=True).text

    client.force_login(olga.person)
    fetch = {"action": "fetch", "jump": "1"}
    assert_both_refuse("has no jump host", "host-key/fetch", "site-connect", {"jump": True}, fetch)
    Site.objects.update(host_key="")
    assert_both_refuse("contacted until its host", "connection/test", "site-connect", {}, {"action": "test"})
    assert_both_refuse("contacted until it is enabled", "check", "site-check", {}, {})
    posted = {"catalogue": file("sites.xml", CATALOGUE), "pool": ["delta", "gamma"]}
    assert "no pool called gamma" in client.post(reverse("catalogue-import"), posted).text
    assert Site.objects.count() == 1


@pytest.mark.parametrize(
    ("route", "first", "second"),
    [
        ("PATCH sites/alpha/blocks", {"max_nodes": 3}, {"idle_seconds": 77}),
        ("PATCH sites/alpha/bookings", {"bookable_nodes": 2}, {"stretch_minutes": 45}),
        ("PUT sites/alpha/interactive", {"place": "anywhere"}, {"place": "front_end", "minutes": 5}),
        ("PATCH bookings/rules", {"node_hours": 3}, {"longest_minutes": 45}),
        ("PATCH runs/limits", {"at_once": 7}, {"daily_quota": 0}),
    ],
)
def test_settings_are_saved_and_a_wrong_one_is_named(route, first, second, admin, olga):
    def saved(reply):
        return reply.get("settings", reply).items()

    assert saved(olga(route, **first)) >= first.items()
    assert saved(olga(route, **second)) >= (first | second).items()
    assert olga(route, 422, nmae=1, **first) == "nmae: Extra inputs are not permitted."
    name = list(second)[-1]
    for wrong in (-1, None, "many"):
        assert olga(route, 422, **second | {name: wrong}).startswith(f"{name}: ")


def test_null_lends_every_node(admin):
    admin("PATCH sites/alpha/bookings", bookable_nodes=2)
    assert admin("PATCH sites/alpha/bookings", bookable_nodes=None)["bookable_nodes"] is None


def test_maintenance_tells_of_the_bookings_in_its_way(event, admin, caller):
    ada = caller(factories.participant(event, "Ada"))
    booking = ada("POST bookings", nodes={"alpha": 2}, minutes=30, start=hours(1))
    assert booking["node_hours"] == 1
    assert f"{booking['id']} (" in admin("POST sites/alpha/maintenance", ends_at=hours(3))["displaced"]


def test_host_keys_are_added_and_removed_one_by_one(admin):
    first, authority = admin("GET sites/alpha/connection")["host_key"], factories.ssh_key()
    line, fingerprint = f"@cert-authority * {authority}", host_keys.fingerprint(authority)
    assert "another key" in admin("PUT sites/alpha/host-key", 400, fingerprint=first, key=line)
    trusted = admin("PUT sites/alpha/host-key", fingerprint=fingerprint, key=line)["host_keys"]
    assert [(key["fingerprint"], key["is_authority"]) for key in trusted] == [
        (first, False),
        (fingerprint, True),
    ]
    assert admin(f"DELETE sites/alpha/host-key?fingerprint={first}")["host_key"] == fingerprint
    assert "No key" in admin(f"DELETE sites/alpha/host-key?fingerprint={first}", 400)
    assert admin(f"DELETE sites/alpha/host-key?fingerprint={fingerprint}")["host_key"] is None
