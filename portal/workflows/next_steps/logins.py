"""Next steps about accounts on the sites and certificates, for their managers and for participants."""

from collections.abc import Iterator

from django.db.models import Count
from django.urls import reverse

from accounts.credentials import event_ca
from accounts.models import CertificateSettings, Event, Person
from accounts.people.permissions import registration_of
from portal.workflows.next_steps.step import Step
from testbed.models import KeyChange, Site, SiteAccount
from testbed.provisioning import desired, revocations
from testbed.sites import readiness


def steps(person: Person, event: Event) -> Iterator[Step]:
    yield from _as_manager(person)
    if event.has_ended:
        yield from _after_the_event(person, event)
    else:
        yield from _as_participant(person, event)
        if event.uses_certificates:
            yield from _certificates(person, event)


def _as_manager(person: Person) -> Iterator[Step]:
    # This covers sites outside the event too, since removing a site from it closes the accounts there.
    managed = Site.objects.managed_by(person).select_related("provisioning")
    overdue = {one.site: one for one in revocations.overdue(managed)}
    for site, one in overdue.items():
        yield Step(one.title, one.why, reverse("site-plan", args=[site.name]))
    for site in managed.filter(enabled=True):
        status = site.provisioning
        plan, connect = (reverse(route, args=[site.name]) for route in ("site-plan", "site-connect"))
        if site.changed_host_key:
            yield Step(f"Confirm the new host key of {site}", "The portal has stopped all contact.", connect)
        elif site.is_judge_only:
            continue
        elif status.newer_generation is not None:
            yield Step(f"{site} is ahead of the portal", "Was a backup restored? Decide how to go on.", plan)
        elif (status.waiting_since and site not in overdue) or (site.is_manual and not status.policy):
            detail = "Nobody gains or loses access there until a person has them applied."
            yield Step(f"Changes are waiting on {site}", detail, plan)
        elif refusal := next((check for check in status.preflight if not check["ok"]), None):
            yield Step(f"{site} failed its preflight", refusal["seen"], connect)
    if person.is_organiser and (behind := KeyChange.objects.filter(site__enabled=True).count()):
        detail = f"Sites that still take the old keys: {behind}."
        yield Step("Finish replacing the portal's keys", detail, reverse("portal-keys"))


def _after_the_event(person: Person, event: Event) -> Iterator[Step]:
    sites = Site.objects.managed_by(person).filter(events=event, enabled=True)
    closed = SiteAccount.objects.filter(site__in=sites, state=SiteAccount.State.SUSPENDED).exclude(uid=None)
    unused = closed.filter(~desired.holder_is_entitled())
    for name, count in unused.order_by("site__name").values_list("site__name").annotate(Count("pk")):
        detail = f"Closed accounts whose files are still there: {count}."
        yield Step(f"Delete the accounts on {name}", detail, reverse("site-teardown", args=[name]))


def _as_participant(person: Person, event: Event) -> Iterator[Step]:
    registration = registration_of(person, event)
    if registration is None:
        return
    rows = [login for login in readiness.logins(person, event) if not login.site.is_judge_only]
    if not rows:
        return
    yield Step(
        "Add your SSH key",
        "You need it only to log in to the sites.",
        reverse("credentials"),
        person.keys.exists(),
    )
    if registration.is_approved:
        ready = sum(login.state == "ready" and not login.is_interrupted for login in rows)
        detail = f"Your account is ready on {ready} of {len(rows)}."
        if not event.has_started:
            detail = "They open when the event starts."
        for site in (login.site for login in rows if login.is_interrupted):
            detail += f" {site}: {site.health.why_closed or site.health.reason}"
        if failed := [login.site.name for login in rows if login.selftest == "failed"]:
            detail += f" Its self-test failed on {', '.join(failed)}."
        done = ready == len(rows) and not failed
        yield Step("Your accounts on the sites", detail, reverse("my-sites"), done=done)


def _certificates(person: Person, event: Event) -> Iterator[Step]:
    if event.sites.filter(administrators=person).exclude(gatekeeper="").exists() and event_ca.find(event):
        detail = "Your gatekeeper accepts the certificates issued here once it has the CA's files."
        yield Step("Trust the event's CA", detail, reverse("event-ca", args=[event.slug]))
    if not registration_of(person, event):
        return
    url, subjects = reverse("credentials"), list(person.subjects.select_related("proven_in"))
    if subjects and all(subject.needs_renewal for subject in subjects):
        yield Step("Renew your certificate", "It has expired, or will soon.", url)
    if subjects and CertificateSettings.of(event).requires_proof:
        done = any(subject.is_proven for subject in subjects)
        yield Step("Prove your certificate", "The sites map only proven subjects.", url, done)
