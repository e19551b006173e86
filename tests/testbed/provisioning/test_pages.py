"""Who may do what to a site, and what the readiness pages and downloads say. No site is contacted."""

import subprocess
from datetime import timedelta

import pytest
from django.db import connection
from django.forms.models import model_to_dict
from django.test.utils import CaptureQueriesContext
from django.utils import timezone

from accounts.core import work
from accounts.errors import Refused
from accounts.models import AuditEntry, Event
from accounts.people import tokens
from testbed.jobs import deferrals
from testbed.models import Health, Provisioning, Site
from testbed.provisioning import reconcile, suspensions
from testbed.sites import downloads, editing, readiness
from testbed.sites.forms import SiteForm
from tests.support import factories
from tests.support.sites.provisioned import answer, recorded_site, text_of


@pytest.fixture
def site(event):
    return recorded_site("alpha", event)


@pytest.fixture
def keeper(site, organiser):
    return editing.add_administrator(site, factories.person("Kim Keeper").email, organiser)


def test_an_organiser_grants_and_removes_an_administrator(boss, site):
    kim = factories.person("Kim Keeper")
    assert boss.post("/sites/alpha/administrators/", {"email": "nobody@example.org"}).context["form"].errors
    boss.post("/sites/alpha/administrators/", {"email": kim.email.upper()})
    assert site.is_managed_by(kim)
    boss.post(f"/sites/alpha/administrators/{kim.pk}/remove/")
    assert not site.is_managed_by(kim)
    assert AuditEntry.objects.filter(person=kim, detail="administrator of alpha").count() == 2


def test_an_administrator_has_their_own_site_and_nothing_more(client, site, keeper, event):
    other, alice = recorded_site("beta", event), factories.participant(event)
    answer(other)
    client.force_login(keeper)
    for page in ("edit", "connect", "accounts", "plan", "teardown"):
        assert client.get(f"/sites/alpha/{page}/").status_code == 200
        assert client.get(f"/sites/beta/{page}/").status_code == 403
    for page in ("/sites/alpha/administrators/", "/portal-keys/", "/add-site/", "/sites/beta/plan/reply/"):
        assert client.post(page, {"email": alice.email}).status_code == 403
    theirs = f"/sites/alpha/accounts/{other.accounts.get().pk}/"
    assert client.post(theirs, {"action": "suspend", "reason": "No."}).status_code == 404

    form = form_of(site)
    grabs = {
        "events": [factories.event().pk],
        "host": other.host,
        "jump_host": other.host,
        "jump_user": "root",
    }
    grabs |= {"name": "gamma", "port": 23, "judge_user": "other", "agent_user": "", "trusts_entries": "on"}
    before = model_to_dict(site)
    assert client.post("/sites/alpha/edit/", form | grabs | {"mode": "approve"}).status_code == 302
    assert model_to_dict(Site.objects.get(pk=site.pk)) == before | {"mode": "approve"}


def form_of(site):
    values = model_to_dict(site, SiteForm.Meta.fields) | {"events": [event.pk for event in site.events.all()]}
    return {name: value for name, value in values.items() if value not in (None, False)}


@pytest.mark.parametrize("imported", ["cobalt", ""])
def test_an_imported_scheduler_outlasts_an_edit(boss, event, imported):
    site = recorded_site("alpha", event, scheduler=imported)
    assert f'<option value="{imported}" selected>' in boss.get("/sites/alpha/edit/").content.decode()
    assert boss.post("/sites/alpha/edit/", form_of(site) | {"scheduler": "lsf"}).context["form"].errors
    for chosen in (imported, "slurm"):
        assert boss.post("/sites/alpha/edit/", form_of(site) | {"scheduler": chosen}).status_code == 302
        assert Site.objects.get().scheduler == chosen


@pytest.mark.parametrize("change", [{"port": 2222}, {"jump_host": "gate.invalid", "jump_user": "hop"}])
def test_a_new_way_to_a_site_is_neither_used_nor_judged_until_confirmed(boss, site, change):
    Health.objects.update(seen="ok", checked_at=timezone.now() - timedelta(hours=1))
    assert boss.post("/sites/alpha/edit/", form_of(site) | change).url == "/sites/alpha/connect/"
    assert (Site.objects.contactable().exists(), Health.objects.get().state) == (False, "unknown")


@pytest.mark.parametrize("change", [{"agent_user": ""}, {"mode": "manual"}])
def test_a_pause_that_the_agent_can_no_longer_take_back_holds_nothing(boss, site, change):
    site.provisioning.store(policy={"paused": True})
    assert deferrals.is_paused(Site.objects.get())
    boss.post("/sites/alpha/edit/", form_of(site) | change)
    assert not deferrals.is_paused(Site.objects.get())


def test_a_manual_sites_wait_ends_when_the_change_is_taken_back(event, organiser):
    site, alice = recorded_site("alpha", event, mode="manual"), factories.participant(event)
    answer(site)

    def is_waiting():
        reconcile.run(work.Lease(Provisioning.objects.get()))
        return Provisioning.objects.get().waiting_since is not None

    suspensions.suspend(site, alice, organiser, "A mistake.")
    assert is_waiting()
    suspensions.lift(site, alice, organiser)
    assert not is_waiting()


def test_accounts_left_open_on_a_disabled_site_are_not_forgotten(boss, site, event):
    factories.participant(event)
    answer(site)
    boss.post("/sites/alpha/edit/", form_of(site) | {"enabled": "", "events": []})
    assert "still open on alpha The site is disabled" in text_of(boss.get("/", follow=True))


