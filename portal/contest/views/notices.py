"""Announcements and questions."""

from django.contrib import messages
from django.contrib.auth.decorators import login_required
from django.core.paginator import Paginator
from django.forms import BaseForm
from django.http import HttpRequest, HttpResponse
from django.shortcuts import get_object_or_404, redirect, render
from django.views.decorators.http import require_POST

from accounts.core.forms.secret_uploads import may_hold_secrets
from accounts.models import Event
from accounts.people.permissions import organiser_required, person_of, staff_required
from accounts.views.common import refusals
from portal.contest.models import Announcement
from portal.contest.organising import notices
from portal.contest.organising.forms import AnnouncementForm, AnswerForm, QuestionForm

PAGE_SIZE = 25


def announcements(request: HttpRequest, event: Event) -> HttpResponse:
    page = Paginator(event.announcements.all(), PAGE_SIZE).get_page(request.GET.get("page"))
    return render(request, "contest/notices/announcements.html", {"page": page})


@organiser_required
def announce(request: HttpRequest, event: Event, number: int | None = None) -> HttpResponse:
    instance = (
        Announcement(event=event) if number is None else get_object_or_404(event.announcements, pk=number)
    )
    form = AnnouncementForm(request.POST or None, instance=instance)
    if form.is_valid() and "preview" not in request.POST:
        mailed = form.cleaned_data["mailed"]
        notices.announce(form.save(commit=False), person_of(request), mailed=mailed)
        messages.success(request, f"The announcement is posted{' and mailed' if mailed else ''}.")
        return redirect("announcements", event.slug)
    return render(
        request, "contest/notices/announce.html", {"form": form, "preview": _preview(request, form, "text")}
    )


@organiser_required
@require_POST
def retract(request: HttpRequest, event: Event, number: int) -> HttpResponse:
    notices.retract(get_object_or_404(event.announcements, pk=number), person_of(request))
    messages.success(request, "The announcement is deleted.")
    return redirect("announcements", event.slug)


@may_hold_secrets
@login_required
def questions(request: HttpRequest, event: Event) -> HttpResponse:
    person, form = person_of(request), QuestionForm(request)
    if form.is_valid():
        with refusals(form):
            notices.ask(person, event, form.cleaned_data["text"])
            messages.success(request, "Your question is with the organisers.")
            return redirect("questions", event.slug)
    page = Paginator(notices.questions_for(person, event), PAGE_SIZE).get_page(request.GET.get("page"))
    context = {"page": page, "form": form, "may_ask": notices.may_ask(person, event)}
    return render(request, "contest/notices/questions.html", context)


@staff_required
def answer(request: HttpRequest, event: Event, number: int) -> HttpResponse:
    question = get_object_or_404(event.questions, pk=number)
    initial = {
        "answer": question.answer,
        "audience": "all" if question.public_text else "asker",
        "public_text": question.public_text or question.text,
    }
    form = AnswerForm(request.POST or None, initial=initial)
    if form.is_valid() and "preview" not in request.POST:
        form.send(question, person_of(request))
        messages.success(request, "The answer is sent.")
        return redirect("questions", event.slug)
    context = {"question": question, "form": form, "preview": _preview(request, form, "answer")}
    return render(request, "contest/notices/answer.html", context)


def _preview(request: HttpRequest, form: BaseForm, field: str) -> str:
    is_wanted = "preview" in request.POST and field not in form.errors
    return form.cleaned_data[field] if is_wanted else ""
