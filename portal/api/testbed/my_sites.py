"""One's own accounts on the sites, and the files for logging in to them."""

from datetime import datetime

from django.http import HttpRequest, HttpResponse
from ninja import Router
from ninja.errors import HttpError

from accounts.people.permissions import person_of
from portal.api.common import Output, find_event
from portal.api.shared_replies import FailedStep
from portal.api.testbed.interactive import Terms, terms_of
from testbed.sites import downloads, readiness, survey

router = Router(tags=["sites"])


class SiteStatus(Output):
    name: str
    account: str | None
    state: str
    health: str
    maintenance_until: datetime | None
    message: str
    ssh: str | None
    key: str
    subject: str | None
    selftest: str
    failed_step: FailedStep | None
    unverified: list[str]
    interactive: Terms


class Status(Output):
    event: str
    sites: list[SiteStatus]


class SshFiles(Output):
    config: str
    known_hosts: str


class File(Output):
    name: str
    title: str
    usage: str
    text: str


class Files(Output):
    files: list[File]


@router.get("me/status", response=Status)
def status(request: HttpRequest, event: str | None = None) -> Status:
    found = find_event(event)
    rows = [
        SiteStatus(
            name=login.site.name,
            account=login.account or None,
            state=login.state,
            health=login.site.health.state,
            maintenance_until=login.site.health.maintenance_until,
            message=login.message or login.site.health.why_closed or login.site.health.reason,
            ssh=login.ssh_command if login.account else None,
            key=login.key,
            subject=login.subject,
            selftest=login.selftest,
            failed_step=FailedStep(**login.failed_step) if login.failed_step else None,
            unverified=login.unverified,
            interactive=terms_of(login.site),
        )
        for login in readiness.logins(person_of(request), found)
    ]
    return Status(event=found.slug, sites=rows)


@router.get("me/ssh-config", response=SshFiles)
def ssh_config(
    request: HttpRequest, event: str | None = None, known_hosts_path: str = downloads.KNOWN_HOSTS_PATH
) -> SshFiles:
    rows = readiness.logins(person_of(request), find_event(event))
    return SshFiles(
        config=downloads.ssh_config(rows, known_hosts_path), known_hosts=downloads.known_hosts(rows)
    )


@router.get("me/downloads", response=Files)
def all_downloads(request: HttpRequest, event: str | None = None) -> dict[str, object]:
    return {"files": downloads.for_person(person_of(request), find_event(event))}


@router.get("me/downloads/{name}")
def download(request: HttpRequest, name: str, event: str | None = None) -> HttpResponse:
    """The file itself, as plain text."""
    for file in downloads.for_person(person_of(request), find_event(event)):
        if file.name == name:
            return HttpResponse(file.text, "text/plain; charset=utf-8")
    raise HttpError(404, "You have no such download. me/downloads lists yours.")


@router.post("me/sites/{name}/selftest", response=Status)
def selftest(request: HttpRequest, name: str, event: str | None = None) -> Status:
    """Run the self-test again. Poll me/status for its result."""
    account = person_of(request).site_accounts.filter(site__name=name).first()
    if account is None:
        raise HttpError(404, "You have no account on that site.")
    survey.request_selftest(account)
    answer: Status = status(request, event)
    return answer
