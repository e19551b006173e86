"""The organiser's page of staff."""

from django.contrib import messages
from django.http import HttpRequest, HttpResponse
from django.shortcuts import get_object_or_404, redirect, render
from django.urls import reverse
from django.utils.http import urlencode
from django.views.decorators.http import require_POST

from accounts.auth import second_factor
from accounts.models import Event, Person, Role
from accounts.people import invitations, roles
from accounts.people.forms import GrantForm
from accounts.people.permissions import organiser_required, person_of
from accounts.views.common import refusals
from accounts.views.people.invitations import report_link


@organiser_required
def staff(request: HttpRequest, event: Event) -> HttpResponse:
    form = GrantForm(request.POST or None)
    if form.is_valid():
        email, role = form.cleaned_data["email"], Role(form.cleaned_data["role"])
        site = form.cleaned_data["site"]
        with refusals(form):
            invitation, _ = invitations.offer(event, email, role, person_of(request), site_name=site)
            if invitation.is_open:
                report_link(request, invitation)
                return redirect(f"{reverse('invitations', args=[event.slug])}?{urlencode({'q': email})}")
            messages.success(request, f"{invitation.person} now has the role of {role.label.lower()}.")
            return redirect("roles", event.slug)
    people = Person.objects.annotate(has_second_factor=second_factor.set_up()).order_by("name")
    administrators = people.filter(administered_sites__isnull=False).distinct()
    context = {
        "form": form,
        "organisers": people.filter(is_organiser=True),
        "jurors": people.filter(juried_events=event),
        "assistants": people.filter(assisted_events=event),
        "administrators": administrators.prefetch_related("administered_sites"),
        "invited": event.invitations.open().exclude(role=Role.PARTICIPANT).count(),
        "required": second_factor.is_required(),
    }
    return render(request, "accounts/people/roles.html", context)


@organiser_required
@require_POST
def remove(request: HttpRequest, event: Event, person: int) -> HttpResponse:
    someone, actor = get_object_or_404(Person, pk=person), person_of(request)
    role = request.POST.get("role", "")
    with refusals(request):
        withdrawn = roles.remove(someone, role, event, actor)
        messages.success(request, f"{someone} no longer has the role of {role}.")
        if withdrawn:
            advice = "Make new links under Invitations for those who still need one."
            messages.warning(
                request, f"Invitations withdrawn, as they could have used them: {withdrawn}. {advice}"
            )
        if someone == actor and role == Role.ORGANISER:
            return redirect(event)
    return redirect("roles", event.slug)


@organiser_required
@require_POST
def require_second_factor(request: HttpRequest, event: Event) -> HttpResponse:
    required = request.POST.get("required") == "yes"
    news = f"A second factor is now {'required' if required else 'optional'} for staff."
    with refusals(request, success=news):
        second_factor.require(required, person_of(request))
    return redirect("roles", event.slug)
