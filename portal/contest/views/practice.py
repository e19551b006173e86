"""Practice runs: starting one, the list, and one run as it goes."""

import contextlib
import functools
from typing import Any

from django.contrib import messages
from django.contrib.auth.decorators import login_required
from django.forms import model_to_dict
from django.http import FileResponse, HttpRequest, HttpResponse
from django.shortcuts import get_object_or_404, redirect, render
from django.views.decorators.http import require_POST

from accounts.core.arrival import received_at
from accounts.core.exports import download
from accounts.core.forms import text_uploads
from accounts.errors import Refused
from accounts.formats import decoding
from accounts.models import Event
from accounts.people.permissions import organiser_required, person_of
from accounts.views.common import back, page_of, refusals
from portal.contest.formats import deal_words
from portal.contest.free import entries, evidence
from portal.contest.models import FreeEntry, storage
from portal.contest.models.practice import PracticeRules, PracticeRun
from portal.contest.practice import jobs, profiles
from portal.contest.practice import output as practice_output
from portal.contest.practice import runs as practice
from portal.contest.practice.forms import RulesForm, RunForm, input_choice
from portal.contest.rules import entrants
from portal.contest.views import task_graphs


@login_required
def run_list(request: HttpRequest, event: Event) -> HttpResponse:
    person = person_of(request)
    rows = practice.visible_to(person).filter(team__event=event).defer(*practice.LONG_FIELDS)
    page = page_of(request, rows)
    context = {"page": page, "is_live": any(not run.is_finished for run in page)}
    return render(request, "contest/practice/runs.html", context | _quota_context(request, event))


@login_required
def start(request: HttpRequest, event: Event) -> HttpResponse:
    person, sites = person_of(request), practice.usable_sites(event)
    form = RunForm(
        request.POST or None,
        request.FILES or None,
        initial=_copied_values(request, event),
        problems=practice.problems_for(person, event),
        sites=sites,
    )
    if form.is_valid():
        text_uploads.remember(request, form.cleaned_data["encoding"])
        with refusals(form):
            try:
                upload, wanted = form.cleaned_data["file"], form.request(PracticeRules.of(event))
            except decoding.Undecodable:
                return _ask_for_encoding(request, form)
            run = practice.start(person, event, upload.name, upload, wanted, form.problem())
            if wanted.notes:
                messages.warning(request, f"About the job description: {' '.join(wanted.notes)}")
            return redirect(run)
    return render(request, "contest/practice/start.html", {"form": form} | _quota_context(request, event))


@login_required
def detail(request: HttpRequest, event: Event, number: int) -> HttpResponse:
    run, person = _visible(request, event, number), person_of(request)
    is_member = run.team.registrations.filter(person=person).exists()
    context = {
        "run": run,
        "progress": jobs.progress(run),
        # The part that updates itself holds no output.
        "piece": None if request.headers.get("HX-Request") else practice_output.text(run),
        "profile": profiles.of(run),
        "is_member": is_member,
        "may_attach": is_member
        and run.state == run.State.DONE
        and not run.untimed
        and not entries.why_cannot_submit(person, event),
        "has_free_entry": FreeEntry.objects.filter(team=run.team_id).exists(),
    }
    return render(request, "contest/practice/run.html", context)


@login_required
def more_output(request: HttpRequest, event: Event, number: int) -> HttpResponse:
    run = _visible(request, event, number)
    context = {"run": run, "piece": practice_output.text(run, _number(request, "offset"))}
    return render(request, "contest/practice/output.html", context)


@login_required
def task_feed(request: HttpRequest, event: Event, number: int) -> HttpResponse:
    run = _visible(request, event, number)
    return task_graphs.respond(request, functools.partial(practice_output.tasks, run), run.is_finished)


@login_required
def output(request: HttpRequest, event: Event, number: int) -> HttpResponse:
    run = evidence.readable_run(person_of(request), number, event)
    return download(f"run-{number}-output.txt", practice_output.output(run))


@login_required
def source(request: HttpRequest, event: Event, number: int) -> FileResponse:
    run = evidence.readable_run(person_of(request), number, event)
    return storage.download(run.sha256, run.file_name)


@login_required
@require_POST
def cancel(request: HttpRequest, event: Event, number: int) -> HttpResponse:
    run = _visible(request, event, number)
    practice.cancel(person_of(request), run)
    return redirect(run)


@login_required
@require_POST
def attach(request: HttpRequest, event: Event, number: int) -> HttpResponse:
    run = _visible(request, event, number)
    with refusals(request):
        evidence.attach(
            person_of(request), run, attached="remove" not in request.POST, received_at=received_at(request)
        )
    return back(request, run.get_absolute_url())


@organiser_required
def rules(request: HttpRequest, event: Event) -> HttpResponse:
    form = RulesForm(request.POST or None, initial=model_to_dict(PracticeRules.of(event)))
    if form.is_valid():
        practice.set_rules(event, person_of(request), **form.cleaned_data)
        messages.success(request, "The limits are saved. They apply to runs that start from now on.")
        return redirect("practice", event.slug)
    return render(request, "contest/practice/rules.html", {"form": form})


def _ask_for_encoding(request: HttpRequest, form: RunForm) -> HttpResponse:
    job = form.cleaned_data["job"]
    typed = [name for name in form.fields if name not in ("file", "job", "encoding")]
    kept = [carried for (carried,) in text_uploads.carry_all(form).values()]
    job.seek(0)
    context = {
        "question": text_uploads.question(request, job.read()),
        "files": kept,
        "typed": [(name, value) for name in typed for value in request.POST.getlist(name)],
    }
    return render(request, "contest/practice/encoding.html", context)


def _quota_context(request: HttpRequest, event: Event) -> dict[str, Any]:
    try:
        allowance = practice.allowance(entrants.team_of(person_of(request), event))
    except Refused as refusal:
        return {"obstacle": str(refusal), "rules": PracticeRules.of(event)}
    return {"obstacle": allowance.why_cannot_start, "allowance": allowance, "rules": allowance.rules}


def _copied_values(request: HttpRequest, event: Event) -> dict[str, Any]:
    runs = practice.visible_to(person_of(request)).filter(team__event=event)
    run = runs.filter(pk=_number(request, "like")).first()
    if run is None:
        return {}
    shape = {"sites": run.site_names, "type": run.job_type, "count": run.count, "nodes": run.node_count}
    if run.site_nodes:
        shape = {"site_nodes": ", ".join(f"{site}:{nodes}" for site, nodes in run.nodes_by_site.items())}
    return {
        **shape,
        **deal_words.write(run.deal),
        "input": input_choice(run.problem, run.input_kind, run.case_name) if run.problem else "/",
        "check": run.is_checked,
        "instrument": run.instrument,
        "minimum": run.minimum,
        "untimed": run.untimed,
        "arguments": run.typed_arguments,
        "environment": run.typed_environment,
        "seconds": f"{run.time_limit:g}",
        "memory_mb": run.memory_mb,
    }


def _number(request: HttpRequest, name: str) -> int:
    with contextlib.suppress(ValueError):
        return int(request.GET.get(name, "")[:15])
    return 0


def _visible(request: HttpRequest, event: Event, number: int) -> PracticeRun:
    return get_object_or_404(practice.visible_to(person_of(request)), team__event=event, pk=number)
