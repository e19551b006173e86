"""A team's own points, which the staff can read too."""

from django.contrib.auth.decorators import login_required
from django.core.exceptions import PermissionDenied
from django.http import HttpRequest, HttpResponse
from django.shortcuts import get_object_or_404, render

from accounts.models import Event, Team
from accounts.people.permissions import staff_required
from portal.contest.boards import explanations
from portal.contest.rules.visibility import Audience


@login_required
def my_points(request: HttpRequest, event: Event) -> HttpResponse:
    audience = Audience.reading(request, event)
    if audience.registration is None:
        raise PermissionDenied("This page is for the event's participants.")
    return _page(request, audience, audience.registration.team)


@staff_required
def team_points(request: HttpRequest, event: Event, number: int) -> HttpResponse:
    return _page(request, Audience.reading(request, event), get_object_or_404(event.teams, pk=number))


def _page(request: HttpRequest, audience: Audience, team: Team) -> HttpResponse:
    context = {
        "team": team,
        "is_mine": audience.team_id == team.pk,
        "points": explanations.of_team(audience, team.pk),
        "frozen_at": audience.frozen_at,
        "sees_statements": audience.sees_statements,
    }
    return render(request, "contest/points/team.html", context)
