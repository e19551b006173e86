"""Does for lab sites what an organiser and a site's administrator do for real ones."""

import json
from concurrent.futures import ThreadPoolExecutor

from django.db import connection, transaction

from accounts.models import Event
from testbed import ssh
from testbed.connection import client, zipapps
from testbed.lab import Lab, LabError, LabSite
from testbed.models import Site
from testbed.models.sites import LAB_QUERIES_PER_MINUTE, MOST_QUERIES_PER_MINUTE
from testbed.provisioning import agent_client
from testbed.sites import editing

AGENT_PATH = f"/root/{agent_client.FILE_NAME}"


def enrol_all(lab: Lab, running: list[LabSite], event: Event) -> None:
    def enrol_in_thread(lab_site: LabSite) -> None:
        try:
            enrol(lab, lab_site, event)
        finally:
            connection.close()

    with ThreadPoolExecutor() as pool:
        list(pool.map(enrol_in_thread, running))
    disable_all_but(running)


def disable_all_but(running: list[LabSite]) -> None:
    Site.objects.filter(is_lab=True).exclude(name__in=[site.name for site in running]).update(enabled=False)


def enrol(lab: Lab, lab_site: LabSite, event: Event | None, *, judge_only: bool = False) -> Site:
    """Record the site, pin its host key, authorise the judge and install the agent. Safe to repeat."""
    site = with_login(lab, lab_site)
    if is_new := site.pk is None:
        site.agent_user = "root" if lab_site.isolated and not judge_only else ""
    if site.queries_per_minute == MOST_QUERIES_PER_MINUTE:
        site.queries_per_minute = LAB_QUERIES_PER_MINUTE
    for field in ("work_dir", "python", "scheduler", "cpus_per_node"):
        setattr(site, field, getattr(lab_site, field))
    site.gatekeeper = lab_site.gatekeeper or ""
    site.nodes = "\n".join(lab_site.nodes)
    if is_new and lab_site.wan and site.is_fork:  # A lab's fork site otherwise listens on loopback.
        site.preamble = f"export GRIDCHALLENGE_ADDRESS={lab_site.wan_address}"
    if lab_site.wan == "private":
        site.private_nodes = True
    if not lab_site.isolated:
        site.agent_user = ""
        site.trusts_entries = not _sandbox_works(site)
    if not site.is_judge_only:
        install_agent(lab, lab_site, site)
    with transaction.atomic():
        save(site, lab_site)
        if event and is_new:
            site.events.add(event)
    return Site.objects.get(pk=site.pk)


def with_login(lab: Lab, lab_site: LabSite) -> Site:
    """The site's record, new or not, with a judge's login that works. It is not saved."""
    site = Site.objects.filter(name=lab_site.name).first() or Site(
        name=lab_site.name,
        is_lab=True,
        tolerates_load=True,
        institution="Lab site on the portal's machine" + ("" if lab_site.isolated else ", not isolated"),
    )
    if not site.is_lab:
        raise LabError(f"The portal already has a site called {site.name} that isn't the lab's.")
    for field in ("host", "port", "host_key", "judge_user", "machine_lock"):
        setattr(site, field, getattr(lab_site, field))
    site.enabled = True
    lab.authorize_judge(site.name, site.portal_key("judge"))
    return site


@transaction.atomic
def save(site: Site, lab_site: LabSite) -> None:
    editing.save(site, None)
    Site.objects.filter(pk=site.pk).update(host_key=lab_site.host_key)  # A new port clears it.


def install_agent(lab: Lab, lab_site: LabSite, site: Site, *further_options: str) -> None:
    lab.put(site.name, AGENT_PATH, zipapps.build("agent"))
    options = [
        "--uid-range",
        "{}-{}".format(*lab_site.uid_range),
        "--grid-mapfile",
        "/etc/grid-security/grid-mapfile",
        *further_options,
    ]
    if lab_site.scheduler == "slurm":
        options += ["--max-reserved-nodes", str(len(lab_site.nodes))]
    done = lab.run(site.name, ["python3", AGENT_PATH, *agent_client.install_arguments(site), *options])
    if done.returncode:
        raise LabError(f"The agent didn't install on {site.name}: {done.stderr.decode(errors='replace')}")


def enabled_names() -> list[str]:
    return list(Site.objects.filter(is_lab=True, enabled=True).values_list("name", flat=True))


def have_answered() -> bool:
    """Whether every lab site has been checked, and has made its first accounts."""
    lab_sites = Site.objects.filter(is_lab=True, enabled=True)
    unchecked = lab_sites.filter(health__checked_at=None)
    return not (
        unchecked.exists()
        or lab_sites.exclude(agent_user="").filter(provisioning__reconciled_at=None).exists()
    )


def _sandbox_works(site: Site) -> bool:
    check = {"do": "command", "argv": ["{python}", "-I", client.runner_name(), "sandbox-check"]}
    try:
        _, answer = client.call(site, [client.put_runner(), check], seconds=60, fresh=True)
        return bool(json.loads(answer["stdout"])["ok"])
    except (ssh.SshError, KeyError, ValueError) as error:
        raise LabError(f"{site.name} can't be used: {error}") from error
