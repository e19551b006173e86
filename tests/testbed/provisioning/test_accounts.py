"""From approval to teardown on real sites."""

from datetime import timedelta

import pytest
from django.utils import timezone

from accounts.credentials import keyring
from accounts.errors import Refused
from accounts.models import Event
from accounts.people import registrations
from testbed.models import Job, JobQueue, Provisioning, SiteAccount, Survey
from testbed.provisioning import agent_client, closures, suspensions, teardown
from testbed.sites import survey
from testbed.tasks import reconcile
from tests.support.credentials import globus
from tests.support.sites import rig
from tests.support.sites.provisioned import GRID_MAPFILE, text_of

pytestmark = pytest.mark.slow

SUBJECT = "/O=Grid/CN=Alice Example"
ALICE = "gc-aliceexample"
SLEEP = "setsid sleep 600 </dev/null >/dev/null 2>&1 &"


def mapped(bed, subject=SUBJECT):
    (bed.folder / "map").write_text(bed.sh("alpha", f"cat {GRID_MAPFILE}"))
    return globus.lookup(bed.folder / "map", subject)


def is_running_something(bed, name):
    return "sleep" in bed.lab.run(name, ["ps", "-o", "args=", "-u", ALICE]).stdout.decode().replace(
        "[sleep] <defunct>", ""
    )


def test_suspension_on_one_site_then_on_all(bed, boss, organiser, mailoutbox):
    alpha, _ = bed.enrol("alpha"), bed.enrol("beta")
    alice = bed.join(subject=SUBJECT)
    assert bed.login(alice).state == "pending"
    bed.settle()
    assert (bed.can_log_in(alice), bed.can_log_in(alice, "beta"), mapped(bed)) == (True, True, ALICE)
    bed.sh("alpha", f"echo notes > notes; {SLEEP}", user=ALICE)
    assert is_running_something(bed, "alpha")

    change = f"/sites/alpha/accounts/{alpha.accounts.get().pk}/"
    boss.post(change, {"action": "suspend", "reason": "Mining."})
    assert bed.login(alice).state == "pending"
    bed.settle()
    assert (bed.login(alice).state, bed.login(alice).message) == ("suspended", "Mining.")
    assert (bed.can_log_in(alice), bed.can_log_in(alice, "beta"), mapped(bed)) == (False, True, None)
    assert not is_running_something(bed, "alpha")
    assert any("Mining." in mail.body and mail.to == [alice.email] for mail in mailoutbox)

    boss.post(f"/sites/alpha/suspensions/{alpha.suspensions.get().pk}/lift/")
    bed.settle()
    assert bed.can_log_in(alice)
    assert bed.sh("alpha", "cat notes", user=ALICE) == "notes\n"

    registrations.suspend(alice.registrations.get(), organiser, "Cheating.")
    bed.settle()
    assert (bed.can_log_in(alice), bed.can_log_in(alice, "beta")) == (False, False)


def test_access_ends_by_itself_and_homes_stay_until_a_teardown(bed, boss, organiser):
    site, alice = bed.enrol(), bed.join(subject=SUBJECT)
    bed.join("Bob Builder")
    end = timezone.now() + timedelta(seconds=200)
    Event.objects.update(ends_at=end)
    bed.settle()
    assert Provisioning.objects.get().due_at == end
    with pytest.raises(Refused, match="not a closed account"):
        teardown.request(site, [ALICE], organiser)

    Event.objects.update(ends_at=timezone.now())
    bed.later()
    assert (bed.can_log_in(alice), mapped(bed)) == (False, None)
    bed.sh("alpha", f"test -d /home/{ALICE}; echo '\"/O=Site/CN=Own\" gc-bobbuilder' >> {GRID_MAPFILE}")
    names = f"{ALICE}\r\ngc-bobbuilder"
    refusal = boss.post("/sites/alpha/teardown/", {"names": names, "confirm": "beta"}, follow=True)
    assert "Nothing was deleted" in text_of(refusal)
    assert not site.teardowns.exists()

    boss.post("/sites/alpha/teardown/", {"names": names, "confirm": "alpha"})
    bed.settle()
    assert bed.sh("alpha", "ls /home | grep gc- || true") == ""
    assert not bed.has_account("alpha", ALICE)
    report = site.teardowns.get()
    assert ALICE in report.gone
    assert f"Gone: {len(report.gone)}" in text_of(boss.get("/sites/alpha/teardown/"))

    Event.objects.update(ends_at=end)
    bed.later()
    assert bed.can_log_in(alice)


