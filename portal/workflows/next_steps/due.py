"""What a participant's home page lists as due next, with how far the team has got."""

from typing import NamedTuple

from django.db.models import Count

from portal.contest.models import Submission
from portal.contest.models.reports import Report, ReportRules
from portal.contest.rules import agenda
from portal.contest.rules.visibility import Audience

MOST_SHOWN = 5


class Due(NamedTuple):
    deadline: agenda.Deadline
    sent: int = 0
    accepted: int = 0
    report_url: str = ""  # Empty if no report is asked for.
    has_report: bool = False


def for_audience(audience: Audience) -> list[Due] | None:
    """None if the page has no such list."""
    coming = agenda.coming(audience)
    if coming is None:
        return None
    entries = Submission.objects.filter(team=audience.team_id).order_by().values_list("problem")
    counts = {key: rest for key, *rest in entries.annotate(Count("pk"), Count("seconds"))}
    asked = ReportRules.objects.filter(problem__event=audience.event).select_related("problem__event")
    urls = {rules.problem_id: rules.get_absolute_url() for rules in asked}
    reported = set(Report.objects.filter(team=audience.team_id).values_list("problem", flat=True))
    rows = []
    for deadline in coming[:MOST_SHOWN]:
        if (problem := deadline.problem) and problem.has_deadline:
            sent, accepted = counts.get(problem.pk, (0, 0))
            rows.append(Due(deadline, sent, accepted, urls.get(problem.pk, ""), problem.pk in reported))
        else:  # It has steps of its own.
            rows.append(Due(deadline))
    return rows
