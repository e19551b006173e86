"""The staff's page of people by problem."""

from typing import Any

from django import forms
from django.contrib import messages
from django.core.paginator import Paginator
from django.http import HttpRequest, HttpResponse
from django.shortcuts import redirect, render

from accounts.core.forms.fields import LineField, LongText
from accounts.models import Event
from accounts.people.permissions import person_of, staff_required
from accounts.views.common import PAGE_SIZE, refusals
from portal.contest.boards import standing
from portal.contest.organising import progress
from portal.contest.rules.visibility import Audience


class FilterForm(forms.Form):
    q = LineField(label="Name or team", required=False)
    problem = forms.ChoiceField(required=False)
    state = forms.ChoiceField(required=False, choices=[("", "Any"), *progress.State.choices])
    below = forms.DecimalField(label="Points below", required=False, max_digits=12, decimal_places=2)

    def __init__(self, data: Any, audience: Audience) -> None:
        super().__init__(data)
        shown = [(problem.name, problem.title) for problem in audience.tabs if problem.is_shown]
        self.fields["problem"].choices = [("", "Any"), *shown]  # type: ignore[attr-defined]
        if len(shown) < 2:
            self.fields["problem"].widget = forms.HiddenInput()
        if not standing.has_points(audience):
            del self.fields["below"]


class MailForm(forms.Form):
    # Who was listed, not the filters: verdicts that come while the text is typed must add nobody.
    to = forms.RegexField(
        r"\A[0-9]{1,18}( [0-9]{1,18})*\Z",
        widget=forms.HiddenInput,
        error_messages=dict.fromkeys(("required", "invalid"), "Nobody is listed. Open the page again."),
    )
    subject = LineField(max_length=150)
    text = LongText(
        max_length=5000,
        widget=forms.Textarea({"rows": 5}),
        help_text="Each gets a message of their own, with your name and a link to the event below it.",
    )


@staff_required
def people_by_problem(request: HttpRequest, event: Event) -> HttpResponse:
    form = MailForm(request.POST if request.method == "POST" else None)
    if form.is_valid():
        with refusals(form):
            to, subject, text = (form.cleaned_data[name] for name in ("to", "subject", "text"))
            count = progress.mail(event, [int(key) for key in to.split()], subject, text, person_of(request))
            messages.success(request, f"The mail goes to {count} {'person' if count == 1 else 'people'}.")
            return redirect(request.get_full_path())
    audience = Audience.reading(request, event)
    filters = FilterForm(request.GET, audience)
    # A filter that isn't understood must not widen the list, since the list can be mailed.
    found = progress.of(audience, **filters.cleaned_data) if filters.is_valid() else None
    rows = found.rows if found else []
    context = {
        "filters": filters,
        "found": found,
        "page": Paginator(rows, 2 * PAGE_SIZE).get_page(request.GET.get("page")),
        "form": form,
        "listed": " ".join(str(row.registration.pk) for row in rows),
    }
    return render(request, "contest/organising/progress.html", context)
