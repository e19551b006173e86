"""Sites where a person approves each plan, or runs the agent by hand."""

import json
import re
import shlex

import pytest
from django.core.files.uploadedfile import SimpleUploadedFile

from accounts.credentials import keyring
from accounts.models import AuditEntry
from accounts.people import registrations
from portal.demo.lab_sites import AGENT_PATH
from testbed.models import Provisioning, Site
from testbed.provisioning import agent_client, closures, teardown
from testbed.sites import editing
from tests.support import factories
from tests.support.sites.provisioned import text_of

pytestmark = pytest.mark.slow

ALICE = "gc-aliceexample"


def shown_plan(client):
    return re.search(r'name="approve" value="(\w+)"', client.get("/sites/alpha/plan/").content.decode())[1]


def test_nothing_changes_until_the_plan_that_was_seen_is_approved(bed, client, organiser, mailoutbox):
    site, keeper = bed.enrol(mode=Site.Mode.APPROVE), factories.person("Kim Keeper")
    editing.add_administrator(site, keeper.email, organiser)
    client.force_login(keeper)
    alice = bed.join(subject="/O=Grid/CN=Alice")
    bed.settle()
    assert (bed.login(alice).state, bed.has_account("alpha", ALICE)) == ("pending", False)
    assert "waiting for the site's administrator" in bed.login(alice).message
    assert "Map a subject: /O=Grid/CN=Alice" in text_of(client.get("/sites/alpha/plan/"))
    assert "Changes are waiting on alpha" in text_of(client.get("/", follow=True))

    first = shown_plan(client)
    client.post("/sites/alpha/plan/", {"approve": first})
    bob = bed.join("Bob Builder")  # Before the worker has come to it.
    bed.settle()
    assert not bed.has_account("alpha", ALICE)
    assert "has changed since" in text_of(client.post("/sites/alpha/plan/", {"approve": first}, follow=True))
    assert [mail.to for mail in mailoutbox if "waiting" in mail.subject] == [[keeper.email]]

    client.post("/sites/alpha/plan/", {"approve": shown_plan(client)})
    bed.settle()
    assert (bed.can_log_in(alice), bed.login(bob).state) == (True, "ready")
    assert AuditEntry.objects.filter(action="site.plan_approved", actor=keeper).exists()

    # An approval is used once, and one person's change leaves the others ready.
    bed.sh("alpha", f"rm /etc/ssh/keys/{ALICE}")
    bed.later()
    assert (bed.login(alice).state, bed.login(bob).state, bed.can_log_in(alice)) == (
        "pending",
        "ready",
        False,
    )


def test_a_revocation_that_waits_for_approval_is_plain_to_the_organiser(bed, boss, organiser, mailoutbox):
    site, keeper, alice = bed.enrol(), factories.person("Kim Keeper"), bed.join()
    editing.add_administrator(site, keeper.email, organiser)
    bed.settle()
    Site.objects.update(mode=Site.Mode.APPROVE)
    bed.join("Bob Builder")  # The wait has begun, and its one mail has gone.
    bed.settle()
    registrations.suspend(alice.registrations.get(), organiser, "Cheating.")
    bed.settle()
    bed.later()
    [told] = {mail.body for mail in mailoutbox if "revocation" in mail.subject}
    assert "can still log in to alpha" in told
    sent_to = [to for mail in mailoutbox if "revocation" in mail.subject for to in mail.to]
    assert sorted(sent_to) == sorted([keeper.email, organiser.email])
    grid = f"/events/{bed.event.slug}/readiness/?troubled=on"
    pages = ["/", "/sites/", "/sites/alpha/", "/sites/alpha/accounts/", "/sites/alpha/plan/", grid]
    for page in pages:
        assert "should be closed is still open on alpha" in text_of(boss.get(page, follow=True)), page
    assert "Alice Example Not closed yet" in text_of(boss.get(grid))
    boss.post("/sites/alpha/plan/", {"approve": shown_plan(boss)})
    bed.settle()
    assert bed.login(alice).state == "suspended"
    assert not any("still open" in text_of(boss.get(page, follow=True)) for page in pages)


def test_a_policy_without_apply_only_shows_the_plan(bed):
    bed.enrol()
    bed.set_policy("alpha", "verbs", "hello plan")
    bed.join()
    bed.settle()
    status = bed.site().provisioning
    assert "not apply them" in status.error
    assert "create_account" in [change["action"] for change in status.plan]
    assert not bed.has_account("alpha", ALICE)


class Hand:
    """The administrator of a manual site."""

    def __init__(self, bed, client, name="alpha"):
        self.bed, self.client, self.name = bed, client, name

    def download(self, verb):
        response = self.client.post(f"/sites/{self.name}/plan/request/", {"verb": verb})
        assert response["Content-Disposition"] == f'attachment; filename="{self.name}-{verb}.json"'
        return response.content

    def run(self, request):
        return self.bed.sh(self.name, "gridchallenge-agent", input=request).encode()

    def upload(self, content):
        file = SimpleUploadedFile("reply.json", content)
        page = self.client.post(f"/sites/{self.name}/plan/reply/", {"reply": file}, follow=True)
        self.bed.settle()
        return " ".join(str(message) for message in page.context["messages"])

    def do(self, verb):
        assert self.upload(self.run(self.download(verb))) == f"The reply to {verb} is recorded."


