"""Joins the lab's campus as a real one is joined: by the portal's discovery, and the agent's LDAP hooks."""

from collections.abc import Callable

from accounts.errors import Refused
from accounts.models import Event
from portal.demo import lab_sites
from testbed.health.discovery import decisions
from testbed.lab import Lab, LabError, LabSite
from testbed.lab.campus import config
from testbed.models import Site
from testbed.sites import editing

ACCOUNT = "contest"


def join(lab: Lab, lab_site: LabSite, event: Event, pause: Callable[[], object]) -> None:
    """Return when the site is in the event, with its agent. Safe to repeat."""
    site = lab_sites.with_login(lab, lab_site)
    if site.pk is None:  # This is all that an organiser types, but for the login.
        site.scheduler, site.project = "", ACCOUNT
    lab_sites.save(site, lab_site)
    lab_sites.disable_all_but([lab_site])
    try:
        while not decisions.confirm_when_tried(site, None):
            pause()
    except Refused as refusal:
        raise LabError(f"The portal can't use the campus: {refusal}") from refusal
    site.refresh_from_db()
    site.agent_user = "root"
    lab_sites.install_agent(lab, lab_site, site, *_agent_options(lab_site, site))
    editing.save(site, None)
    site.events.add(event)


def _agent_options(lab_site: LabSite, site: Site) -> list[str]:
    """What the campus's administrator knows, and adds to the install command."""
    *login_nodes, server = lab_site.own_ports
    options = {
        "--login-nodes": ",".join(login_nodes),
        "--ldap-uri": f"ldaps://{server}",
        "--ldap-base": config.SUFFIX,
        "--ldap-bind-dn": config.WRITER,
        "--ldap-password-file": config.WRITER_SECRET,
        "--ldap-groups": config.LOGIN_GROUP,
        "--home-server": f"{server}:/home",
        "--slurm-account": ACCOUNT,
    }
    return [word for option in options.items() for word in option]
