from django.conf import settings
from django.contrib import messages
from django.contrib.auth.decorators import login_required
from django.http import HttpRequest, HttpResponse
from django.shortcuts import get_object_or_404, redirect, render
from django.views.decorators.http import require_POST

from accounts.auth.forms import TokenForm
from accounts.core.forms.secret_uploads import may_hold_secrets
from accounts.people import tokens
from accounts.people.permissions import person_of
from accounts.views.common import refusals


@may_hold_secrets
@login_required
def token_list(request: HttpRequest) -> HttpResponse:
    form, secret = TokenForm(request), None
    if form.is_valid():
        with refusals(form):
            form, secret = TokenForm(), tokens.create(person_of(request), **form.cleaned_data)
    context = {"form": form, "secret": secret, "command": f"gridchallenge login {settings.PUBLIC_URL}"}
    return render(request, "accounts/profile/tokens.html", context)


@login_required
@require_POST
def revoke(request: HttpRequest, token: int) -> HttpResponse:
    tokens.revoke(get_object_or_404(person_of(request).tokens, pk=token))
    messages.success(request, "The token no longer works.")
    return redirect("tokens")
