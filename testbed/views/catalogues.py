"""Importing and exporting sites as a Swift sites.xml."""

import base64
import binascii
from typing import Any

from django.contrib import messages
from django.http import HttpRequest, HttpResponse
from django.shortcuts import redirect, render
from django.template.defaultfilters import pluralize

from accounts.core import exports
from accounts.core.forms import text_uploads
from accounts.formats import decoding
from accounts.people.permissions import organiser_required, person_of
from testbed.formats.catalogue import MAX_BYTES, CatalogueError
from testbed.models import Site
from testbed.sites import catalogues

TEMPLATE = "testbed/site_setup/catalogue_import.html"


@organiser_required
def import_sites(request: HttpRequest) -> HttpResponse:
    """The preview carries the file to the next request, so that nothing is stored before it is confirmed."""
    if request.method != "POST":
        return render(request, TEMPLATE)
    encoding = request.POST.get("encoding") or None
    try:
        data = _uploaded(request)
        context: dict[str, Any] = {"previewed": base64.urlsafe_b64encode(data).decode()}
        catalogue = catalogues.read(data, encoding)
        text_uploads.remember(request, encoding)
        if chosen := request.POST.getlist("pool"):
            count = len(catalogues.add(catalogue, chosen, person_of(request)))
            messages.success(request, f"Imported {count} site{pluralize(count)}, disabled for now.")
            return redirect("site-overview")
    except decoding.Undecodable:
        return render(request, TEMPLATE, context | {"question": text_uploads.question(request, data)})
    except (CatalogueError, decoding.UnknownEncoding) as error:
        return render(request, TEMPLATE, {"error": error})
    context |= {
        "candidates": catalogues.preview(catalogue),
        "warnings": catalogue.warnings,
        "encoding": encoding,
        "error": "previewed" in request.POST and "answer" not in request.POST and "Tick at least one site.",
    }
    return render(request, TEMPLATE, context)


@organiser_required
def export(request: HttpRequest) -> HttpResponse:
    return exports.download("sites.xml", catalogues.export(Site.objects.all()), "application/xml")


def _uploaded(request: HttpRequest) -> bytes:
    for upload in request.FILES.getlist("catalogue"):
        return bytes(upload.read(MAX_BYTES + 1))
    try:
        return base64.urlsafe_b64decode(request.POST["previewed"].encode())
    except (KeyError, binascii.Error) as error:
        raise CatalogueError("Choose a sites.xml file.") from error
