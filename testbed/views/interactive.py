"""The form for a site's terms of interactive use."""

from django import forms
from django.contrib import messages
from django.contrib.auth.decorators import login_required
from django.http import HttpRequest, HttpResponse
from django.shortcuts import redirect, render

from accounts.permissions import person_of
from accounts.views.common import refusals
from testbed.interactive import policy
from testbed.models.interactive import InteractivePolicy
from testbed.views.access import managed_site


class PolicyForm(forms.ModelForm):  # type: ignore[type-arg]
    class Meta:
        model = InteractivePolicy
        fields = ["place", "minutes", "process_cap"]


@login_required
def edit(request: HttpRequest, name: str) -> HttpResponse:
    site = managed_site(request, name)
    form = PolicyForm(request.POST if request.method == "POST" else None, instance=policy.of(site))
    if site.is_judge_only:
        del form.fields["process_cap"]
    if form.is_valid():
        given = form.cleaned_data
        with refusals(form):
            policy.change(
                site,
                person_of(request),
                place=given["place"],
                minutes=given["minutes"],
                cap=given.get("process_cap"),
            )
            messages.success(request, "Saved. It applies to sessions that start from now on.")
            return redirect(site)
    return render(request, "testbed/interactive_form.html", {"site": site, "form": form})
