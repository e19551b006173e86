"""One's own name and address."""

from typing import Any

from allauth.account.adapter import get_adapter
from allauth.account.decorators import reauthentication_required
from allauth.account.models import EmailAddress, EmailConfirmationHMAC
from allauth.account.stages import EmailVerificationStage, LoginStageController
from allauth.account.views import ConfirmEmailView
from allauth.decorators import rate_limit
from django.conf import settings
from django.contrib import messages
from django.contrib.auth.decorators import login_required
from django.core.exceptions import ValidationError
from django.http import HttpRequest, HttpResponse
from django.shortcuts import redirect, render

from accounts.auth import second_factor
from accounts.models import Person
from accounts.people import addresses, teams
from accounts.people.forms import NameForm, NewAddressForm
from accounts.people.permissions import person_of, visitor
from accounts.views.common import refusals


@login_required
def profile(request: HttpRequest) -> HttpResponse:
    person = person_of(request)
    form = NameForm(request.POST or None, initial={"name": person.name})
    if form.is_valid():
        with refusals(form):
            teams.rename_person(person, form.cleaned_data["name"])
            messages.success(request, "Your name is saved.")
            return redirect("profile")
    context = {
        "form": form,
        "verified": addresses.is_verified(person),
        "has_second_factor": second_factor.is_set_up(person),
        "registrations": person.registrations.select_related("event", "team").order_by("-pk"),
    }
    return render(request, "accounts/profile/profile.html", context)


@login_required
@reauthentication_required  # type: ignore[untyped-decorator]
@rate_limit(action="manage_email")  # type: ignore[untyped-decorator]
def address(request: HttpRequest) -> HttpResponse:
    """Replaces allauth's page, on which a pending second address could block or reach someone else's."""
    person = person_of(request)
    form = NewAddressForm(request.POST if "email" in request.POST else None)
    if settings.MAIL_IS_SENT and request.method == "POST" and not form.errors:
        if form.is_valid():
            addresses.ask_to_change(person, email := form.cleaned_data["email"])
        else:
            EmailAddress.objects.get_for_user(person, email := person.email).send_confirmation(request)
        messages.success(request, f"A link is on its way to {email}.")
        return redirect("profile")
    return render(
        request, "accounts/profile/address.html", {"form": form, "verified": addresses.is_verified(person)}
    )


@login_required
def change_address(request: HttpRequest, token: str) -> HttpResponse:
    person = person_of(request)
    with refusals(request):
        email = addresses.address_in(token, person)
        if request.method != "POST":
            return render(request, "accounts/profile/address_change.html", {"email": email})
        addresses.change(person, email, person)
        messages.success(request, f"You now log in as {email}.")
    return redirect("profile")


class ConfirmAddress(ConfirmEmailView):  # type: ignore[misc]
    """Takes the password too, so that a stray click can't confirm a login made by someone else."""

    def post(self, *args: Any, **kwargs: Any) -> Any:
        self.object = EmailConfirmationHMAC.from_key(self.kwargs["key"])
        error = self.object and self._password_error(self.object.email_address.user)
        if error or not self.object:
            return self.render_to_response(self.get_context_data(error=error))
        return super().post(*args, **kwargs)

    def get_context_data(self, **kwargs: Any) -> dict[str, Any]:
        ask = self.object and not self._made_here(self.object.email_address.user)
        return dict(super().get_context_data(**kwargs), ask_password=ask)

    def _made_here(self, owner: Person) -> bool:
        stage = LoginStageController.enter(self.request, EmailVerificationStage.key)
        return visitor(self.request) == owner or bool(stage and stage.login.user == owner)

    def _password_error(self, owner: Person) -> str:
        if self._made_here(owner):
            return ""
        password = self.request.POST.get("password", "")
        try:
            person = get_adapter().authenticate(self.request, email=owner.email, password=password)
        except ValidationError as error:
            return error.messages[0]
        return "" if person == owner else "The password is wrong."
