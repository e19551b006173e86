"""A participant's own team."""

from django.conf import settings
from django.contrib import messages
from django.contrib.auth.decorators import login_required
from django.http import HttpRequest, HttpResponse
from django.shortcuts import redirect, render

from accounts.models import Event, Registration
from accounts.people import addresses, teams
from accounts.people.forms import TeamMateForm, TeamNameForm
from accounts.people.permissions import person_of, registration_of
from accounts.views.common import refusals


@login_required
def team(request: HttpRequest, event: Event) -> HttpResponse:
    person = person_of(request)
    registration = registration_of(person, event)
    if registration is None:
        return redirect("register", event.slug)
    action = request.POST.get("do")
    name_form = TeamNameForm(
        request.POST if action == "rename" else None, initial={"name": registration.team.name}
    )
    mate_form = TeamMateForm(request.POST if action == "invite" else None)
    if name_form.is_valid():
        with refusals(name_form):
            teams.rename_own(registration, name_form.cleaned_data["name"])
            messages.success(request, "The team's name is saved.")
    elif mate_form.is_valid():
        with refusals(mate_form):
            teams.invite(registration, email := mate_form.cleaned_data["email"])
            advice = (
                ""
                if settings.MAIL_IS_SENT
                else " Tell them to look under My team: this portal sends no mail. "
                "They see it once the organiser has confirmed their address."
            )
            messages.success(request, f"{email} is invited.{advice}")
    elif action:
        with refusals(request):
            _handle_button(request, registration, action)
    if action and not name_form.errors and not mate_form.errors:
        return redirect("team", event.slug)
    members = registration.team.registrations.select_related("person")
    invited = registration.team.invitations.all()
    context = {
        "team": registration.team,
        "members": members,
        "invited": invited,
        "has_room": len(members) + len(invited) < event.max_team_size,
        "offers": teams.invitations_for(person, event).prefetch_related("team__registrations__person"),
        "why_refused": teams.why_cannot_change(registration),
        "how_to_confirm": "" if addresses.is_verified(person) else addresses.how_to_confirm(),
        "name_form": name_form,
        "mate_form": mate_form,
    }
    return render(request, "accounts/people/team.html", context)


def _handle_button(request: HttpRequest, registration: Registration, button: str) -> None:
    key = request.POST.get("invitation", "")
    invitation = int(key) if key.isdecimal() and len(key) < 19 else 0
    if button == "join":
        messages.success(request, f"You have joined “{teams.accept(registration, invitation)}”.")
    elif button == "drop":
        teams.drop_invitation(registration, invitation)
    elif button == "leave":
        teams.leave(registration)
        messages.success(request, "You now enter alone.")