def test_a_teardown_spares_someone_who_is_back_and_a_refused_one_holds_nothing_up(bed, organiser):
    site, alice = bed.enrol(), bed.join()
    bed.settle()
    suspensions.suspend(site, alice, organiser, "A mistake.")
    teardown.request(site, [ALICE], organiser)
    suspensions.lift(site, alice, organiser)
    bed.settle()
    assert [item["account"] for item in site.teardowns.get().remains] == [ALICE]
    assert bed.can_log_in(alice)

    bed.set_policy("alpha", "verbs", "hello plan apply")
    suspensions.suspend(site, alice, organiser, "Really.")
    teardown.request(site, [ALICE], organiser)
    bed.settle()
    assert "doesn't allow teardown" in site.teardowns.first().error
    assert (bed.can_log_in(alice), bed.has_account("alpha", ALICE)) == (False, True)


def test_a_site_that_is_down_shows_pending_and_catches_up(bed, organiser):
    site, alice = bed.enrol(), bed.join()
    bed.settle()
    bed.cut_off("alpha")
    registrations.suspend(alice.registrations.get(), organiser, "Gone.")
    closure = closures.close(site, "The final.")
    bed.settle()
    assert bed.login(alice).state == "pending"
    assert "will catch up" in bed.login(alice).message
    assert not closures.is_in_effect(closure)
    bed.sh("alpha", "lab-service sshd start")
    bed.later()
    assert (bed.login(alice).state, bed.site().provisioning.error) == ("suspended", "")
    assert closures.is_in_effect(closure)


def test_closures_overlap_and_make_no_account_deletable(bed):
    site, alice = bed.enrol(), bed.join()
    bed.settle()
    first = closures.close(site, "The final is being timed.")
    assert not closures.is_in_effect(first)
    bed.settle()
    assert closures.is_in_effect(first)
    assert not bed.can_log_in(alice)
    assert "The final is being timed." in bed.login(alice).message
    assert teardown.candidates(bed.site().provisioning) == []
    second = closures.close(site, "A reservation.")
    closures.reopen(first)
    bed.settle()
    assert (closures.is_in_effect(first), closures.is_in_effect(second)) == (False, True)
    assert not bed.can_log_in(alice)
    closures.reopen(second)
    bed.settle()
    assert bed.can_log_in(alice)


def test_drift_is_reported_and_repaired(bed, boss):
    site, alice = bed.enrol(), bed.join(subject=SUBJECT)
    bed.settle()
    assert not site.repairs.exists()
    bed.sh("alpha", f"echo junk > /etc/ssh/keys/{ALICE}; : > {GRID_MAPFILE}; userdel {ALICE}")
    assert not bed.can_log_in(alice)
    bed.later()
    assert (bed.can_log_in(alice), mapped(bed)) == (True, ALICE)
    assert {repair.action for repair in site.repairs.all()} == {"create_account", "set_keys", "add_subject"}
    assert f"{ALICE} Set the keys" in text_of(boss.get("/sites/alpha/plan/"))


def test_conflicts_are_shown_and_another_name_can_be_tried(bed, boss):
    site = bed.enrol()
    bed.sh("alpha", f"useradd gc-bobbuilder; echo '\"{SUBJECT.upper()}\" judge' > {GRID_MAPFILE}")
    try:
        alice, bob = bed.join(subject=SUBJECT), bed.join("Bob Builder")
        bed.settle()
        login = bed.login(alice)
        assert (login.state, login.subject, login.key, mapped(bed)) == (
            "conflict",
            "conflict",
            "ready",
            "judge",
        )
        assert bed.can_log_in(alice)
        assert bed.login(bob).state == "conflict"
        assert "has its own account called gc-bobbuilder" in text_of(boss.get("/sites/alpha/"))
        boss.post(f"/sites/alpha/accounts/{site.accounts.get(person=bob).pk}/", {"action": "rename"})
        bed.settle()
        assert (bed.login(bob).account, bed.can_log_in(bob)) == ("gc-bobbuilder-2", True)
    finally:
        bed.sh("alpha", "userdel gc-bobbuilder")


def test_the_sites_pause_and_policy_are_noticed(bed):
    bed.enrol()
    bed.settle()
    bed.set_policy("alpha", "max_jobs", "3")
    bed.sh("alpha", "touch /etc/gridchallenge/pause")
    alice = bed.join()
    bed.settle()
    status = bed.site().provisioning
    assert (status.policy["paused"], status.policy["max_jobs"]) == (True, 3)
    assert "paused" in status.error
    assert (bed.login(alice).state, bed.has_account("alpha", ALICE)) == ("pending", False)
    bed.set_policy("alpha", "prefix", "contest-of-2030-")
    bed.sh("alpha", "rm /etc/gridchallenge/pause")
    bed.later(Survey)
    assert (bed.login(alice).account, bed.login(alice).state) == ("contest-of-2030-aliceexample", "ready")
    assert bed.site().provisioning.error == ""


