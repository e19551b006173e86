"""The forms of the pages about people."""

from typing import Any

from django import forms
from django.db.models import Q, QuerySet

from accounts import roles, roster_reader
from accounts.forms import AddressField, LineField, MomentField, name_field, new_password_field
from accounts.models import AuditEntry, Event, Role
from accounts.roster_reader import cells

LARGEST_KEY = 2**63 - 1


class RegistrationRulesForm(forms.ModelForm[Event]):
    class Meta:
        model = Event
        fields = ["registration_opens_at", "registration_closes_at", "max_participants", "max_team_size"]
        field_classes = {"registration_opens_at": MomentField, "registration_closes_at": MomentField}

    def clean_registration_opens_at(self) -> Any:
        opens = self.cleaned_data["registration_opens_at"]
        if opens and opens >= self.instance.ends_at:
            raise forms.ValidationError("The event has ended by then.")
        return opens


class DecisionForm(forms.Form):
    decision = forms.ChoiceField(choices=[(name, name) for name in ("approve", "refuse", "suspend")])
    reason = forms.CharField(required=False, max_length=2000)

    def clean(self) -> dict[str, Any]:
        if self.cleaned_data.get("decision") in ("refuse", "suspend") and not self.cleaned_data.get("reason"):
            raise forms.ValidationError("Give a reason. The person will see it.")
        return self.cleaned_data


class BulkDecisionForm(DecisionForm):
    decision = forms.ChoiceField(choices=[(name, name) for name in ("approve", "refuse", "confirm")])
    # Instead of a selection: everyone waiting up to this one, so not those who came after the page was shown.
    up_to = forms.IntegerField(required=False, min_value=1, max_value=LARGEST_KEY)


class DetailsForm(forms.Form):
    team = LineField(label="Team name", max_length=160)
    affiliation = LineField(required=False, max_length=150)
    student_id = LineField(required=False, max_length=64)
    cluster_user = LineField(
        label="Cluster user name",
        required=False,
        max_length=64,
        help_text="An account that they already have, on sites where the portal makes none.",
    )

    def clean_cluster_user(self) -> str:
        try:
            return cells.cluster_username(self.cleaned_data["cluster_user"])
        except cells.CellError as error:
            raise forms.ValidationError(str(error)) from None


class GrantForm(forms.Form):
    email = AddressField(help_text="Someone without a confirmed login gets a one-time link.")
    role = forms.ChoiceField(choices=Role.choices, initial=Role.JUROR)
    site = forms.ChoiceField(required=False, help_text="For a site administrator.")

    def __init__(self, *args: Any, **kwargs: Any) -> None:
        super().__init__(*args, **kwargs)
        names = roles.sites().values_list("name", flat=True)
        self.fields["site"].choices = [("", "–"), *((name, name) for name in names)]  # type: ignore[attr-defined]

    def clean(self) -> dict[str, Any]:
        if self.cleaned_data.get("role") == Role.SITE_ADMIN and self.cleaned_data.get("site") == "":
            self.add_error("site", "Choose the site that they look after.")
        elif self.cleaned_data.get("role") != Role.SITE_ADMIN:
            self.cleaned_data["site"] = ""
        return self.cleaned_data


class RosterForm(forms.Form):
    roster = forms.FileField(help_text="An .xlsx workbook, CSV or TSV, up to 5 MB.")
    sheet = LineField(required=False, help_text="If several sheets list people.")
    encoding = LineField(required=False, help_text="If names come out wrong: such as cp1250 or shift_jis.")

    def clean(self) -> dict[str, Any]:
        if not self.errors:
            data = self.cleaned_data
            try:
                data["read"] = roster_reader.read_roster(
                    data["roster"].read(roster_reader.MAX_BYTES + 1),
                    encoding=data["encoding"] or None,
                    sheet=data["sheet"] or None,
                )
            except roster_reader.RosterError as error:
                self.add_error("roster", str(error))
        return self.cleaned_data


class AcceptForm(forms.Form):
    name = name_field()
    password = new_password_field()
    accept_policy = forms.BooleanField(label="I accept the use policy")

    def __init__(self, *args: Any, new_login: bool, policy: bool, **kwargs: Any) -> None:
        super().__init__(*args, **kwargs)
        if not new_login:
            del self.fields["name"], self.fields["password"]
        if not policy:
            del self.fields["accept_policy"]


class NameForm(forms.Form):
    name = name_field()


class NewAddressForm(forms.Form):
    email = AddressField(label="New address")


class TeamNameForm(forms.Form):
    name = LineField(label="Team name", max_length=80, help_text="Shown on the public boards.")


class TeamMateForm(forms.Form):
    email = AddressField(label="Their email address")


class SearchForm(forms.Form):
    q = LineField(required=False)

    def narrow(self, rows: QuerySet[Any], *fields: str) -> QuerySet[Any]:
        """Keep the rows in which each word is found in one of these fields."""
        for word in (self.cleaned_data["q"] if self.is_valid() else "").split()[:8]:
            rows = rows.filter(matching(word[:254], *fields))
        return rows


def matching(text: str, *fields: str) -> Q:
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
        """What the filters let through. A filter that can't be read lets nothing through."""
        rows = AuditEntry.objects.select_related("actor", "person", "event")
        if not self.is_valid():
            return rows.none()
        data = self.cleaned_data
        conditions = {
            "who": matching(data["who"], "actor__name", "actor__email", "person__name", "person__email"),
            "action": Q(action=data["action"]) | Q(action__startswith=f"{data['action']}."),
            "of": Q(event=data["of"]),
            "text": matching(data["text"], "detail"),
            "since": Q(at__date__gte=data["since"]),
            "until": Q(at__date__lte=data["until"]),
            "person": Q(actor=data["person"]) | Q(person=data["person"]),
        }
        return rows.filter(*(condition for name, condition in conditions.items() if data[name]))
