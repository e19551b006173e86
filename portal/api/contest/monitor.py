from typing import Any

from django.http import HttpRequest
from ninja import Router, Schema

from accounts.people.permissions import person_of
from portal.api.contest.submissions import find_entry
from portal.contest.judging import task_graph

router = Router()


class TaskGraph(Schema):
    version: int
    events: list[dict[str, Any]]
    finished: bool


@router.get("submissions/{int:number}/graph", response=TaskGraph)
def submission_graph(request: HttpRequest, number: int) -> dict[str, Any]:
    """An entry's build, checks, rounds and score so far. Each event is a line of the task-graph format."""
    return vars(task_graph.piece(find_entry(person_of(request), number)))
