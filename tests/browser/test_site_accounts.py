"""The pages about accounts on sites, with a full event's data, in a wide window and on a phone."""

import pytest
from django.utils import timezone
from playwright.sync_api import expect

from accounts.credentials import keyring
from accounts.formats.certificates.subjects import subject_from_dn
from testbed.lab import site_names
from testbed.models import Site, SiteAccount
from testbed.provisioning import replies, suspensions, teardown
from testbed.sites import editing, preflight, rotation
from tests.support import factories
from tests.support.browser import chromium, log_in, look
from tests.support.sites.provisioned import answer, recorded_site

pytestmark = pytest.mark.slow

NAMES = [
    "Hanako Yamada",
    "Jürgen Müller-Lüdenscheidt",
    "Ada Lovelace",
    "Wei Zhang",
    "Priya Raman",
    "Tom Okafor",
]
FINGERPRINT = "SHA256:uNiVztksCsDhcc0u9e8BujQXVUpKZIDTMczCvj3tD2s"


def fill(organiser):
    event = factories.event(uses_certificates=True)
    people = [factories.participant(event, name, key=factories.ssh_key()) for name in NAMES]
    for person in people[:4]:
        keyring.add_subject(person, subject_from_dn(f"/O=Grid/CN=User {person.pk}"))
    common = {"institution": "Example University", "nodes": "n[01-16]", "gatekeeper": "gk.example.org"}
    alpha, beta, *others = (recorded_site(name, event, **common) for name in site_names(8))
    recorded_site("campus", event, agent_user="", note="Connect to the campus VPN first.")
    for site in (alpha, beta, *others[:-1]):
        answer(site)
    suspensions.suspend(alpha, people[5], organiser, "Ran a benchmark on the front end during timed runs.")
    answer(alpha)
    editing.add_administrator(alpha, people[4].email, organiser)
    SiteAccount.objects.filter(state="ready").update(
        selftest_due_at=None, selftest_ok=True, disk_bytes=52_000_000
    )
    step = {"step": "compile", "ok": False, "output": "selftest: 1: cc: not found"}
    process = {"pid": 4312, "command": "a.out", "cpu_seconds": 1830.0, "memory_bytes": 2**30}
    for person, values in zip(
        people,
        [
            {"selftest_ok": False, "selftest_steps": [step]},
            {
                "subject_conflicts": "/O=Grid",
                "message": "/O=Grid/CN=User 3 is not mapped: line 12 already has it.",
            },
            {"processes": [process], "cpu_seconds": 1830, "batch_cpu_seconds": 90_000},
            {"state": "conflict", "uid": None, "message": "The site has its own account called gc-weizhang."},
            {},
            {"unverified": "Expiry and processes could not be checked on n07: no route to host"},
        ],
        strict=True,
    ):
        alpha.accounts.filter(person=person).update(**values)
    alpha.repairs.create(account="gc-adalovelace", action="set_keys", detail=FINGERPRINT)
    remains = [{"account": "gc-old2", "what": "account", "detail": "It still exists on n07."}]
    alpha.teardowns.create(names=[], gone=["gc-old1", "gc-old3"], remains=remains, finished_at=timezone.now())
    actions = [
        ("create_account", "uid 30007"),
        ("set_keys", FINGERPRINT),
        ("add_subject", "/O=Grid/CN=New Comer"),
    ]
    plan = [{"account": "gc-newcomer", "action": a, "detail": d, "drift": False} for a, d in actions]
    alpha.provisioning.store(
        plan=plan, plan_digest="a" * 64, waiting_since=timezone.now(), usage_at=timezone.now()
    )
    beta.provisioning.store(newer_generation=41, unlisted=["gc-late1", "gc-late2"])
    Site.objects.filter(pk=alpha.pk).update(mode=Site.Mode.APPROVE)
    Site.objects.filter(pk=beta.pk).update(mode=Site.Mode.MANUAL)
    preflight.request(alpha)
    ask = "Please set homes in /etc/gridchallenge/policy.ini to a folder that root can write to."
    findings = [
        {"check": "login_rules", "ok": True, "seen": "sshd lets gc-* log in with a key.", "request": ""}
    ]
    findings += [{"check": "homes", "ok": False, "seen": "root can't make a home in /home.", "request": ask}]
    preflight.record(alpha.provisioning, findings)
    return event, people[0]


