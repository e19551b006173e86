import contextlib
from collections.abc import Iterator

from django.contrib import messages
from django.core.exceptions import PermissionDenied
from django.http import HttpRequest, HttpResponse
from django.shortcuts import get_object_or_404
from django.utils.http import content_disposition_header

from accounts.errors import Refused
from accounts.permissions import person_of
from testbed.models import Site


def managed_site(request: HttpRequest, name: str) -> Site:
    site = get_object_or_404(Site.objects.select_related("health", "provisioning", "job_queue"), name=name)
    if not site.is_managed_by(person_of(request)):
        raise PermissionDenied("This page is for organisers and the site's administrators.")
    return site


@contextlib.contextmanager
def showing_refusal(request: HttpRequest) -> Iterator[None]:
    """End the block at a refusal, and show it on the next page."""
    try:
        yield
    except Refused as refusal:
        messages.error(request, str(refusal))


def attachment(name: str, content: str | bytes, kind: str = "application/octet-stream") -> HttpResponse:
    return HttpResponse(
        content, kind, headers={"Content-Disposition": content_disposition_header(True, name)}
    )
