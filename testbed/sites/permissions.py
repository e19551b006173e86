"""Who may manage a site. Pages and API routes both ask here."""

from django.core.exceptions import PermissionDenied
from django.http import HttpRequest
from django.shortcuts import get_object_or_404

from accounts.people.permissions import person_of
from testbed.models import Site


def managed_site(request: HttpRequest, name: str) -> Site:
    site = get_object_or_404(Site.objects.select_related("health", "provisioning", "job_queue"), name=name)
    if not site.is_managed_by(person_of(request)):
        raise PermissionDenied("This page is for organisers and the site's administrators.")
    return site