def test_a_sites_note_is_for_those_with_an_account(client, event):
    site, alice = recorded_site("alpha", event, note="Use vpn.example.org"), factories.participant(event)
    answer(site)
    for person in (alice, factories.person("Nosy Stranger")):
        client.force_login(person)
        assert ("vpn.example.org" in text_of(client.get("/me/sites/"))) == (person == alice)


def test_a_site_with_open_accounts_keeps_its_agent(boss, site, event):
    factories.participant(event)
    answer(site)
    form = form_of(site)
    response = boss.post(
        "/sites/alpha/edit/", form | {"events": [event.pk], "agent_user": "", "nodes": "a;b"}
    )
    assert set(response.context["form"].errors) == {"agent_user", "nodes"}


def test_an_administrator_cannot_lift_an_organisers_suspension(boss, site, keeper, organiser, event):
    alice = factories.participant(event)
    suspensions.suspend(site, alice, organiser, "Cheating.")
    with pytest.raises(Refused, match="only an organiser"):
        suspensions.lift(site, alice, keeper)
    lift = f"/sites/alpha/suspensions/{site.suspensions.get().pk}/lift/"
    assert lift in boss.get("/sites/alpha/accounts/").content.decode()  # Though she has no account there.
    boss.post(lift)
    assert not site.suspensions.exists()


def test_the_grid_is_paged_in_a_bounded_number_of_queries(boss, site, event):
    def queries():
        answer(site)
        counts = []
        for page in (f"/events/{event.slug}/readiness/", "/sites/alpha/accounts/", "/sites/alpha/"):
            boss.get(page)
            with CaptureQueriesContext(connection) as made:
                assert boss.get(page).status_code == 200
            counts.append(len(made))
        return counts

    factories.participant(event, "<b>Alice</b>", key=factories.ssh_key())
    few = queries()
    for number in range(55):
        factories.participant(event, f"Person {number}")
    assert queries() == few
    response = boss.get(f"/events/{event.slug}/readiness/")
    assert (len(response.context["rows"]), b"<b>Alice" in response.content) == (50, False)
    site.accounts.filter(person__name="Person 7").update(selftest_ok=False)
    [(person, _)] = boss.get(f"/events/{event.slug}/readiness/?troubled=on").context["rows"]
    assert person.name == "Person 7"


def test_globus_stays_hidden_unless_the_event_uses_certificates(client, event):
    site, alice = (
        recorded_site("alpha", event, gatekeeper="gk.example.org:2120"),
        factories.participant(event),
    )
    answer(site)
    client.force_login(alice)
    page = text_of(client.get("/me/sites/"))
    assert ("Subject" in page, "Ninf" in page, "Test script" in page) == (False, False, True)
    assert client.get("/me/downloads/ninf-client.conf").status_code == 404
    Event.objects.update(uses_certificates=True)
    assert "Subject None given" in text_of(client.get("/me/sites/"))
    assert b"  hostname gk.example.org\n  port 2120\n" in client.get("/me/downloads/ninf-client.conf").content


@pytest.mark.parametrize(("given", "shown"), [("s1234", "s1234"), ("x\n  ProxyCommand id", ""), ("-oX", "")])
def test_a_judge_only_site_shows_the_existing_account(event, given, shown):
    recorded_site("campus", event, agent_user="")
    alice = factories.participant(event)
    alice.registrations.update(cluster_user=given)
    [login] = readiness.logins(alice, event)
    assert (login.account, login.state) == (shown, "not_managed")
    assert ("Host campus" in downloads.ssh_config([login])) == bool(shown)


def test_the_api_gives_readiness_and_downloads(client, event, tmp_path):
    jump = {"jump_host": "gate.example.org", "jump_port": 2222, "jump_host_key": factories.ssh_key()}
    site = recorded_site("alpha", event, nodes="n[1-2]", cpus_per_node=4, **jump)
    alice = factories.participant(event, key=factories.ssh_key())
    answer(site)
    site.accounts.update(
        selftest_due_at=None,
        selftest_ok=False,
        selftest_steps=[{"step": "compile", "ok": False, "output": "No cc"}],
    )
    client.defaults["HTTP_AUTHORIZATION"] = f"Bearer {tokens.create(alice, 'Test')}"
    [row] = client.get("/api/v1/me/status").json()["sites"]
    assert (row["account"], row["state"], row["key"], row["subject"]) == (
        "gc-aliceexample",
        "ready",
        "ready",
        None,
    )
    assert (row["selftest"], row["failed_step"]) == ("failed", {"step": "compile", "output": "No cc"})
    assert client.post("/api/v1/me/sites/alpha/selftest").json()["sites"][0]["selftest"] == "pending"

    files = {file["name"]: file["text"] for file in client.get("/api/v1/me/downloads").json()["files"]}
    assert files["machinefile-alpha"] == "n1:4\nn2:4\n"
    assert files["gxp-targets"] == "alpha.example.org\nn1\nn2\n"
    assert f"[gate.example.org]:2222 {jump['jump_host_key']}\n" in files["known_hosts"]
    (tmp_path / "config").write_bytes(client.get("/api/v1/me/downloads/ssh_config").content)
    read = subprocess.check_output(["ssh", "-G", "-F", tmp_path / "config", "alpha"], text=True).splitlines()
    assert {"user gc-aliceexample", "hostname alpha.example.org", "proxyjump alpha.jump"} <= set(read)
    assert client.get("/api/v1/me/ssh-config", {"known_hosts_path": "a\nProxyCommand id"}).status_code == 400