def test_every_page_fits_and_a_plan_can_be_approved(live_server, settings, tmp_path, monkeypatch):
    monkeypatch.setenv("DJANGO_ALLOW_ASYNC_UNSAFE", "1")  # Playwright keeps an event loop in this thread.
    settings.DATA_DIR = tmp_path
    organiser = factories.person("Olga Organiser", organiser=True)
    event, hanako = fill(organiser)
    with chromium(live_server.url) as new_page:
        page = log_in(new_page(), hanako.email, factories.PASSWORD)
        page.goto("/me/sites/")
        expect(page.locator("[data-site=alpha]")).to_contain_text("cc: not found")
        look(page, "my-sites-full")
        page.locator("[data-site=alpha]").get_by_role("button", name="Run the self-test again").click()
        expect(page.locator("[data-site=alpha]")).to_contain_text("Pending")
        page.close()

        page = log_in(new_page(), organiser.email, factories.PASSWORD)
        paths = ["alpha/", "alpha/accounts/", "alpha/teardown/", "alpha/connect/", "alpha/administrators/"]
        for path in [*paths, "beta/plan/", "alpha/plan/"]:
            page.goto(f"/sites/{path}")
            look(page, f"site-{path.replace('/', '-')}page")
        page.get_by_role("button", name="Approve 3 changes").click()
        expect(page.get_by_text("Approved, being applied")).to_be_visible()
        page.goto(f"/events/{event.slug}/readiness/")
        look(page, "readiness")
        page.get_by_role("link", name="Wei Zhang").click()
        expect(page.locator("[data-site=alpha]")).to_contain_text("has its own account")
        rotation.begin(organiser)
        page.goto("/portal-keys/")
        look(page, "portal-keys")
        page.close()


def test_the_teardown_list_is_live_until_it_is_edited(live_server, settings, tmp_path, monkeypatch):
    monkeypatch.setenv("DJANGO_ALLOW_ASYNC_UNSAFE", "1")
    settings.DATA_DIR = tmp_path
    organiser = factories.person("Olga Organiser", organiser=True)
    site = recorded_site("alpha", factories.event())
    with chromium(live_server.url) as new_page:
        page = log_in(new_page(), organiser.email, factories.PASSWORD)
        page.goto("/sites/alpha/teardown/")
        site.provisioning.store(unlisted=["gc-a", "gc-b"])
        names = page.get_by_label("Accounts to delete")
        expect(names).to_have_value("gc-a gc-b")

        # What is confirmed is the list that was read, though another account closes meanwhile.
        page.get_by_label("Type alpha").fill("alpha")
        page.get_by_role("heading", level=1).click()
        site.provisioning.store(unlisted=["gc-a", "gc-b", "gc-c"])
        for _ in range(2):
            with page.expect_response(lambda response: response.request.headers.get("hx-target") == "closed"):
                pass
        page.get_by_role("button", name="Delete accounts and files").click()
        expect(page.get_by_text("2 accounts.")).to_be_visible()

        report = replies.Report(agent_version="1.2.0", gone=["gc-a", "gc-b"], remains=[])
        teardown.record(site.provisioning, site.teardowns.get(), report)
        expect(page.get_by_text("All gone")).to_be_visible()
        expect(names).to_have_value("gc-c")
        look(page, "site-teardown-done")

        page.get_by_role("link", name="Remove", exact=True).click()
        expect(page.get_by_text("1 account would be left behind")).to_be_visible()
        look(page, "site-remove-refused")
        site.provisioning.store(unlisted=[])
        page.reload()
        look(page, "site-remove")
        page.get_by_role("button", name="Remove alpha").click()
        expect(page.get_by_text("alpha is removed.")).to_be_visible()
        page.close()
