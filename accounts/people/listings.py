"""Searching and exporting the organiser's lists: people, participants, invitations and the audit log."""

from typing import Any

from django import forms
from django.db.models import Q, QuerySet

from accounts.core.exports import Table
from accounts.core.forms.fields import LineField
from accounts.models import AuditEntry, Event, Registration
from accounts.people import addresses
from accounts.people.forms import LARGEST_KEY


def search(rows: QuerySet[Any], text: str, *fields: str) -> QuerySet[Any]:
    """Keep the rows in which each word of `text` is found in one of the fields."""
    for word in LineField().to_python(text).split()[:8]:
        rows = rows.filter(_matching(word[:254], *fields))
    return rows


def people(rows: QuerySet[Any], text: str) -> QuerySet[Any]:
    return search(rows, text, "name", "email", "account_stem")


def invitations(event: Event, text: str) -> QuerySet[Any]:
    return search(event.invitations.all(), text, "name", "email", "team_name", "student_id")


def registrations(event: Event, text: str = "", state: str | None = None) -> QuerySet[Any]:
    """Each row is annotated with `confirmed`. `state` is a registration's state, or "unconfirmed"."""
    rows = event.registrations.select_related("person", "team")
    fields = ("person__name", "person__email", "team__name", "affiliation", "student_id", "cluster_user")
    found = search(rows.annotate(confirmed=addresses.verified("person")), text, *fields)
    if state == "unconfirmed":
        return found.filter(confirmed=False, person__is_active=True).exclude(state=Registration.State.REFUSED)
    return found.filter(state=state) if state in Registration.State.values else found


def registrations_table(event: Event, text: str, state: str | None) -> Table:
    columns = {
        "Name": "person__name",
        "Email": "person__email",
        "Team": "team__name",
        "Affiliation": "affiliation",
        "Student ID": "student_id",
        "Cluster user name": "cluster_user",
        "State": "state",
        "Confirmed": "confirmed",
        "Registered": "registered_at",
    }
    rows = registrations(event, text, state).values_list(*columns.values())
    return Table(f"{event.slug}-participants", list(columns), rows)


def _matching(text: str, *fields: str) -> Q:
    # SQLite ignores case in ASCII only, so "émile" is also tried as "Émile".
    spellings = {text, text.lower(), text.title(), text.upper()}
    return Q(*((f"{field}__icontains", one) for field in fields for one in spellings), _connector=Q.OR)


class AuditFilterForm(forms.Form):
    who = LineField(label="Person", required=False, max_length=254)
    action = forms.ChoiceField(required=False)
    of = forms.ModelChoiceField(
        Event.objects.all(), label="Event", to_field_name="slug", required=False, empty_label="Any"
    )
    text = LineField(label="Detail", required=False, max_length=200)
    since = forms.DateField(label="From", required=False, widget=forms.DateInput({"type": "date"}))
    until = forms.DateField(label="To", required=False, widget=forms.DateInput({"type": "date"}))
    person = forms.IntegerField(required=False, min_value=1, max_value=LARGEST_KEY, widget=forms.HiddenInput)

    def __init__(self, *args: Any, **kwargs: Any) -> None:
        super().__init__(*args, **kwargs)
        actions = list(AuditEntry.objects.order_by("action").values_list("action", flat=True).distinct())
        subjects = {action.partition(".")[0] for action in actions}
        choices = sorted([*((a, a) for a in actions), *((s, f"{s} (all)") for s in subjects)])
        self.fields["action"].choices = [("", "Any"), *choices]  # type: ignore[attr-defined]

    def entries(self) -> QuerySet[AuditEntry]:
        """The entries that match all the filters, or none if a filter is invalid."""
        rows = AuditEntry.objects.select_related("actor", "person", "event")
        if not self.is_valid():
            return rows.none()
        data = self.cleaned_data
        conditions = {
            "who": _matching(data["who"], "actor__name", "actor__email", "person__name", "person__email"),
            "action": Q(action=data["action"]) | Q(action__startswith=f"{data['action']}."),
            "of": Q(event=data["of"]),
            "text": _matching(data["text"], "detail"),
            "since": Q(at__date__gte=data["since"]),
            "until": Q(at__date__lte=data["until"]),
            "person": Q(actor=data["person"]) | Q(person=data["person"]),
        }
        return rows.filter(*(condition for name, condition in conditions.items() if data[name]))

    def table(self) -> Table:
        columns = {
            "Entry": "pk",
            "Time": "at",
            "Action": "action",
            "Detail": "detail",
            "Event": "event__slug",
            "By": "actor__name",
            "By (email)": "actor__email",
            "About": "person__name",
            "About (email)": "person__email",
        }
        rows = self.entries().order_by("pk").values_list(*columns.values())
        return Table("audit-log", list(columns), rows.iterator())
