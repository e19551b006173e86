"""Taking account names out of all that the portal stores. Sites quote them in anyone's reports and faults.

Columns are found by their kind, so those of models added later are covered. Searching takes no lock.
"""

import functools
import re
from collections.abc import Collection, Iterable, Iterator
from typing import Any

from django.apps import apps
from django.db import models
from django.db.models import Q

from accounts.core import bulk
from accounts.models import AuditEntry, Team
from accounts.people import scrubbing, teams
from portal.contest.models import storage
from portal.contest.models.practice import PracticeRun
from portal.workflows import erased_entries
from testbed.models import ManualRequest, Provisioning, Repair, Teardown
from testbed.models.jobs import OutputChunk

# These hold other people's and sites' own identities, which have to go on working. So do unique columns.
IDENTITIES = {
    *("email", "recipients", "dn", "dn_openssl1", "cluster_user", "policy"),
    *("judge_user", "agent_user", "jump_user", "host", "jump_host", "reservation", "named_reservation"),
}
ABOUT_ACCOUNTS = (ManualRequest, Provisioning, Repair, Teardown)


class Names:
    """`logins` are people's own names on a site. A word such as "mark" counts only if called a login."""

    def __init__(self, accounts: Collection[str] = (), logins: Collection[str] = ()) -> None:
        self.all = sorted({*accounts, *logins} - {""}, key=len, reverse=True)
        choices = [
            rf"(?:(?<=account )|(?<=user )|(?<=/home/)){re.escape(name)}"
            if name not in accounts and _may_be_a_word(name)
            else rf"(?<![a-z0-9_]){re.escape(name)}"
            for name in self.all
        ]
        self.pattern = rf"(?i)(?:{'|'.join(choices) or '(?!)'})(?![a-z0-9_])"

    def scrub(self, text: str) -> str:
        return re.sub(self.pattern, scrubbing.ERASED, text)

    def scrub_value(self, value: Any, *, has_codes: bool) -> Any:
        """A site's prefix and a chosen name could spell a key or a verdict, which has to stay."""
        again = functools.partial(self.scrub_value, has_codes=has_codes)
        if isinstance(value, dict):
            return {again(key): again(one) for key, one in value.items()}
        if isinstance(value, list):
            return [again(one) for one in value]
        is_text = isinstance(value, str) and not (has_codes and _may_be_a_word(value))
        return self.scrub(value) if is_text else value

    def mask(self, content: bytes) -> bytes:
        """Replace each name by as many asterisks, since readers follow output by offset."""
        return re.sub(self.pattern.encode(), lambda found: b"*" * len(found[0]), content)


def _may_be_a_word(text: str) -> bool:
    return text.replace("_", "").isalpha()


def forget(names: Names) -> None:
    """Leaves saved mail, and the teardowns, from which an interrupted call's names are found again."""
    if not names.all:
        return
    for team in Team.objects.filter(_mentioning(names, ["name"])):
        if names.scrub(team.name) != team.name:
            team.name = teams.free_name(team.event, f"Team {team.pk}", team)
            team.save(update_fields=["name"])
    everything = [model for model in apps.get_models() if model not in (AuditEntry, Teardown)]
    if sum(scrub_table(model, names) for model in everything):
        for model in everything:  # A worker may have copied a job's result to a row that we had passed.
            scrub_table(model, names)
    _mask_output(names)


def scrub_table(model: type[models.Model], names: Names) -> int:
    """Return how many rows have changed."""
    fields = {field.name: field for field in model._meta.concrete_fields if _holds_text(field)}
    rows, changed = model._base_manager.order_by(), []

    def save(keys: Iterator[Any]) -> None:
        for key in keys:
            for row in rows.select_for_update().filter(pk=key).values(*fields):
                new = {name: _scrubbed(fields[name], value, names) for name, value in row.items()}
                if new := {name: value for name, value in new.items() if value != row[name]}:
                    changed.append(rows.filter(pk=key).update(**new))

    if fields and names.all:
        bulk.in_batches(rows.filter(_mentioning(names, fields)).values_list("pk", flat=True), save)
    return len(changed)


def _holds_text(field: "models.Field[Any, Any]") -> bool:
    is_text = isinstance(field, models.CharField | models.TextField | models.JSONField)
    return is_text and not (field.unique or field.choices or field.name in IDENTITIES)


def _mentioning(names: Names, fields: Iterable[str]) -> Q:
    """A rough filter. Many names go as one pattern, since SQLite limits the depth of a condition."""
    if len(names.all) > 8:
        lookups = [(f"{field}__iregex", "|".join(map(re.escape, names.all))) for field in fields]
    else:
        lookups = [(f"{field}__icontains", name) for field in fields for name in names.all]
    return Q(*lookups, _connector=Q.OR)


def _scrubbed(field: "models.Field[Any, Any]", value: Any, names: Names) -> Any:
    new = names.scrub_value(value, has_codes=field.model not in ABOUT_ACCOUNTS)
    return new[: field.max_length] if isinstance(new, str) else new


def _mask_output(names: Names) -> None:
    """Mask what practice runs printed, both in the chunks of running jobs and in stored files."""
    for key in list(OutputChunk.objects.values_list("pk", flat=True)):
        piece = OutputChunk.objects.filter(pk=key)
        for content in map(bytes, piece.values_list("data", flat=True)):
            if (masked := names.mask(content)) != content:
                piece.update(data=masked)
    replaced = set()
    for field in ("output_sha256", "tasks_sha256"):
        for digest in set(PracticeRun.objects.exclude(**{field: ""}).values_list(field, flat=True)):
            content = path.read_bytes() if (path := storage.path(digest)).exists() else b""
            if (masked := names.mask(content)) != content:
                PracticeRun.objects.filter(**{field: digest}).update(**{field: storage.store(masked)})
                replaced.add(digest)
    erased_entries.delete_unused(replaced)
