from django.contrib.auth.decorators import login_required
from django.core.paginator import Paginator
from django.http import FileResponse, HttpRequest, HttpResponse
from django.shortcuts import get_object_or_404, redirect, render
from django.views.decorators.http import require_POST

from accounts.models import Event
from accounts.permissions import organiser_required, person_of
from portal.contest import judging, storage, submissions
from portal.contest.models import Submission


@login_required
def submission_list(request: HttpRequest, event: Event) -> HttpResponse:
    rows = submissions.visible_to(person_of(request), event).defer("report")
    return render(
        request, "contest/submissions.html", {"page": Paginator(rows, 50).get_page(request.GET.get("page"))}
    )


@login_required
def detail(request: HttpRequest, event: Event, number: int) -> HttpResponse:
    submission = _visible(request, event, number)
    progress = "" if submission.verdict else judging.progress(submission)
    return render(request, "contest/submission.html", {"submission": submission, "progress": progress})


@login_required
def source(request: HttpRequest, event: Event, number: int) -> FileResponse:
    submission = _visible(request, event, number)
    return storage.download(submission.sha256, submission.file_name)


@organiser_required
@require_POST
def retry(request: HttpRequest, event: Event, number: int) -> HttpResponse:
    submission = _visible(request, event, number)
    judging.retry(submission.judging, person_of(request))
    return redirect(submission)


def _visible(request: HttpRequest, event: Event, number: int) -> Submission:
    return get_object_or_404(submissions.visible_to(person_of(request), event), pk=number)
