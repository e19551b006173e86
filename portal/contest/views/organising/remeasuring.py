"""The organiser's pages for runoffs and rejudges."""

from django.core.paginator import Paginator
from django.db.models.fields.json import KT
from django.http import Http404, HttpRequest, HttpResponse
from django.shortcuts import get_object_or_404, redirect, render

from accounts.core.forms import stale
from accounts.errors import Refused
from accounts.models import Event
from accounts.people.permissions import organiser_required, person_of
from accounts.views.common import refusals
from portal.contest.boards import boards, nominations
from portal.contest.judging import estimates, rejudging, runoffs
from portal.contest.models import Rejudge, Runoff, Stage
from portal.contest.organising.forms import RejudgeForm, RunoffForm
from portal.contest.rules.visibility import Audience


@organiser_required
def start_runoff(request: HttpRequest, event: Event, name: str, stage: str) -> HttpResponse:
    if stage not in (Stage.PROMOTION, Stage.FINAL):
        raise Http404
    problem = get_object_or_404(event.problems, name=name)
    plan = runoffs.plan(problem, stage)
    form = RunoffForm(request.POST or None, problem, stage, plan)
    if form.is_valid():
        with refusals(form):
            return redirect(form.start(person_of(request)))
    context = {
        "problem": problem,
        "stage": stage,
        "plan": plan,
        "elapsed": estimates.in_words(plan.elapsed_seconds),
        "page": Paginator(plan.entries, 100).get_page(request.GET.get("page")),
        "form": form,
        "earlier": runoffs.counting(problem, stage),
        "has_phases": event.phases.exists(),
    }
    return render(request, "contest/organising/runoff_start.html", context)


@organiser_required
def runoff(request: HttpRequest, event: Event, number: int) -> HttpResponse:
    found, actor = get_object_or_404(Runoff, problem__event=event, pk=number), person_of(request)
    finalists = dict(found.problem.finalists.order_by("team").values_list("team", "team__name"))
    if request.method == "POST":
        if "promote" in request.POST:
            with refusals(request, success="The finalists are saved."):
                if stale.is_stale(request, list(finalists)):
                    raise Refused(stale.warning("the finalists", ", ".join(finalists.values())))
                chosen = {
                    int(key) for key in request.POST.getlist("team") if key.isdecimal() and len(key) < 18
                }
                nominations.promote(found.problem, chosen, actor)
        elif "cancel" in request.POST:
            with refusals(request):
                runoffs.cancel(found, actor)
        elif "retry" in request.POST:
            runoffs.retry(found, actor)
        return redirect(found)
    board = boards.of_runoff(found, Audience.of(actor, event))
    top = request.GET.get("top", "" if finalists else str(found.promoted or ""))
    ticked = [row for row in [*board.rows, *board.unranked] if row.is_finalist]
    if top.isdecimal() and len(top) < 9:
        ticked = [row for row in board.rows if row.rank and row.rank <= int(top)]
    context = {
        "runoff": found,
        "board": board,
        "progress": runoffs.progress(found) if found.state == Runoff.State.RUNNING else None,
        "choosing": (found.stage, found.state) == (Stage.PROMOTION, Runoff.State.DONE),
        "ticked": {row.submission.team_id for row in ticked},
        "top": top,
        "finalists": list(finalists),
    }
    return render(request, "contest/organising/runoff.html", context)


@organiser_required
def start_rejudge(request: HttpRequest, event: Event, name: str) -> HttpResponse:
    problem = get_object_or_404(event.problems, name=name)
    form = RejudgeForm(request.POST if request.method == "POST" else None, problem)
    if form.is_valid():
        with refusals(form):
            return redirect(rejudging.begin(problem, person_of(request), site=form.cleaned_data["site"]))
    return render(request, "contest/organising/rejudge_start.html", {"problem": problem, "form": form})


@organiser_required
def rejudge(request: HttpRequest, event: Event, number: int) -> HttpResponse:
    found, actor = get_object_or_404(Rejudge, problem__event=event, pk=number), person_of(request)
    total = found.entries.count()
    if request.method == "POST":
        with refusals(request):
            if "apply" in request.POST:
                seen = request.POST["apply"]
                rejudging.apply(
                    found,
                    actor,
                    previewed=total if seen == str(total) else -1,
                    without_held="without_held" in request.POST,
                )
            elif "discard" in request.POST:
                rejudging.discard(found, actor)
            elif "retry" in request.POST:
                rejudging.retry(found, actor)
        return redirect(found)
    verdicts = rejudging.changed_verdicts(found).select_related(
        "submission__team", "submission__problem__event"
    )
    changes = rejudging.changes(found)
    context = {
        "rejudge": found,
        "total": total,
        "judged": found.entries.exclude(verdict="").count(),
        "unfinished": found.entries.filter(verdict="", held=False).exists(),
        "held_count": found.entries.filter(held=True).count(),
        "held": found.entries.filter(held=True).defer("report")[:5],
        "page": Paginator(changes, 100).get_page(request.GET.get("page")),
        "has_scores": any(change.old_score or change.new_score for change in changes),
        "verdicts": verdicts.annotate(detail=KT("report__detail")).defer("report", "submission__report")[
            :100
        ],
        "verdict_count": verdicts.count(),
        "voids_runoffs": found.voids_runoffs
        and found.problem.runoffs.filter(state=Runoff.State.DONE).exists(),
    }
    return render(request, "contest/organising/rejudge.html", context)
