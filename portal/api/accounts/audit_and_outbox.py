"""The audit log, and mail that hasn't gone out."""

from datetime import date, datetime
from typing import Any

from django.http import HttpRequest, HttpResponseBase
from ninja import Query, Router, Schema

from accounts.core import mail
from accounts.core.exports import table_response
from accounts.models import OutgoingMail
from accounts.people.listings import AuditFilterForm
from portal.api.bodies import checked
from portal.api.common import CSV, NO_CONTENT, ORGANISERS, Output, Page, paged
from portal.api.common import at as read_from

router = Router(tags=["records"], auth=ORGANISERS)


class AuditRecord(Output):
    id: int
    at: datetime
    action: str
    detail: str
    event: str | None = read_from("event.slug", None)
    actor_id: int | None
    actor: str | None = read_from("actor.name", None)
    person_id: int | None
    person: str | None = read_from("person.name", None)


class AuditLog(Page):
    entries: list[AuditRecord]


class AuditFilter(Schema):
    who: str = ""
    action: str = ""
    of: str = ""
    text: str = ""
    since: date | None = None
    until: date | None = None
    person: int | None = None


class FailedMail(Output):
    """Never the body, which holds links that only its owner may see."""

    id: int
    recipients: list[str]
    subject: str
    queued_at: datetime
    attempts: int
    error: str


class Outbox(Page):
    messages: list[FailedMail]


@router.get("audit", response=AuditLog)
def read_audit_log(request: HttpRequest, filters: Query[AuditFilter], page: int = 1) -> dict[str, Any]:
    """Newest first. `who` is part of a name or address, `of` an event, `action` such as `site.added`."""
    return paged("entries", checked(AuditFilterForm(request.GET)).entries(), page)


@router.get("audit.csv", openapi_extra=CSV)
def export_audit_log(request: HttpRequest, filters: Query[AuditFilter]) -> HttpResponseBase:
    return table_response(request, checked(AuditFilterForm(request.GET)).table())


@router.get("outbox", response=Outbox)
def list_failed_mail(request: HttpRequest, page: int = 1) -> dict[str, Any]:
    return paged("messages", OutgoingMail.objects.exclude(error="").defer("body").order_by("-pk"), page)


@router.post("outbox/retry", response=NO_CONTENT)
def retry_failed_mail(request: HttpRequest) -> None:
    mail.retry_failed()