@pytest.fixture
def hand(bed, boss):
    site = bed.enrol(mode=Site.Mode.MANUAL)  # Installed for SSH at first, as before a change of mode.
    bed.sh("alpha", shlex.join(["python3", AGENT_PATH, *agent_client.install_arguments(site)]))
    hand = Hand(bed, boss)
    hand.do("hello")
    return hand


def test_a_manual_site_from_first_plan_to_teardown(bed, hand, organiser, mailoutbox):
    assert bed.sh("alpha", "cat /etc/ssh/keys/root /root/.ssh/authorized_keys 2>/dev/null || true") == ""
    alice = bed.join()
    bed.later()
    assert any(mail.subject.endswith("Changes are waiting on alpha") for mail in mailoutbox)
    hand.do("plan")
    assert "Create the account" in text_of(hand.client.get("/sites/alpha/plan/"))
    assert (bed.login(alice).state, bed.has_account("alpha", ALICE)) == ("pending", False)

    # As PowerShell saves it, after sudo's lecture.
    pretty = json.dumps(json.loads(hand.run(hand.download("apply"))), indent=1)
    assert "recorded" in hand.upload(f"We trust you.\n{pretty}\n".replace("\n", "\r\n").encode("utf-16"))
    assert (bed.login(alice).state, bed.can_log_in(alice)) == ("ready", True)
    assert bed.site().provisioning.waiting_since is None
    hand.do("selftest")
    hand.do("usage")
    assert (bed.login(alice).selftest, bed.login(alice).row.disk_bytes > 0) == ("passed", True)

    closure = closures.close(bed.site(), "The final.")
    bed.settle()
    assert not closures.is_in_effect(closure)
    hand.do("apply")
    assert closures.is_in_effect(closure)

    registrations.suspend(alice.registrations.get(), organiser, "It is over.")
    teardown.request(bed.site(), [ALICE], organiser)
    hand.do("teardown")
    assert (bed.site().teardowns.get().gone, bed.has_account("alpha", ALICE)) == ([ALICE], False)
    hand.do("apply")


def test_bad_and_mismatched_replies_change_nothing(bed, hand):
    bed.enrol("beta", mode=Site.Mode.MANUAL)
    other = Hand(bed, hand.client, "beta")
    alice = bed.join()
    request = hand.download("apply")
    as_plan = hand.run(request.replace(b'"apply"', b'"plan"'))
    reply = hand.run(request)
    body = json.loads(reply)
    foreign = json.loads(request) | {"installation": "5d0c1b0e-7c0f-4f0e-9d57-3f6f1f0f8a11"}
    for content, message in [
        (b"\x00\xff" * 100, "no whole reply"),
        (reply[:-20], "no whole reply"),
        (request, "This is a request"),
        (as_plan, "The request was to apply"),
        (other.run(other.download("hello")), "for another site"),
        (hand.run(b"not JSON"), "The request is not JSON"),
        (hand.run(json.dumps(foreign).encode()), "installed for another portal"),
        (json.dumps(body | {"id": "x"}).encode(), "no recent request"),
        (json.dumps(body | {"accounts": {}}).encode(), f"says nothing of {ALICE}"),
        (reply.replace(b'"ready"', b'"root"'), f"malformed at accounts.{ALICE}.state"),
    ]:
        assert message in hand.upload(content)
        assert bed.login(alice).state == "pending"

    keyring.remove_key(alice.keys.get())
    assert "recorded" in hand.upload(reply)
    assert bed.login(alice).state == "pending"  # The reply was about her old key.
    assert "already been uploaded" in hand.upload(reply)

    earlier = hand.download("apply")
    late = hand.run(earlier)
    bed.join("Bob Builder")
    hand.do("apply")
    assert "out of date" in hand.upload(late)
    assert "out of date" in hand.upload(hand.run(earlier))
    assert (bed.login(alice).state, bed.site().provisioning.newer_generation) == ("ready", None)


def test_a_manual_site_that_is_ahead_waits_for_a_person(bed, hand):
    backup = Provisioning.objects.get()
    for name in ("Alice Example", "Bob Builder"):
        bed.join(name)
        hand.do("apply")
    backup.save()
    assert "older than" in hand.upload(hand.run(hand.download("apply")))
    page = text_of(hand.client.get("/sites/alpha/plan/"))
    assert "ahead of the portal" in page
    assert "Apply the changes" not in page
    hand.client.post("/sites/alpha/plan/", {"overrule": "1"}, follow=True)
    hand.do("apply")
