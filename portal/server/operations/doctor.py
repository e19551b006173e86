"""Says what is wrong with an installation, and how to fix it."""

import dataclasses
import os
import shutil
import stat
from collections.abc import Callable, Iterator
from typing import Literal
from urllib.parse import urlsplit

from django.conf import settings
from django.core import checks
from django.core.mail import get_connection
from django.db import DatabaseError, connection
from django.db.migrations.executor import MigrationExecutor

from accounts.core import concurrency
from accounts.models import OutgoingMail
from accounts.people import roles
from portal.celery import app
from portal.contest.models import FreeFile, Judging, Problem, Submission, storage
from portal.server.operations import backup_keys, heartbeat, logs, rows, views
from testbed.models import Site
from testbed.models.health import State

WARNING_FREE_BYTES = 2 * 1024**3
WEB_CONNECTIONS = 32  # Four web processes, each handling eight requests.
Fault = tuple[Literal["warning", "error"], str, str]  # The severity, what was seen, and the fix.


@dataclasses.dataclass(frozen=True)
class Finding:
    check: str
    state: Literal["ok", "warning", "error"]
    seen: str = ""
    fix: str = ""


def examine() -> list[Finding]:
    found = _run({"data folder": _data_folder, "backups": _backups, "address": _address, "broker": _broker})
    found += (database := _run({"database": _database}))
    if all(finding.state != "error" for finding in database):
        found += _run({"background work": _background_work, "organiser": _organiser, "mail": _mail})
        found += _run({"uploads": _uploads, "sites": _sites})
    return found


def _run(named_checks: dict[str, Callable[[], Iterator[Fault]]]) -> list[Finding]:
    found = []
    for name, check in named_checks.items():
        faults = [
            Finding(name, state, logs.without_secrets(" ".join(seen.split())), fix)
            for state, seen, fix in check()
        ]
        found += faults or [Finding(name, "ok")]
    return found


def _data_folder() -> Iterator[Fault]:
    folder = settings.DATA_DIR
    if (free := shutil.disk_usage(folder).free) < WARNING_FREE_BYTES:
        seen = f"Only {free // 1024**2:,} MB are free."
        yield (
            "warning" if free > views.MIN_FREE_BYTES else "error",
            seen,
            "Free space, or enlarge the disk.",
        )
    paths = [folder, *folder.glob("*"), *folder.glob("keys/*")]
    owner = folder.stat().st_uid
    if foreign := [path for path in paths if path.lstat().st_uid != owner and path.name != "lab"]:
        yield "error", f"{foreign[0]} belongs to another user.", f"Run chown -R {owner} {folder}"
    elif not os.access(folder, os.W_OK):
        yield "error", f"{folder} can't be written.", "Check its mode, and that its disk isn't read-only."
    if exposed := [
        path for path in (folder, *folder.glob("keys/*")) if stat.S_IMODE(path.stat().st_mode) & 0o77
    ]:
        yield "warning", f"Other users have access to {exposed[0]}.", f"Run chmod -R go= {folder}"


def _backups() -> Iterator[Fault]:
    if key := backup_keys.left_here(settings.DATA_DIR):
        yield (
            "warning",
            "Their key is still on this machine, and would be lost with it.",
            backup_keys.advice(key),
        )


def _address() -> Iterator[Fault]:
    url = urlsplit(settings.PUBLIC_URL)
    if url.scheme not in ("http", "https") or not url.hostname or url.path:
        fix = "Set GRIDCHALLENGE_PUBLIC_URL to an address with no path, such as https://contest.example.org."
        yield "error", f"The public address is {settings.PUBLIC_URL}.", fix
    elif url.scheme == "http":
        fix = (
            "Put it behind nginx with TLS, and set GRIDCHALLENGE_PUBLIC_URL. See docs/organisers/operator.md."
        )
        yield "warning", f"{settings.PUBLIC_URL} is plain HTTP, which suits only a trial.", fix
    elif not settings.ALLAUTH_TRUSTED_PROXY_COUNT:
        fix = "Set GRIDCHALLENGE_PROXIES to the number of proxies in front of the portal, usually 1."
        yield "warning", "Every visitor seems to come from the proxy, so all share one rate limit.", fix
    else:
        for message in checks.run_checks(include_deployment_checks=True):
            yield (
                "warning",
                f"{message.id}: {message.msg}",
                message.hint or "See docs/organisers/operator.md.",
            )


def _broker() -> Iterator[Fault]:
    try:
        with app.connection_for_write() as broker:
            broker.ensure_connection(max_retries=0, timeout=3)
    except Exception as error:  # Each transport raises its own exception classes.
        fix = (
            "Start Redis, or correct REDIS_URL."
            if "REDIS_URL" in os.environ
            else "Start gridchallenge serve."
        )
        yield "error", f"It doesn't answer: {error}", fix


