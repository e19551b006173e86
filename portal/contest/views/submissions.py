from django.contrib.auth.decorators import login_required
from django.core.paginator import Paginator
from django.http import FileResponse, HttpRequest, HttpResponse
from django.shortcuts import get_object_or_404, redirect, render
from django.views.decorators.http import require_POST

from accounts.models import Event
from accounts.people.permissions import organiser_required, person_of
from accounts.views.common import refusals
from portal.contest.boards import late_notices, nominations
from portal.contest.judging import first_verdict, rejudging, submissions, task_graph
from portal.contest.models import Rejudge, Runoff, Submission, storage
from portal.contest.rules import contest_parts, entrants
from portal.contest.rules.visibility import Audience
from portal.contest.views import task_graphs


@login_required
def submission_list(request: HttpRequest, event: Event) -> HttpResponse:
    rows = submissions.visible_to(person_of(request), event).defer("report")
    if search := request.GET.get("team", "").replace("\0", "").strip():
        rows = rows.filter(team__name__icontains=search)
    context = {
        "page": Paginator(rows, 50).get_page(request.GET.get("page")),
        "several_problems": event.problems.count() > 1,
        "search": search,
    }
    return render(request, "contest/entries/submissions.html", context)


@login_required
def detail(request: HttpRequest, event: Event, number: int) -> HttpResponse:
    submission, audience = _visible(request, event, number), Audience.of(person_of(request), event)
    measured = submission.runoff_entries.filter(runoff__state=Runoff.State.DONE).select_related(
        "runoff__problem"
    )
    rejudged = submission.rejudged.filter(rejudge__state=Rejudge.State.APPLIED).select_related("rejudge")
    rules, late_notice = audience.rules, late_notices.of_entry(audience, submission)
    stands = nominations.standing_entry(submission.problem, submission.team) == submission
    may_nominate = (
        audience.team_id == submission.team_id
        and not late_notice
        and not nominations.why_closed(submission.problem)
        and not entrants.is_disqualified(submission.team)
    )
    context = {
        "submission": submission,
        "progress": "" if submission.verdict else first_verdict.progress(submission),
        "measured": [entry for entry in measured.order_by("-runoff") if audience.sees(entry.runoff)],
        "rejudged": [entry for entry in rejudged.defer("report") if entry.replaced_report],
        "stands": stands,
        "has_others": submission.problem.submissions.filter(team=submission.team).exclude(pk=number).exists(),
        "late_notice": late_notice,
        "may_nominate": may_nominate,
        "offers_nomination": (stands or (may_nominate and submission.seconds is not None))
        and (submission.is_nominated or contest_parts.expects_final(submission.problem)),
        "is_hidden": rules.is_frozen and rules.freezes_at and submission.received_at >= rules.freezes_at,
    }
    return render(request, "contest/entries/submission.html", context)


@login_required
def graph(request: HttpRequest, event: Event, number: int) -> HttpResponse:
    return task_graphs.send(task_graph.piece(_visible(request, event, number)))


@login_required
def source(request: HttpRequest, event: Event, number: int) -> FileResponse:
    submission = _visible(request, event, number)
    return storage.download(submission.sha256, submission.file_name)


@login_required
@require_POST
def nominate(request: HttpRequest, event: Event, number: int) -> HttpResponse:
    submission = _visible(request, event, number)
    with refusals(request):
        nominations.nominate(person_of(request), submission, chosen="withdraw" not in request.POST)
    return redirect(submission)


@organiser_required
@require_POST
def retry(request: HttpRequest, event: Event, number: int) -> HttpResponse:
    submission = _visible(request, event, number)
    with refusals(request):
        first_verdict.retry(event, person_of(request), submission)
    return redirect(submission)


@organiser_required
@require_POST
def rejudge(request: HttpRequest, event: Event, number: int) -> HttpResponse:
    submission = _visible(request, event, number)
    with refusals(request):
        return redirect(rejudging.begin(submission.problem, person_of(request), only=submission))
    return redirect(submission)


def _visible(request: HttpRequest, event: Event, number: int) -> Submission:
    return get_object_or_404(submissions.visible_to(person_of(request), event), pk=number)
