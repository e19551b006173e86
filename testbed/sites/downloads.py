"""Files for a participant's own tools, written from the sites' records. See docs/reference/sites.md."""

import dataclasses
import re
import shlex

from django.template.loader import render_to_string

from accounts.errors import Refused
from accounts.formats.credentials import host_keys
from accounts.models import Event, Person
from testbed.models import Site
from testbed.sites import readiness
from testbed.sites.readiness import Login

KNOWN_HOSTS_PATH = "~/.ssh/gridchallenge/known_hosts"


@dataclasses.dataclass(frozen=True)
class Download:
    name: str
    title: str
    usage: str
    text: str


def for_person(person: Person, event: Event) -> list[Download]:
    return from_logins(readiness.logins(person, event), uses_certificates=event.uses_certificates)


def from_logins(rows: list[Login], *, uses_certificates: bool) -> list[Download]:
    rows = [login for login in _usable(rows) if login.state != "suspended"]
    sites = [login.site for login in rows]
    globus = [login for login in rows if uses_certificates and login.site.gatekeeper]
    if not rows:
        return []
    files = [
        Download("ssh_config", "SSH configuration", f"ssh -F ssh_config {sites[0]}", ssh_config(rows)),
        Download("known_hosts", "Host keys", f"Save it as {KNOWN_HOSTS_PATH}", known_hosts(rows)),
        Download("test-sites.sh", "Test script", "sh test-sites.sh", test_script(rows, globus)),
        Download("gxp-targets", "GXP host list", "gxpc explore -t gxp-targets", gxp_targets(sites)),
    ]
    if globus:
        text = ninf_client([login.site for login in globus])
        files.append(
            Download("ninf-client.conf", "Ninf-G2 client configuration", "For grpc_initialize()", text)
        )
    for site in sites:
        if site.node_names:
            name = f"machinefile-{site}"
            files.append(
                Download(name, f"MPICH machinefile for {site}", f"mpiexec -f {name}", machinefile(site))
            )
    return files


def ssh_config(rows: list[Login], known_hosts_path: str | None = KNOWN_HOSTS_PATH) -> str:
    pinned = ""
    if known_hosts_path is not None:
        if re.search(r"[\x00-\x1f]|\$\{", known_hosts_path):
            raise Refused("ssh can't be given a path that holds a control character or ${.")
        quoted = known_hosts_path.replace("\\", "\\\\").replace('"', '\\"').replace("%", "%%")
        pinned = f'  UserKnownHostsFile "{quoted}"\n'
    blocks = []
    for login in _usable(rows):
        site, common = login.site, f"  User {login.account}\n{pinned}"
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
        for host, port, trusted in hosts:
            name = host.lower() if port == 22 else f"[{host.lower()}]:{port}"
            if host:
                lines += [f"{name} {key}\n" for key in host_keys.keys(trusted)]
                lines += [f"{host_keys.AUTHORITY}{name} {key}\n" for key in host_keys.authorities(trusted)]
    return "".join(dict.fromkeys(lines))


def test_script(rows: list[Login], globus: list[Login]) -> str:
    context = {
        "config": ssh_config(rows, None),
        "known_hosts": known_hosts(rows),
        "logins": [shlex.join([login.site.name, login.account]) for login in rows],
        "gatekeepers": [shlex.join([g.site.name, g.account, g.site.gatekeeper]) for g in globus],
    }
    return render_to_string("testbed/test-sites.sh", context)


def machinefile(site: Site) -> str:
    slots = f":{site.cpus_per_node}" if site.cpus_per_node else ""
    return "".join(f"{node}{slots}\n" for node in site.node_names)


def gxp_targets(sites: list[Site]) -> str:
    hosts = (host for site in sites for host in (site.host, *site.node_names))
    return "".join(f"{host}\n" for host in dict.fromkeys(hosts))


def ninf_client(sites: list[Site]) -> str:
    sections = {}
    for site in sites:
        host, port = site.gatekeeper_address
        # Ninf-G refuses a second section for a host.
        sections[host.lower()] = f"# {site.name}\n<SERVER>\n  hostname {host}\n  port {port}\n</SERVER>\n"
    note = "# Add a LOCAL_LDIF or FUNCTION_INFO section for each of your own remote functions.\n"
    return "\n".join([note, *sections.values()])


def _usable(rows: list[Login]) -> list[Login]:
    return [login for login in rows if login.account]
