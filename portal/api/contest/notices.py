"""Announcements and questions."""

from datetime import datetime
from typing import Any

from django.http import HttpRequest
from django.shortcuts import get_object_or_404
from ninja import Router

from accounts.people.permissions import is_staff, person_of
from portal.api.bodies import Body, as_posted, checked, fields_of, filled
from portal.api.common import ANYONE, NO_CONTENT, ORGANISERS, Output, Page, find_event, paged, staffed_event
from portal.contest.models import Announcement, Question
from portal.contest.organising import notices
from portal.contest.organising.forms import AnnouncementForm, AnswerForm, QuestionForm

router = Router(tags=["notices"])


class AnnouncementRecord(Output):
    id: int
    title: str
    text: str
    posted_at: datetime
    edited_at: datetime | None


class AnnouncementList(Page):
    announcements: list[AnnouncementRecord]


@fields_of(AnnouncementForm)
class NewAnnouncement(Body):
    pass


@fields_of(AnnouncementForm, partial=True)
class AnnouncementChange(Body):
    pass


class QuestionRecord(Output):
    """`asker`, `text` and `asked_at` are for the asker, organisers and assistants."""

    id: int
    asker: str | None
    text: str | None
    asked_at: datetime | None
    public_text: str
    answer: str
    answered_at: datetime | None


class QuestionList(Page):
    questions: list[QuestionRecord]


@fields_of(QuestionForm)
class NewQuestion(Body):
    pass


@fields_of(AnswerForm)
class NewAnswer(Body):
    pass


@router.get("announcements", response=AnnouncementList, auth=ANYONE)
def list_announcements(request: HttpRequest, event: str | None = None, page: int = 1) -> dict[str, Any]:
    return paged("announcements", find_event(event).announcements.all(), page)


@router.post("announcements", response=AnnouncementRecord, auth=ORGANISERS)
def announce(request: HttpRequest, body: NewAnnouncement, event: str | None = None) -> Announcement:
    return _save(request, Announcement(event=find_event(event)), body)


@router.patch("announcements/{int:number}", response=AnnouncementRecord, auth=ORGANISERS)
def change_announcement(
    request: HttpRequest, number: int, body: AnnouncementChange, event: str | None = None
) -> Announcement:
    return _save(request, get_object_or_404(find_event(event).announcements, pk=number), body)


@router.delete("announcements/{int:number}", response=NO_CONTENT, auth=ORGANISERS)
def delete_announcement(request: HttpRequest, number: int, event: str | None = None) -> None:
    notices.retract(get_object_or_404(find_event(event).announcements, pk=number), person_of(request))


@router.get("questions", response=QuestionList)
def list_questions(request: HttpRequest, event: str | None = None, page: int = 1) -> dict[str, Any]:
    """Unanswered questions come first."""
    person, found = person_of(request), find_event(event)
    reply, sees_all = paged("questions", notices.questions_for(person, found), page), is_staff(person, found)
    records = [_record(one, is_party=sees_all or one.asker_id == person.pk) for one in reply["questions"]]
    return reply | {"questions": records}


@router.post("questions", response=QuestionRecord)
def ask(request: HttpRequest, body: NewQuestion, event: str | None = None) -> dict[str, Any]:
    person, text = person_of(request), checked(QuestionForm(as_posted(body))).cleaned_data["text"]
    return _record(notices.ask(person, find_event(event), text), is_party=True)


@router.put("questions/{int:number}/answer", response=QuestionRecord)
def answer(request: HttpRequest, number: int, body: NewAnswer, event: str | None = None) -> dict[str, Any]:
    """An answer for everyone needs `public_text`, so that nobody's own words are published by default."""
    question, actor = (
        get_object_or_404(staffed_event(request, event).questions, pk=number),
        person_of(request),
    )
    filled(AnswerForm(initial={"public_text": question.public_text}), body).send(question, actor)
    return _record(question, is_party=True)


def _save(request: HttpRequest, announcement: Announcement, body: Body) -> Announcement:
    form = filled(AnnouncementForm(instance=announcement), body)
    notices.announce(form.save(commit=False), person_of(request), mailed=form.cleaned_data["mailed"])
    return announcement


def _record(question: Question, *, is_party: bool) -> dict[str, Any]:
    private = {"asker": str(question.asker), "text": question.text, "asked_at": question.asked_at}
    public = {name: getattr(question, name) for name in ("id", "public_text", "answer", "answered_at")}
    return public | (private if is_party else dict.fromkeys(private))
