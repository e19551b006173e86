"""A problem's statement with the form for submitting, its images and its starter kit."""

from typing import Any

from django import forms
from django.contrib import messages
from django.http import Http404, HttpRequest, HttpResponse
from django.shortcuts import redirect, render
from django.urls import reverse
from django.utils.safestring import mark_safe

from accounts.core.arrival import received_at
from accounts.core.exports import download
from accounts.core.forms.text_uploads import CarriedFileField
from accounts.errors import Refused
from accounts.models import Event
from accounts.people.permissions import person_of, visitor
from portal.contest.boards import late_notices
from portal.contest.formats import kits
from portal.contest.formats.problems import descriptions, statements
from portal.contest.formats.problems.manifests import Manifest
from portal.contest.formats.scoring import Scoring
from portal.contest.judging import shape_forms, submissions
from portal.contest.rules import phases
from portal.contest.rules.visibility import Audience, readable_problem

# An SVG that is opened as a page gets no origin and runs no script, but keeps its own styles and pictures.
IMAGE_POLICY = "sandbox; default-src 'none'; style-src 'unsafe-inline'; img-src data:; font-src data:"


class SubmissionForm(forms.Form):
    file = CarriedFileField(label="Your entry")

    def __init__(self, *args: Any, manifest: Manifest) -> None:
        super().__init__(*args)
        self.fields["file"].help_text = descriptions.what_to_send(manifest)


def problem(request: HttpRequest, event: Event, name: str) -> HttpResponse:
    problem = readable_problem(visitor(request), event, name)
    package = problem.package
    sent = (request.POST, request.FILES) if request.method == "POST" else ()
    form = SubmissionForm(*sent, manifest=package.manifest)
    shape_forms.add_to(form, problem, visitor(request))
    if form.is_valid():
        upload = form.cleaned_data["file"]
        try:
            receipt = submissions.receive(
                person_of(request),
                problem,
                upload.name,
                upload,
                received_at=received_at(request),
                wish=shape_forms.wish(form.cleaned_data),
            )
        except Refused as refusal:
            form.add_error(None if package.manifest.shape.pool else "file", str(refusal))
        else:
            if receipt.is_repeat:
                messages.info(request, "Your team has sent this very file before, so that entry stands.")
            return redirect(receipt.submission)
    window, why_refused = phases.admission(visitor(request), problem)
    images = {
        path: reverse("problem-image", args=[event.slug, name, path]) for path in package.statement_images()
    }
    context = {
        "problem": problem,
        "form": form,
        "window": window,
        "late_notice": late_notices.before_sending(Audience.reading(request, event), problem, window),
        "why_refused": why_refused,
        "statement": mark_safe(statements.to_html(package.statement, images)),
        "manifest": package.manifest,
        "scoring": Scoring.of(package.manifest),
        "is_weighted": any(case.weight != 1 for case in package.manifest.cases),
        "environment": package.manifest.environment.items(),
        "languages": descriptions.language_names(package.manifest),
        "build_command": descriptions.build_command(package.manifest),
        "kit_contents": descriptions.kit_contents(package),
    }
    return render(request, "contest/entries/problem.html", context)


def image(request: HttpRequest, event: Event, name: str, file: str) -> HttpResponse:
    images = readable_problem(visitor(request), event, name).package.statement_images()
    if file not in images:
        raise Http404
    headers = {
        "Content-Security-Policy": f"{IMAGE_POLICY}; frame-ancestors 'none'",
        "Cache-Control": "private",
    }
    return HttpResponse(images[file], content_type=statements.image_type(file), headers=headers)


def starter_kit(request: HttpRequest, event: Event, name: str) -> HttpResponse:
    package = readable_problem(visitor(request), event, name).package
    return download(f"{name}-kit.zip", kits.starter_kit(package), "application/zip")
