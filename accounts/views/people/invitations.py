"""The organiser's list of invitations, and the page that an invitation's link leads to."""

from django.conf import settings
from django.contrib import messages
from django.contrib.auth import login
from django.core.exceptions import PermissionDenied
from django.http import HttpRequest, HttpResponse
from django.shortcuts import get_object_or_404, redirect, render
from django.urls import reverse
from django.utils import timezone
from django.views.decorators.cache import never_cache
from django.views.decorators.http import require_POST

from accounts.core import audit, exports
from accounts.models import Event, Invitation
from accounts.people import addresses, invitations, listings
from accounts.people.forms import AcceptForm
from accounts.people.permissions import organiser_required, person_of, visitor
from accounts.views.common import back, error_page, page_of, refusals


@organiser_required
@never_cache
def invitation_list(request: HttpRequest, event: Event) -> HttpResponse:
    rows = listings.invitations(event, request.GET.get("q", ""))
    page = page_of(request, rows.select_related("person").order_by("-pk"))
    copy_links = not settings.MAIL_IS_SENT
    context = {
        "page": page,
        "rows": [(row, invitations.link(row) if copy_links and row.is_open else "") for row in page],
    }
    return render(request, "accounts/people/invitations.html", context)


@organiser_required
@require_POST
def links(request: HttpRequest, event: Event) -> HttpResponse:
    """Every open link, for a mail merge."""
    if settings.MAIL_IS_SENT:
        raise PermissionDenied("This portal sends mail, so each link goes to its owner alone.")
    audit.record(person_of(request), "invitation.links_copied", event=event)
    rows = ([row.name, row.email, row.role, invitations.link(row)] for row in event.invitations.open())
    table = exports.Table(f"{event.slug}-invitations", ["Name", "Email", "Role", "Link"], rows)
    return exports.table_response(request, table)


@organiser_required
@require_POST
def change(request: HttpRequest, event: Event, invitation: int) -> HttpResponse:
    row, actor = get_object_or_404(event.invitations, pk=invitation), person_of(request)
    with refusals(request):
        if request.POST.get("do") == "withdraw":
            invitations.withdraw(row, actor)
            messages.success(request, f"The link for {row.email} no longer works.")
        elif request.POST.get("do") == "delete":
            invitations.delete(row, actor)
            messages.success(request, "The invitation is deleted, with the details that it carried.")
        else:
            report_link(request, invitations.renew(row, actor))
    return back(request, reverse("invitations", args=[event.slug]))


def report_link(request: HttpRequest, invitation: Invitation) -> None:
    if not invitation.is_open:
        messages.success(request, f"{invitation.email} has a confirmed login by now, and has been added.")
    elif settings.MAIL_IS_SENT:
        messages.success(request, f"A link is on its way to {invitation.email}.")
    else:
        messages.success(request, f"{invitation.email} is invited. Copy their link below and pass it on.")


@never_cache
def accept(request: HttpRequest, token: str) -> HttpResponse:
    invitation, person = Invitation.for_token(token), visitor(request)
    if invitation is None:
        message = (
            "It has been used or withdrawn, or has expired. Log in, or ask the organiser for a new link."
        )
        return error_page(request, 404, "Link no longer valid", message)
    vars(request)["event"] = invitation.event
    timezone.activate(invitation.event.zone)
    holder = invitations.signed_up_person(invitation)
    form = AcceptForm(
        request.POST if request.method == "POST" else None,
        initial={"name": invitation.name},
        new_login=person is None,
        policy=invitations.needs_policy(invitation),
    )
    if form.is_valid():
        with refusals(form):
            data = form.cleaned_data
            accepted_by, remark = invitations.accept(
                token, person, data.get("name", ""), data.get("password", "")
            )
            if person is None:
                login(request, accepted_by)
            if accepted_by.invitations.filter(pk=invitation.pk).exists():
                messages.success(request, f"Welcome to {invitation.event}.")
            if remark:
                messages.warning(request, f"Not everything could be set up as the organiser asked. {remark}")
            return redirect(invitation.event)
    context = {
        "invitation": invitation,
        "form": form,
        "holder": holder,
        "must_log_in": person is None and holder is not None and addresses.is_verified(holder),
        "is_someone_else": person is not None and person != holder,
    }
    return render(request, "accounts/people/invitation.html", context)