def _database() -> Iterator[Fault]:
    try:
        executor = MigrationExecutor(connection)
        if later := rows.unknown(executor.loader.applied_migrations):
            yield "error", f"A later release has changed it ({'.'.join(later[0])}).", "Upgrade again."
        elif pending := executor.migration_plan(executor.loader.graph.leaf_nodes()):
            fix = "Start gridchallenge serve, or run gridchallenge process migrate."
            yield "error", f"{len(pending)} migrations have not been applied.", fix
        yield from _sqlite() if connection.vendor == "sqlite" else _postgresql()
    except DatabaseError as error:
        is_named = "DATABASE_URL" in os.environ
        fix = "Start PostgreSQL, or correct DATABASE_URL." if is_named else "Restore a backup."
        yield "error", f"It can't be used: {error}", fix


def _sqlite() -> Iterator[Fault]:
    if (answer := _query_value("PRAGMA quick_check(1)")) != "ok":
        yield "error", f"It is damaged: {answer}", "Restore a backup."


def _postgresql() -> Iterator[Fault]:
    if (encoding := _query_value("SHOW server_encoding")) != "UTF8":
        fix = "Back up, and restore into a database made with createdb --encoding=UTF8 --template=template0."
        yield "error", f"Its encoding is {encoding}, which can't hold everyone's name.", fix
    # Each thread of two workers may use one connection for its task, and one to renew the task's lease.
    needed = WEB_CONNECTIONS + 2 * 2 * concurrency.THREADS
    if int(allowed := _query_value("SHOW max_connections")) < needed:
        seen = f"It allows {allowed} connections, and two workers can need {needed} when many sites hang."
        yield "warning", seen, "Set max_connections = 300, and restart PostgreSQL."


def _query_value(query: str) -> str:
    with connection.cursor() as cursor:
        cursor.execute(query)
        return str(cursor.fetchone()[0])


def _background_work() -> Iterator[Fault]:
    if not heartbeat.is_recent():
        age = heartbeat.age()
        since = "yet" if age is None else f"for {age:,.0f} s"
        fix = "Start gridchallenge serve, or beat and a worker with the same settings, and read their logs."
        yield "error", f"None has been done {since}, so entries and accounts wait.", fix


def _organiser() -> Iterator[Fault]:
    if not roles.organisers().exists():
        yield "warning", "There is none yet.", "Run gridchallenge setup-link, and open the link."


def _mail() -> Iterator[Fault]:
    if not settings.MAIL_IS_SENT:
        yield "warning", "It is saved in the data folder, so nobody gets alerts or resets.", "Set EMAIL_URL."
        return
    try:
        with get_connection(settings.MAIL_DELIVERY_BACKEND):
            pass
    except OSError as error:
        yield "error", f"The mail server can't be used: {error}", "Correct EMAIL_URL."
    if settings.DEFAULT_FROM_EMAIL.rstrip(">").endswith("@localhost"):
        yield "warning", "Most servers refuse mail from localhost.", "Set GRIDCHALLENGE_MAIL_FROM."
    if failed := OutgoingMail.objects.exclude(error="").last():
        yield "warning", f"Some is undelivered: {failed.error}", "Fix that, then retry from the outbox page."


def _uploads() -> Iterator[Fault]:
    named = {
        *Submission.objects.values_list("sha256", flat=True),
        *FreeFile.objects.values_list("sha256", flat=True),
        *Problem.objects.values_list("package_file", flat=True),
    }
    if missing := sorted(digest for digest in named if digest and not storage.path(digest).exists()):
        seen = f"{len(missing):,} of them are missing, such as {storage.path(missing[0])}."
        yield "error", seen, "Copy them from files/uploads in a backup. age -d -i KEY makes a zip file of it."
    if held := Judging.objects.filter(held=True, submission__verdict="").count():
        yield (
            "warning",
            f"{held:,} wait for the organiser after a site's faults.",
            "Try them again from Finals and results.",
        )


def _sites() -> Iterator[Fault]:
    for site in Site.objects.filter(enabled=True).select_related("health", "provisioning"):
        fix = f"See {settings.PUBLIC_URL}{site.get_absolute_url()}"
        if not site.host_key:
            yield "warning", f"The host key of {site} has not been confirmed.", fix
        elif site.health.state in (State.DOWN, State.WARNING):
            yield "warning", f"{site}: {site.health.detail}", fix
        elif site.provisioning.newer_generation is not None:
            yield "warning", f"The accounts on {site} wait for a person to confirm its plan.", fix
        elif site.provisioning.error:
            yield "warning", f"The accounts on {site} can't be updated: {site.provisioning.error}", fix
