"""Giving an event a problem."""

from django.db import transaction

from accounts import audit
from accounts.models import Event, Person
from portal.contest import storage
from portal.contest.models import Problem
from portal.contest.packages import Package


def add(event: Event, package: Package, actor: Person | None) -> Problem:
    package_file = storage.store(package.to_zip())
    with transaction.atomic():
        problem = event.problems.create(
            name=package.name, title=package.title, package_file=package_file, is_open=True
        )
        audit.record(actor, "problem.added", f"{package.name} {package.digest}", event=event)
    return problem
