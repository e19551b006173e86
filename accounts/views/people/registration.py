from django.contrib import messages
from django.db import transaction
from django.http import HttpRequest, HttpResponse
from django.shortcuts import redirect, render
from django.urls import reverse
from django.utils.http import urlencode

from accounts.core.forms.secret_uploads import may_hold_secrets
from accounts.credentials.forms import RegistrationForm
from accounts.models import Event
from accounts.people import addresses, registrations
from accounts.people.permissions import registration_of, visitor
from accounts.views.common import error_page, refusals
from accounts.views.credentials.keys import save_credentials


@may_hold_secrets
def register(request: HttpRequest, event: Event) -> HttpResponse:
    person = visitor(request)
    if registration_of(person, event):
        return redirect(event)
    if request.method == "GET":
        if person and addresses.is_verified(person):
            invited = event.invitations.open().filter(email=person.email, role="participant")
            if invitation := invited.first():
                return redirect(invitation)
        # Say that registration is closed before someone signs up and fills in the form.
        if reason := registrations.why_cannot_register(event, person):
            if not event.has_ended:
                reason += " If you were invited, follow the link in your invitation."
            if person is None:
                reason += " If you have registered already, log in."
            return error_page(request, 200, "Registration isn't open", reason)
    if person is None:
        return redirect(f"{reverse('account_signup')}?{urlencode({'next': request.path})}")
    form = RegistrationForm(request, certificates=event.uses_certificates)
    if form.is_valid() and not (form.needs_confirming or form.is_restarted):
        with refusals(form):
            with transaction.atomic():
                registrations.register(person, event, form.cleaned_data["affiliation"])
                save_credentials(request, form)
            messages.success(request, f"You have registered for {event}.")
            return redirect(event)
    return render(request, "accounts/people/register.html", {"form": form})
