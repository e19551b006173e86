"""Announcements, and questions to the organisers."""

from django.db import transaction
from django.db.models import Case, Q, QuerySet, When
from django.utils import timezone

from accounts.core import audit
from accounts.errors import Refused
from accounts.models import Event, Person, Registration
from accounts.people.permissions import is_juror, is_staff, registration_of
from accounts.people.roles import organisers
from portal.contest.models import Announcement, Question
from portal.contest.rules.entrants import mail_to

MAX_UNANSWERED = 10


@transaction.atomic
def announce(announcement: Announcement, actor: Person, *, mailed: bool) -> None:
    """Post a new announcement, or save a changed one."""
    event, is_new = announcement.event, announcement.pk is None
    announcement.edited_at = None if is_new else timezone.now()
    announcement.save()
    action = "announcement.posted" if is_new else "announcement.edited"
    audit.record(actor, action, f"Announcement {announcement.pk}", event=event)
    if mailed:
        mail_to(_members(event), event, announcement.title, announcement.text, "announcements")


@transaction.atomic
def retract(announcement: Announcement, actor: Person) -> None:
    audit.record(actor, "announcement.deleted", f"Announcement {announcement.pk}", event=announcement.event)
    announcement.delete()


def may_ask(person: Person, event: Event) -> bool:
    """A registration in any state is enough, since people also ask why they aren't approved."""
    return registration_of(person, event) is not None or is_juror(person, event)


def questions_for(person: Person, event: Event) -> QuerySet[Question]:
    """Return the questions that the person may read: unanswered first, then by latest answer."""
    waits = Case(When(answer="", then=0), default=1)
    rows = event.questions.select_related("asker").order_by(waits, "-answered_at", "pk")
    if is_staff(person, event):
        return rows
    is_member = _members(event).filter(pk=person.pk).exists()
    return rows.filter(Q(asker=person) | ~Q(public_text="")) if is_member else rows.filter(asker=person)


@transaction.atomic
def ask(person: Person, event: Event, text: str) -> Question:
    if not may_ask(person, event):
        raise Refused(f"Register for {event} first.")
    waiting = event.questions.filter(asker=person, answer="")
    if same := waiting.filter(text=text).first():
        return same
    if waiting.count() >= MAX_UNANSWERED:
        raise Refused(f"You have {MAX_UNANSWERED} questions waiting. Ask again once one is answered.")
    question = event.questions.create(asker=person, text=text)
    staff = Person.objects.filter(Q(pk__in=organisers()) | Q(pk__in=event.assistants.all()))
    mail_to(staff, event, "A new question", text, "questions")
    return question


@transaction.atomic
def answer(
    question: Question, text: str, actor: Person, *, public_text: str = "", mailed: bool = False
) -> None:
    """Everyone sees the answer if `public_text` is given, which is the question as others may read it."""
    event = question.event
    question.answer, question.answered_at, question.public_text = text, timezone.now(), public_text
    question.save()
    audit.record(
        actor, "question.answered", f"{question}, {'to all' if public_text else 'privately'}", event=event
    )
    asker = Person.objects.filter(pk=question.asker_id)
    mail_to(asker, event, "Your question is answered", f"{question.text}\n\nAnswer:\n{text}", "questions")
    if public_text and mailed:
        others = _members(event).exclude(pk=question.asker_id)
        mail_to(others, event, "An answer for everyone", f"{public_text}\n\nAnswer:\n{text}", "questions")


def _members(event: Event) -> QuerySet[Person]:
    approved = event.registrations.filter(state=Registration.State.APPROVED, team__is_sample=False)
    helps = Q(pk__in=event.jurors.all()) | Q(pk__in=event.assistants.all())
    return Person.objects.filter(Q(pk__in=approved.values("person")) | helps)
