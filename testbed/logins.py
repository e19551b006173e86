"""One person's accounts on an event's sites, and how to log in to them."""

import dataclasses
import shlex

from accounts.models import Event, Person
from testbed.models import Site, SiteAccount
from testbed.provisioning import desired

NO_ACCESS = "none"
NOT_MANAGED = "not_managed"
LABELS = {**dict(SiteAccount.State.choices), NO_ACCESS: "No account", NOT_MANAGED: "Judging only"}


@dataclasses.dataclass(frozen=True)
class Login:
    site: Site
    account: str  # Empty until the site has told us its prefix.
    state: str  # A key of LABELS. "ready" means that the person's current credentials are in place.
    message: str = ""

    @property
    def label(self) -> str:
        return str(LABELS[self.state])

    @property
    def ssh_command(self) -> str:
        jump = ["-J", self._jump()] if self.site.jump_host else []
        port = ["-p", str(self.site.port)] if self.site.port != 22 else []
        return shlex.join(["ssh", *jump, *port, f"{self.account}@{self.site.host}"])

    def _jump(self) -> str:
        host = self.site.jump_host
        return f"{self.account}@{f'[{host}]' if ':' in host else host}:{self.site.jump_port}"


def logins(person: Person, event: Event) -> list[Login]:
    accounts = {account.site_id: account for account in person.site_accounts.all()}
    sites = event.sites.contactable().select_related("health", "provisioning")
    return [_login(person, site, accounts.get(site.pk)) for site in sites]


def ssh_config(rows: list[Login], known_hosts_path: str) -> str:
    quoted = known_hosts_path.replace("\\", "\\\\").replace('"', '\\"').replace("%", "%%")
    blocks = []
    for login in _usable(rows):
        site = login.site
        common = f'  User {login.account}\n  UserKnownHostsFile "{quoted}"\n'
        block = f"Host {site.name}\n  HostName {site.host}\n  Port {site.port}\n{common}"
        if site.jump_host:
            block += f"  ProxyJump {site.name}.jump\n\n"
            block += f"Host {site.name}.jump\n  HostName {site.jump_host}\n  Port {site.jump_port}\n{common}"
        blocks.append(block)
    return "\n".join(blocks)


def known_hosts(rows: list[Login]) -> str:
    lines = []
    for site in (login.site for login in _usable(rows)):
        hosts = [(site.host, site.port, site.host_key), (site.jump_host, site.jump_port, site.jump_host_key)]
        lines += [
            f"{host if port == 22 else f'[{host}]:{port}'} {key}\n"
            for host, port, key in hosts
            if host and key
        ]
    return "".join(dict.fromkeys(lines))


def _usable(rows: list[Login]) -> list[Login]:
    return [login for login in rows if login.account]


def _login(person: Person, site: Site, account: SiteAccount | None) -> Login:
    if site.is_judge_only:
        return Login(site, "", NOT_MANAGED)
    wish = desired.wishes(site, desired.entitled(site).filter(pk=person.pk)).get(person.pk)
    if account and account.answered_digest == desired.digest(wish or desired.CLOSED):
        return Login(site, account.name, account.state, account.message)
    if not (account or wish):
        return Login(site, "", NO_ACCESS)
    waiting = "The site can't be updated just now. It will catch up." if site.provisioning.error else ""
    return Login(site, account.name if account else "", SiteAccount.State.PENDING, waiting)
