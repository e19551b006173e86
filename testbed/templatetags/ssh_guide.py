"""A person's commands for each site. The key page gets them by a tag, since accounts can't import sites."""

import shlex

from django import template

from accounts.formats.credentials import host_keys
from accounts.models import Event, Person
from testbed.sites import downloads, readiness

register = template.Library()


@register.filter
def host_fingerprints(trusted: str) -> list[str]:
    return [host_keys.fingerprint(key) for key in host_keys.keys(trusted)]


@register.filter
def authority_lines(login: readiness.Login) -> str:
    """For known_hosts. ssh asks about a certified host's own key until it knows the authority."""
    lines = downloads.known_hosts([login]).splitlines()
    return "\n".join(line for line in lines if line.startswith(host_keys.AUTHORITY))


@register.filter
def scp_commands(login: readiness.Login) -> list[str]:
    """Examples that copy a file to the site, and another back."""
    host = login.site.host
    remote = f"{login.account}@{f'[{host}]' if ':' in host else host}"
    options = ["-P" if word == "-p" else word for word in shlex.split(login.ssh_command)[1:-1]]
    return [
        shlex.join(["scp", *options, "entry.c", f"{remote}:"]),
        shlex.join(["scp", *options, f"{remote}:result.txt", "."]),
    ]


@register.simple_tag
def guide_logins(person: Person, event: Event | None) -> list[readiness.Login]:
    """Only for those who are approved: a site's note and address are not for everyone who signs up."""
    if event is None or not event.registrations.filter(person=person, state="approved").exists():
        return []
    rows = readiness.logins(person, event)
    return [row for row in rows if row.account or not row.site.is_judge_only]
