import base64
import binascii

from django.contrib import messages
from django.http import HttpRequest, HttpResponse
from django.shortcuts import redirect, render
from django.template.defaultfilters import pluralize

from accounts import exports
from accounts.permissions import organiser_required, person_of
from testbed import site_catalogues
from testbed.catalogue import MAX_BYTES, CatalogueError
from testbed.models import Site

TEMPLATE = "testbed/catalogue_import.html"


@organiser_required
def import_sites(request: HttpRequest) -> HttpResponse:
    """The preview carries the file to the next request, so that nothing is stored before it is confirmed."""
    if request.method != "POST":
        return render(request, TEMPLATE)
    try:
        data = _uploaded(request)
        catalogue = site_catalogues.read(data)
        if chosen := request.POST.getlist("pool"):
            count = len(site_catalogues.add(catalogue, chosen, person_of(request)))
            messages.success(request, f"Imported {count} site{pluralize(count)}, disabled for now.")
            return redirect("site-overview")
    except CatalogueError as error:
        return render(request, TEMPLATE, {"error": error})
    context = {
        "candidates": site_catalogues.preview(catalogue),
        "warnings": catalogue.warnings,
        "previewed": base64.urlsafe_b64encode(data).decode(),
        "error": "previewed" in request.POST and "Tick at least one site.",
    }
    return render(request, TEMPLATE, context)


@organiser_required
def export(request: HttpRequest) -> HttpResponse:
    return exports.download("sites.xml", site_catalogues.export(Site.objects.all()), "application/xml")


def _uploaded(request: HttpRequest) -> bytes:
    for upload in request.FILES.getlist("catalogue"):
        return bytes(upload.read(MAX_BYTES + 1))
    try:
        return base64.urlsafe_b64decode(request.POST["previewed"].encode())
    except (KeyError, binascii.Error) as error:
        raise CatalogueError("Choose a sites.xml file.") from error
