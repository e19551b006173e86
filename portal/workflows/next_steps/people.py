"""Next steps about registrations, invitations and teams."""

from collections.abc import Iterator

from django.conf import settings
from django.urls import reverse

from accounts.models import Event, Invitation, OutgoingMail, Person, Registration
from accounts.people import addresses, invitations, registrations, teams
from accounts.people.permissions import registration_of
from portal.contest.rules import contest_parts
from portal.workflows.next_steps.step import Step


def steps(person: Person, event: Event) -> Iterator[Step]:
    if person.is_organiser:
        yield from _organiser_steps(event)
    if addresses.is_verified(person):
        for invitation in Invitation.objects.open().filter(email=person.email).select_related("event"):
            role = invitation.get_role_display().lower()
            yield Step(
                "Accept your invitation", f"As {role} of {invitation.event}.", invitation.get_absolute_url()
            )
    registration = registration_of(person, event)
    if registration is None:
        return
    if registration.state == Registration.State.PENDING:
        yield Step("Wait for approval", "The organiser has your registration.")
    elif not registration.is_approved:
        yield Step(f"Your registration is {registration.get_state_display().lower()}", registration.reason)
    elif (
        not addresses.is_verified(person)
        and invitations.approved_without_link(event).filter(person=person).exists()
    ):
        detail = "The organiser has a link for your address, which gives you your team and student id."
        yield Step(
            "Follow your invitation's link", f"{detail} Do it before your first entry fixes your team."
        )
    elif event.max_team_size > 1 and not teams.why_cannot_change(registration):
        page = reverse("team", args=[event.slug])
        if offer := teams.invitations_for(person, event).first():
            yield Step("Answer a team's invitation", f"“{offer.team}” would like you to join.", page)
        elif registration.team.registrations.count() == 1:
            detail = f"Up to {event.max_team_size} people. Your first entry fixes the team."
            if not addresses.is_verified(person):
                detail += f" A team needs your address confirmed. {addresses.how_to_confirm()}"
            yield Step("Form a team, or enter alone", detail, page)


def _organiser_steps(event: Event) -> Iterator[Step]:
    people = reverse("people", args=[event.slug])
    if waiting := event.registrations.filter(state=Registration.State.PENDING).count():
        yield Step("Approve registrations", f"{waiting} waiting.", people)
    elif not event.has_ended:
        state = (
            registrations.why_cannot_register(event)
            or "People register from this page, or you can import a roster."
        )
        if event.registrations.exists():
            yield Step("Registrations", f"None is waiting. {state}", people, done=True)
        else:
            yield Step("Bring in participants", f"Nobody has registered yet. {state}", people)
    if not settings.MAIL_IS_SENT and (invited := event.invitations.open().count()):
        detail = f"{invited} not used yet. This portal sends no mail."
        yield Step("Pass on invitation links", detail, reverse("invitations", args=[event.slug]))
    if not event.has_ended and (without_link := invitations.approved_without_link(event).count()):
        detail = f"{without_link} came without their link, and lack its team and student id until you do."
        yield Step("Confirm the roster's addresses", detail, f"{people}?state=unconfirmed")
    if not settings.MAIL_IS_SENT and (unconfirmed := teams.awaiting_confirmation(event).count()):
        detail = f"Until you do, {unconfirmed} of those approved can't form or join a team."
        yield Step("Confirm addresses", detail, f"{people}?state=unconfirmed")
    if failed := OutgoingMail.objects.exclude(error="").count():
        yield Step("Look at undelivered mail", f"{failed} not taken by the mail server.", reverse("outbox"))
    if not event.jurors.exists() and contest_parts.offers_free_routine(event):
        yield Step("Appoint jurors", "They score the free routine.", reverse("roles", args=[event.slug]))
