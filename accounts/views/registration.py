from django.contrib import messages
from django.db import transaction
from django.http import HttpRequest, HttpResponse
from django.shortcuts import redirect, render
from django.urls import reverse
from django.utils.http import urlencode

from accounts import registrations
from accounts.credential_forms import RegistrationForm
from accounts.models import Event
from accounts.permissions import registration_of, visitor
from accounts.secret_uploads import may_hold_secrets
from accounts.views.common import refusals
from accounts.views.credentials import save_credentials


@may_hold_secrets
def register(request: HttpRequest, event: Event) -> HttpResponse:
    person = visitor(request)
    if person is None:
        return redirect(f"{reverse('account_signup')}?{urlencode({'next': request.path})}")
    if registration_of(person, event):
        return redirect(event)
    form = RegistrationForm(request, certificates=event.uses_certificates)
    if form.is_valid() and not (form.needs_confirming or form.is_restarted):
        with refusals(form):
            with transaction.atomic():
                registrations.register(person, event, form.cleaned_data["affiliation"])
                save_credentials(request, form)
            messages.success(request, f"You have registered for {event}.")
            return redirect(event)
    return render(request, "accounts/register.html", {"form": form})
