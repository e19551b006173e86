"""The forms of the pages about people."""

from typing import Any

from django import forms

from accounts.core.forms.fields import AddressField, LineField, MomentField, name_field, new_password_field
from accounts.core.forms.stale import SharedForm
from accounts.formats.roster import cells
from accounts.models import Event, Role
from accounts.people import roles

LARGEST_KEY = 2**63 - 1


class RegistrationRulesForm(SharedForm, forms.ModelForm[Event]):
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
    # Selects everyone waiting up to this key, which leaves out people who registered since the page loaded.
    up_to = forms.IntegerField(required=False, min_value=1, max_value=LARGEST_KEY)


class DetailsForm(SharedForm, forms.Form):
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


class FirstOrganiserForm(forms.Form):
    name = name_field()
    email = AddressField()
    password = new_password_field()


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


class NameForm(SharedForm, forms.Form):
    name = name_field()


class NewAddressForm(forms.Form):
    email = AddressField(label="New address")


class TeamNameForm(SharedForm, forms.Form):
    name = LineField(label="Team name", max_length=80, help_text="Shown on the public boards.")


class TeamMateForm(forms.Form):
    email = AddressField(label="Their email address")
