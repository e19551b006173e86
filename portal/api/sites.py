from django.http import HttpRequest
from ninja import Router, Schema

from accounts.permissions import person_of
from portal.api.common import find_event
from testbed import logins

router = Router(tags=["sites"])


class SiteStatus(Schema):
    name: str
    account: str | None
    state: str
    health: str
    message: str
    ssh: str | None


class Status(Schema):
    event: str
    sites: list[SiteStatus]


class SshFiles(Schema):
    config: str
    known_hosts: str


@router.get("me/status", response=Status)
def status(request: HttpRequest, event: str | None = None) -> Status:
    found = find_event(event)
    rows = [
        SiteStatus(
            name=login.site.name,
            account=login.account or None,
            state=login.state,
            health=login.site.health.state,
            message=login.message or login.site.health.reason,
            ssh=login.ssh_command if login.account else None,
        )
        for login in logins.logins(person_of(request), found)
    ]
    return Status(event=found.slug, sites=rows)


@router.get("me/ssh-config", response=SshFiles)
def ssh_config(
    request: HttpRequest, event: str | None = None, known_hosts_path: str = "~/.ssh/gridchallenge/known_hosts"
) -> SshFiles:
    rows = logins.logins(person_of(request), find_event(event))
    return SshFiles(config=logins.ssh_config(rows, known_hosts_path), known_hosts=logins.known_hosts(rows))
