"""Mail that the mail server hasn't taken."""

from django.contrib import messages
from django.http import HttpRequest, HttpResponse
from django.shortcuts import redirect, render

from accounts.core import mail
from accounts.models import OutgoingMail
from accounts.people.permissions import organiser_required
from accounts.views.common import page_of


@organiser_required
def outbox(request: HttpRequest) -> HttpResponse:
    if request.method == "POST":
        mail.retry_failed()
        messages.success(request, "The portal is trying them again.")
        return redirect("outbox")
    # Never the bodies: they hold links that only their owners may see.
    failed = OutgoingMail.objects.exclude(error="").defer("body").order_by("-pk")
    return render(request, "accounts/outbox.html", {"page": page_of(request, failed)})
