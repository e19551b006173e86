"""Deleting closed accounts with their homes. Only a person's explicit request does this."""

from collections.abc import Collection

from django.db import transaction
from django.utils import timezone

from accounts.core import audit, work
from accounts.errors import Refused
from accounts.models import Person
from testbed.models import Provisioning, Site, Teardown
from testbed.provisioning import agent_client, desired, replies


def candidates(status: Provisioning) -> list[str]:
    """The accounts of people without access. A closure of the site makes none deletable."""
    site = status.site
    closed = site.accounts.exclude(person__in=desired.entitled(site)).values_list("name", flat=True)
    forgotten = {*status.unlisted, *status.disowned} - set(site.accounts.values_list("name", flat=True))
    return sorted({*closed, *forgotten})


@transaction.atomic
def request(site: Site, names: Collection[str], actor: Person) -> Teardown:
    if not names:
        raise Refused("Choose at least one account.")
    if in_use := sorted(set(names) - set(candidates(site.provisioning))):
        raise Refused(f"{in_use[0][:40]} is not a closed account of {site}. Suspend its owner first.")
    audit.record(actor, "site.teardown_requested", f"{site}, accounts: {len(set(names))}")
    work.schedule_now(Provisioning.objects.filter(site=site))
    return site.teardowns.create(names=sorted(set(names)))


@transaction.atomic
def close_unlisted(site: Site, actor: Person) -> None:
    """Suspend the agent's accounts that belong to no person on this portal. Their homes stay."""
    status = Provisioning.objects.get(site=site)
    audit.record(actor, "site.unlisted_closed", f"{site}, accounts: {len(status.unlisted)}")
    status.store(disowned=sorted({*status.disowned, *status.unlisted}), unlisted=[])
    work.schedule_now(Provisioning.objects.filter(site=site))


def run_waiting(status: Provisioning) -> None:
    for teardown in status.site.teardowns.filter(finished_at=None).order_by("pk"):
        fields = begin(status, teardown)
        try:
            seconds = 1200 + len(teardown.names)
            report = agent_client.ask(status.site, "teardown", replies.Report, seconds=seconds, **fields)
        except replies.AgentError as error:
            if error.code in ("busy", "paused", "stale"):
                raise
            # Retrying for ever would delay every revocation that is queued behind this teardown.
            Teardown.objects.filter(pk=teardown.pk).update(finished_at=timezone.now(), error=str(error))
        else:
            record(status, teardown, report)


def begin(status: Provisioning, teardown: Teardown) -> dict[str, object]:
    """Return the request's fields. Someone who has regained access since keeps their home."""
    names = sorted(set(teardown.names) & set(candidates(status)))
    status.store(generation=status.generation + 1, desired_digest="")
    return {"generation": status.generation, "names": names}


@transaction.atomic
def record(status: Provisioning, teardown: Teardown, report: replies.Report) -> None:
    asked = set(teardown.names)
    remains = [item for item in report.remains if item["account"] in asked]
    left = {item["account"] for item in remains}
    gone = (set(report.gone) & asked) - left
    remains += [
        {"account": name, "what": "account", "detail": "Not deleted: it was no longer a closed account."}
        for name in sorted(asked - gone - left)
    ]
    if agent_client.is_outdated(report.agent_version):  # Counted as gone, or no erasure would finish.
        uids = dict(status.site.accounts.filter(name__in=gone).values_list("name", "uid"))
        remains += [
            {
                "account": name,
                "what": "unverified",
                "detail": _unsearched(report.agent_version, uids.get(name)),
            }
            for name in sorted(gone)
        ]
    Teardown.objects.filter(pk=teardown.pk).update(
        finished_at=timezone.now(), gone=sorted(gone), remains=remains, error=""
    )
    status.site.accounts.filter(name__in=gone).delete()
    status.refresh_from_db(fields=["unlisted", "disowned"])
    status.store(unlisted=sorted(set(status.unlisted) - gone), disowned=sorted(set(status.disowned) - gone))
    audit.record(None, "site.teardown_finished", f"{status.site}, gone: {len(gone)} of {len(asked)}")


def _unsearched(version: str, uid: int | None) -> str:
    whose = f"files of uid {uid}" if uid else "its files"
    return (
        f"Agent {version} looks neither on the nodes nor in a home that was moved. Look there for {whose}, "
        "and upgrade the agent before the next teardown."
    )
