"""Gives the key page, whose app knows nothing of sites, a person's real commands for each one."""

import dataclasses
import shlex

from django import template

from accounts.models import Event, Person
from testbed import logins, ssh
from testbed.models import Site

register = template.Library()


@dataclasses.dataclass(frozen=True)
class SiteGuide:
    site: Site
    login: logins.Login

    @property
    def host_fingerprint(self) -> str:
        return ssh.fingerprint(self.site.host_key)

    @property
    def jump_fingerprint(self) -> str:
        site = self.site
        return ssh.fingerprint(site.jump_host_key) if site.jump_host and site.jump_host_key else ""

    @property
    def copy_there(self) -> str:
        return self._scp("entry.c", f"{self._remote}:")

    @property
    def copy_back(self) -> str:
        return self._scp(f"{self._remote}:result.txt", ".")

    @property
    def _remote(self) -> str:
        host = self.site.host
        return f"{self.login.account}@{f'[{host}]' if ':' in host else host}"

    def _scp(self, source: str, destination: str) -> str:
        options = ["-P" if word == "-p" else word for word in shlex.split(self.login.ssh_command)[1:-1]]
        return shlex.join(["scp", *options, source, destination])


@register.simple_tag
def site_guides(person: Person, event: Event | None) -> list[SiteGuide]:
    """Only for those who are approved: a site's note and address are not for everyone who signs up."""
    if event is None or not event.registrations.filter(person=person, state="approved").exists():
        return []
    rows = logins.logins(person, event)
    return [SiteGuide(row.site, row) for row in rows if row.account or not row.site.is_judge_only]
