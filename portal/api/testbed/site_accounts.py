"""One site's accounts and its plan, for its administrators and the organisers."""

from datetime import datetime
from typing import Any

from django.http import HttpRequest, HttpResponseBase
from django.shortcuts import get_object_or_404
from ninja import File, Router, UploadedFile

from accounts.core import exports
from accounts.people import listings
from accounts.people.permissions import person_of
from portal.api.bodies import Body
from portal.api.common import NO_CONTENT, Output, Page, at, paged, sends
from portal.api.shared_replies import SiteLogin
from testbed.models import Site, SiteAccount, SiteSuspension
from testbed.provisioning import naming, reconcile, replies, suspensions
from testbed.sites import manual, readiness, survey
from testbed.sites.permissions import managed_site

router = Router(tags=["site accounts"])


class AccountRecord(Output):
    id: int
    name: str
    person: str = at("person.name")
    uid: int | None
    login: SiteLogin
    cpu_seconds: float
    batch_cpu_seconds: float | None
    disk_bytes: int | None


class AccountList(Page):
    accounts: list[AccountRecord]
    usage_at: datetime | None


class SuspensionRecord(Output):
    id: int
    person: str = at("person.name")
    reason: str
    by_organiser: bool


class SuspensionList(Page):
    suspensions: list[SuspensionRecord]


class NewSuspension(Body):
    reason: str


class PlannedChange(Output):
    account: str
    action: str
    detail: str
    drift: bool


class SitePlan(Page):
    """`needs_overruling` stops all changes until someone acts in the browser."""

    changes: list[PlannedChange]
    digest: str
    approved: bool
    needs_overruling: bool
    waiting_since: datetime | None
    reconciled_at: datetime | None
    error: str
    unlisted: list[str]
    verbs: list[str]


class PlanApproval(Body):
    digest: str


class AgentRequest(Body):
    verb: str


class AgentReply(Output):
    verb: str


@router.get("sites/{name}/accounts", response=AccountList)
def list_site_accounts(request: HttpRequest, name: str, q: str = "", page: int = 1) -> dict[str, Any]:
    site = managed_site(request, name)
    rows = listings.search(site.accounts.select_related("person"), q, "name", "person__name")
    reply = paged("accounts", rows, page)
    found = readiness.on_site(site, [account.person_id for account in reply["accounts"]])
    for account in reply["accounts"]:
        account.login = found[account.person_id]
    return reply | {"usage_at": site.provisioning.usage_at}


@router.post("sites/{name}/usage", response=NO_CONTENT)
def measure_usage(request: HttpRequest, name: str) -> None:
    """Poll `accounts` until its `usage_at` moves."""
    survey.request_usage(managed_site(request, name))


@router.post("sites/{name}/accounts/{int:number}/selftest", response=NO_CONTENT)
def retest_account(request: HttpRequest, name: str, number: int) -> None:
    survey.request_selftest(_account(request, name, number))


@router.post("sites/{name}/accounts/{int:number}/rename", response=NO_CONTENT)
def try_another_account_name(request: HttpRequest, name: str, number: int) -> None:
    """For an account whose name is taken on the site."""
    naming.rename(_account(request, name, number), person_of(request))


@router.post("sites/{name}/accounts/{int:number}/suspend", response=SuspensionRecord)
def suspend_account(request: HttpRequest, name: str, number: int, body: NewSuspension) -> SiteSuspension:
    account = _account(request, name, number)
    suspensions.suspend(account.site, account.person, person_of(request), replies.clean(body.reason))
    return account.site.suspensions.get(person=account.person)


@router.get("sites/{name}/suspensions", response=SuspensionList)
def list_suspensions(request: HttpRequest, name: str, page: int = 1) -> dict[str, Any]:
    rows = managed_site(request, name).suspensions.select_related("person").order_by("pk")
    return paged("suspensions", rows, page)


@router.delete("sites/{name}/suspensions/{int:number}", response=NO_CONTENT)
def lift_suspension(request: HttpRequest, name: str, number: int) -> None:
    site = managed_site(request, name)
    suspensions.lift(site, get_object_or_404(site.suspensions, pk=number).person, person_of(request))


@router.get("sites/{name}/plan", response=SitePlan)
def get_plan(request: HttpRequest, name: str, page: int = 1) -> dict[str, Any]:
    return _plan(managed_site(request, name), page)


@router.post("sites/{name}/plan/approve", response=SitePlan)
def approve_plan(request: HttpRequest, name: str, body: PlanApproval) -> dict[str, Any]:
    """`digest` is that of the plan that you have read."""
    reconcile.approve(managed_site(request, name), replies.clean(body.digest), person_of(request))
    return _plan(managed_site(request, name))


@router.post("sites/{name}/plan/request", openapi_extra=sends("application/octet-stream"))
def make_agent_request(request: HttpRequest, name: str, body: AgentRequest) -> HttpResponseBase:
    """For a manual site: the input for `gridchallenge-agent`."""
    site = managed_site(request, name)
    return exports.download(f"{site}-request.json", manual.make_request(site, body.verb, person_of(request)))


@router.post("sites/{name}/plan/reply", response=AgentReply)
def upload_agent_reply(request: HttpRequest, name: str, file: File[UploadedFile]) -> dict[str, str]:
    site = managed_site(request, name)
    return {"verb": manual.take_reply(site, file.read(replies.MAX_BYTES + 1), person_of(request))}


def _account(request: HttpRequest, name: str, number: int) -> SiteAccount:
    return get_object_or_404(managed_site(request, name).accounts, pk=number)


def _plan(site: Site, page: int = 1) -> dict[str, Any]:
    status = site.provisioning
    return paged("changes", status.plan, page) | {
        "digest": status.plan_digest,
        "approved": bool(status.plan) and status.approved_digest == status.plan_digest,
        "needs_overruling": status.newer_generation is not None,
        "waiting_since": status.waiting_since,
        "reconciled_at": status.reconciled_at,
        "error": status.error,
        "unlisted": status.unlisted,
        "verbs": manual.verbs(status) if site.is_manual else [],
    }