def test_a_restored_backup_waits_for_a_person(bed, boss, organiser, mailoutbox):
    site, alice = bed.enrol(), bed.join()
    bed.settle()
    backup = [Provisioning.objects.get(), SiteAccount.objects.get()]
    suspensions.suspend(site, alice, organiser, "Stolen key.")
    bob = bed.join("Bob Builder")
    bed.settle()

    site.suspensions.all().delete()
    site.accounts.filter(person=bob).delete()
    bob.registrations.all().delete()
    for row in backup:
        row.save()
    # While the site is down, the portal's own changes must not carry it past the site's generation.
    bed.cut_off("alpha")
    for name in ("Carol One", "Carol Two"):
        bed.join(name)
        bed.settle()
    bed.sh("alpha", "lab-service sshd start")
    for _ in range(2):
        bed.later()
        assert not bed.can_log_in(alice)
    assert bed.login(alice).state == "pending"
    assert sum("is ahead of the portal" in mail.subject for mail in mailoutbox) == 1
    page = text_of(boss.get("/sites/alpha/plan/"))
    assert "Reopen the account" in page
    assert "gc-bobbuilder" in page

    suspensions.suspend(site, alice, organiser, "Stolen key.")
    boss.post("/sites/alpha/plan/", {"overrule": "1"})
    boss.post("/sites/alpha/plan/", {"close_unlisted": "1"})
    bed.settle()
    assert (bed.login(alice).state, bed.has_account("alpha", "gc-carolone")) == ("suspended", True)
    assert bed.sh("alpha", "ls /etc/ssh/keys | grep bob || true") == ""
    registrations.approve(registrations.register(bob, bed.event), None)
    bed.settle()
    assert bed.login(bob).account == "gc-bobbuilder-2"  # The forgotten home could be anyone's.


def test_self_tests_follow_ready_and_show_the_failing_step(bed, client):
    site, alice = bed.enrol(), bed.join()
    reconcile(site.provisioning.pk)
    assert (bed.login(alice).state, bed.login(alice).selftest) == ("ready", "pending")
    bed.later(Survey)
    account = site.accounts.get()
    assert bed.login(alice).selftest == "passed"
    assert account.selftest_steps[-1]["output"] == f"Hello from uid {account.uid}"

    client.force_login(alice)
    home = f"/home/{ALICE}"
    bed.sh("alpha", f"mount --bind {home} {home}; mount -o remount,bind,ro {home}")
    client.post("/me/sites/alpha/selftest/")
    bed.settle()
    bed.sh("alpha", f"umount {home}")
    page = text_of(client.get("/me/sites/"))
    assert "The step “home” failed" in page
    assert "Read-only file system" in page

    timed = rig.recorded_job(site, wall_seconds=60, state=Job.State.RUNNING)
    JobQueue.objects.update(lease_until=timezone.now() + timedelta(hours=1))  # Nothing looks for the job.
    client.post("/me/sites/alpha/selftest/")
    bed.settle()
    assert bed.login(alice).selftest == "pending"
    timed.delete()
    bed.later(Survey)
    assert bed.login(alice).selftest == "passed"

    keyring.remove_key(alice.keys.get())
    assert bed.login(alice).state == "pending"
    bed.settle()
    assert (bed.login(alice).state, bed.login(alice).key, bed.can_log_in(alice)) == ("ready", "none", False)


def test_usage_and_processes_outside_the_batch_system(bed, boss):
    site = bed.enrol()
    bed.join()
    bed.settle()
    bed.sh("alpha", f"head -c 3000000 /dev/urandom > data; {SLEEP}", user=ALICE)
    survey.request_usage(site)
    bed.settle()
    account = site.accounts.get()
    assert 3_000_000 <= account.disk_bytes < 4_000_000
    assert [process["command"] for process in account.processes] == ["sleep"]
    for page in ("/sites/alpha/", "/sites/alpha/accounts/"):
        assert "sleep" in text_of(boss.get(page))


def test_usage_that_cannot_be_measured_is_not_tried_at_every_survey(bed, monkeypatch):
    bed.enrol()
    bed.join()
    bed.settle()
    ask = agent_client.ask

    def ask_slowly(site, verb, *arguments, seconds=30, **fields):
        return ask(site, verb, *arguments, seconds=0 if verb == "usage" else seconds, **fields)

    monkeypatch.setattr(agent_client, "ask", ask_slowly)
    Provisioning.objects.update(usage_at=None)
    bed.later(Survey)
    assert Provisioning.objects.get().usage_at is None
    assert Survey.objects.get().due_at > timezone.now() + timedelta(minutes=3)
