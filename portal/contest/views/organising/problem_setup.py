"""The organiser's pages for adding, validating and opening problems."""

from django.contrib import messages
from django.http import FileResponse, Http404, HttpRequest, HttpResponse
from django.shortcuts import get_object_or_404, redirect, render
from django.views.decorators.http import require_POST

from accounts.models import Event
from accounts.people.permissions import organiser_required, person_of
from accounts.views.common import cleaned, refusals
from portal.contest.formats.problems import packages
from portal.contest.judging import validating
from portal.contest.models import Problem, Rejudge, Validation, storage
from portal.contest.organising import data_sets, problems
from portal.contest.organising.forms import DataForm, PackageForm, ValidationForm
from portal.contest.rules.deadlines import Deadlines

SHOWN_VALIDATIONS = 10


@organiser_required
def problem_list(request: HttpRequest, event: Event) -> HttpResponse:
    form = _package_form(request)
    if form.is_valid():
        with refusals(form):
            return _upload(request, event, form.cleaned_data["package"])
    rows = list(event.problems.select_related("site"))
    taken = {problem.name for problem in rows}
    bundled = [package for name, package in packages.bundled().items() if name not in taken]
    return render(
        request, "contest/organising/problem_list.html", {"problems": rows, "form": form, "bundled": bundled}
    )


@organiser_required
@require_POST
def add_bundled(request: HttpRequest, event: Event, name: str) -> HttpResponse:
    package = packages.bundled().get(name)
    if package is None:
        raise Http404
    with refusals(request):
        return _upload(request, event, package)
    return redirect("setup-problems", event.slug)


@organiser_required
def detail(request: HttpRequest, event: Event, name: str) -> HttpResponse:
    problem = get_object_or_404(event.problems, name=name)
    if request.POST.get("action") == "data":
        form, data_form = PackageForm(problem=problem), DataForm(request.POST, request.FILES)
    else:
        form, data_form = _package_form(request, problem), DataForm()
    if data_form.is_valid():
        with refusals(data_form):
            sent = data_sets.receive_whole(problem, data_form.cleaned_data["data_set"], person_of(request))
            messages.success(request, f"This file is the data set {sent.name}.")
            return redirect("setup-problem", event.slug, name)
    if form.is_valid():
        with refusals(form):
            return _upload(request, event, form.cleaned_data["package"])
    rows = Validation.objects.filter(version__problem=problem).select_related(
        "version__problem", "site", "run"
    )
    validations = sorted(rows, key=lambda each: not (each.is_running or each.is_in_use))[:SHOWN_VALIDATIONS]
    data = data_sets.statuses(problem)
    to_upload = [one.data for one in data if one.state in ("missing", "partial", "failed")]
    is_trusting = problem.site is not None and problem.site.trusts_entries
    context = {
        "problem": problem,
        "dates": Deadlines(event).dates(problem),
        "versions": problem.versions.all(),
        "validations": [
            (each, validating.note(each), list(each.case_seconds.items()) if each.has_passed else [])
            for each in validations
        ],
        "is_live": any(each.is_running for each in validations) or any(one.is_changing for one in data),
        "cases": problems.cases(problem) if problem.package.manifest.case else [],
        "data_sets": data,
        "exposes_hidden_data": is_trusting and not all(one.data.public for one in data),
        "data_form": data_form,
        "upload_commands": [
            f"gridchallenge data upload --event {event.slug} {name} {one.name} FILE" for one in to_upload
        ],
        "why_cannot_open": problems.why_cannot_open(problem),
        "entries": problem.submissions.count(),
        "rejudge": problem.rejudges.filter(state=Rejudge.State.OPEN).first(),
        "form": form,
        "validation_form": ValidationForm(problem=problem),
        "has_sites": event.sites.contactable().exists(),
    }
    return render(request, "contest/organising/problem_setup.html", context)


@organiser_required
def download(request: HttpRequest, event: Event, name: str, number: int) -> FileResponse:
    version = get_object_or_404(get_object_or_404(event.problems, name=name).versions, number=number)
    return storage.download(version.package_file, f"{name}-{number}.zip")


@organiser_required
@require_POST
def validate(request: HttpRequest, event: Event, name: str) -> HttpResponse:
    form = ValidationForm(request.POST, problem=get_object_or_404(event.problems, name=name))
    with refusals(request):
        validation = problems.validate(**cleaned(form), actor=person_of(request))
        if validation.has_passed:
            messages.success(request, f"{validation} has already passed.")
    return redirect("setup-problem", event.slug, name)


@organiser_required
@require_POST
def switch(request: HttpRequest, event: Event, name: str, number: int) -> HttpResponse:
    validation = get_object_or_404(
        Validation, version__problem__event=event, version__problem__name=name, pk=number
    )
    with refusals(request):
        if rejudge := problems.switch(validation, person_of(request)):
            return redirect(rejudge)
        messages.success(request, f"{validation} is now in use.")
    return redirect("setup-problem", event.slug, name)


@organiser_required
@require_POST
def open_(request: HttpRequest, event: Event, name: str) -> HttpResponse:
    with refusals(request, success="The problem is open."):
        problems.open_(get_object_or_404(event.problems, name=name), person_of(request))
    return redirect("setup-problem", event.slug, name)


@organiser_required
@require_POST
def close(request: HttpRequest, event: Event, name: str) -> HttpResponse:
    problem = get_object_or_404(event.problems, name=name)
    with refusals(request):
        problems.close(problem, person_of(request), hide="hide" in request.POST)
        seen = "It keeps its statement and board." if problem.keeps_board else "Only organisers see it."
        messages.success(request, f"The problem is closed. {seen}")
    return redirect("setup-problem", event.slug, name)


@organiser_required
@require_POST
def remove(request: HttpRequest, event: Event, name: str) -> HttpResponse:
    with refusals(request, success="The problem is removed."):
        problems.remove(get_object_or_404(event.problems, name=name), person_of(request))
    return redirect("setup-problems", event.slug)


def _package_form(request: HttpRequest, problem: Problem | None = None) -> PackageForm:
    sent = (request.POST, request.FILES) if request.method == "POST" else ()
    return PackageForm(*sent, problem=problem)


def _upload(request: HttpRequest, event: Event, package: packages.Package) -> HttpResponse:
    version = problems.upload(event, package, person_of(request))
    messages.success(request, f"This package is version {version.number} of {package.name}.")
    return redirect("setup-problem", event.slug, package.name)
