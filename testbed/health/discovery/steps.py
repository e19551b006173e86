"""Moves a discovery along: look at the front end, examine the toolchain, and try it all in a test job.

A job can only use a site's stored settings. So what is found is stored at once, and the site is
provisional, taking test jobs alone, until a person confirms. A site in use is only ever made an offer.
"""

import copy
import re
from datetime import timedelta

from django.db import transaction
from django.utils import timezone

from accounts.core import audit, work
from testbed import ssh
from testbed.connection import client
from testbed.formats.findings import Choice, Findings, Obstacle
from testbed.formats.job_specs import ProbeSpec
from testbed.health import inventory
from testbed.health.checks import Check
from testbed.health.discovery import looking, modules, placing
from testbed.jobs import runs, site_scheduler
from testbed.models import Discovery, Health, Job, Provisioning, Site
from testbed.onsite.runner import faults
from testbed.schedulers.shapes import TYPES
from testbed.sites import editing, preflight

SETTINGS = (
    *("scheduler", "queue", "project", "qos", "work_dir", "python"),
    *("preamble", "extra_paths", "variables", "mpi_launcher"),
)
MOST_TRIES = 5
RETRY = timedelta(minutes=5)
# In the log of a job whose node lacks the Python, or has an older one under that name.
PYTHON_FAILED = re.compile(r"python|SyntaxError|runner\.pyz")
SRUN = Site.MpiLauncher.SRUN_PMIX.value  # The one launcher that is used only if the site names it.
State = Discovery.State


def follow(health: Health, *, is_let_in: bool) -> None:
    """Called after each check. Discovery waits for that, since a site may ban repeated refused logins."""
    site, now = health.site, timezone.now()
    if not is_let_in:
        return
    row = Discovery.objects.filter(site=site).first()
    if site_scheduler.is_unknown(site) and (not row or row.state == State.DONE):
        row, _ = Discovery.objects.update_or_create(site=site, defaults={"state": State.LOOKING, "tries": 0})
    elif not row or row.state == State.DONE:
        if not _lacks_paths(site, row):
            return
        row, _ = Discovery.objects.update_or_create(
            site=site, defaults={"state": State.EXAMINING, "tries": 0}
        )
    is_resting = row.findings.obstacles and row.changed_at and now - row.changed_at < RETRY
    if row.due_at is None and not (is_resting and row.state == State.LOOKING):
        work.schedule_now(Discovery.objects.filter(pk=row.pk))


def check(site: Site) -> Check:
    """The health check of a site whose scheduler is still to be found."""
    row = Discovery.objects.filter(site=site).first()
    obstacles = row.findings.obstacles if row else []
    return Check(
        "Scheduler",
        "down",
        obstacles[0].seen if obstacles else "The portal is finding the site's batch system and settings.",
        "See the site's Discovery page. Or choose the scheduler under Edit, where None runs jobs on the "
        "front end.",
        "The portal has yet to find this site's batch system.",
    )


def advance(lease: work.Lease[Discovery]) -> None:
    row, found = lease.row, lease.row.findings
    if row.state == State.DONE or not Site.objects.contactable().filter(pk=row.site_id).exists():
        return
    job = row.run.leader if row.state == State.TRYING and row.run else None
    if job and not job.is_finished:
        return
    draft = copy.copy(row.site)
    try:
        state = _conclude(row, draft, found, job) if job else _prepare(row, draft, found)
    except (looking.Blocked, client.FrontEndError) as error:
        if isinstance(error, looking.Blocked):
            obstacle = error.obstacle
        else:
            obstacle = Obstacle(title=looking.FRONT_END, seen=f"{error} {error.advice}")
        found = row.findings.model_copy(update={"obstacles": [obstacle], "choice": None})
        draft, state = row.site, State.LOOKING if site_scheduler.is_unknown(row.site) else State.DONE
    except ssh.SshError:
        return  # The site's checks report it, and the next one that gets in wakes this again.
    if not _store(row, draft, found, state) or state == State.EXAMINING:
        lease.again_in(0)


def lacking(site: Site, found: Findings) -> dict[str, list[str]]:
    """The lines that the toolchain needs, and that these two of the site's settings don't have."""
    needed = {
        "extra_paths": found.needs.paths_beyond(site.extra_path_list),
        "variables": found.needs.variables_beyond(site.variable_list),
    }
    return {name: [line for line in lines if line not in found.declined] for name, lines in needed.items()}


def _prepare(row: Discovery, site: Site, found: Findings) -> str:
    is_new = site_scheduler.is_unknown(site)
    if is_new or row.state == State.LOOKING:
        looking.look(site, found, is_new=is_new)
    else:
        found.obstacles = [one for one in found.obstacles if one.title not in looking.BLOCKING]
    if found.choice:
        looking.take(site, found, found.choice)
    is_chosen, found.choice = is_new or bool(found.choice), None
    found.needs = looking.examine(site)
    if is_chosen or site.is_provisional:
        _provide(site, found)
    changed = {name for name in SETTINGS if getattr(site, name) != getattr(row.site, name)}
    lacks_account = is_new and bool(found.placements) and not placing.best(found.placements)
    # A site that works with the defaults has nothing to confirm.
    site.is_provisional |= lacks_account or bool(changed - {"scheduler"})
    return State.DONE if lacks_account or any(lacking(site, found).values()) else State.TRYING


def _conclude(row: Discovery, site: Site, found: Findings, job: Job) -> str:
    """Learn from the job, and try again if another setting may do better."""
    # What counts is the node, which may have other software than the front end.
    if job.result and (on_node := job.request.read_result(job.result).needs):
        found.needs = on_node.model_copy(update={"variables": found.needs.variables})
    if row.tries >= MOST_TRIES or not site.is_provisional:
        return State.DONE
    _provide(site, found)
    if job.state == Job.State.CANCELLED or site.extra_paths != row.site.extra_paths:
        return State.TRYING
    found.choice = _alternative(site, found, job)
    return State.EXAMINING if found.choice else State.DONE


def _alternative(site: Site, found: Findings, job: Job) -> Choice | None:
    def other(current: str, options: list[str]) -> str:
        found.failed.append(current)
        return next((one for one in options if one not in found.failed), "")

    if job.state == Job.State.LOST and PYTHON_FAILED.search(job.message):
        found.failed += looking.SYSTEM_PYTHONS if site.python == "python3" else ()
        python = other(site.python, [one.path for one in found.pythons])
        return Choice(python=python) if python else None
    if job.state == Job.State.LOST and site.work_dir in found.work_dirs and not site.is_fork:
        folder = other(site.work_dir, found.work_dirs)  # A job that can't see its folder leaves no trace.
        return Choice(work_dir=folder) if folder else None
    if job.fault.code == faults.NO_SANDBOX and found.sandbox_modules:
        site.preamble = modules.load(found.sandbox_modules.pop(0)) + site.preamble
        return Choice()
    if job.report and found.needs.mpi_launcher == SRUN and not site.mpi_launcher:
        if job.report.probe.types.get("mpi"):
            found.failed.append(SRUN)
            return Choice()  # The MPI's own mpiexec may work.
        site.mpi_launcher, found.written["mpi_launcher"] = SRUN, [SRUN]
    return None


def _provide(site: Site, found: Findings) -> None:
    for setting in lacking(site, found):
        looking.write(site, found, setting, [])
        looking.write(site, found, setting, lacking(site, found)[setting])


@transaction.atomic
def _store(row: Discovery, draft: Site, found: Findings, state: str) -> bool:
    """Store nothing if somebody has changed the site, or asked for something else, meanwhile."""
    before = {name: getattr(row.site, name) for name in (*SETTINGS, "host", "port", "is_provisional")}
    site = Site.objects.select_for_update().filter(pk=draft.pk, **before)
    own = Discovery.objects.filter(pk=row.pk, requests=row.requests)
    if not (site.first() and own.update(state=state, found=found.model_dump(), changed_at=timezone.now())):
        return False
    changed = {name: getattr(draft, name) for name in before if getattr(draft, name) != before[name]}
    if changed:
        site.update(**changed)
        audit.record(None, "site.settings_found", f"{draft} {', '.join(changed)}")
        editing.schedule_checks(draft)
    if state == State.TRYING:
        _start_job(row, draft, found)
    return True


def _start_job(row: Discovery, site: Site, found: Findings) -> None:
    """It stands for the preflight's job too. An earlier test job has the earlier settings."""
    for earlier in site.jobs.filter(is_test=True, state__in=Job.UNFINISHED):
        runs.cancel(earlier.run)
    spec = ProbeSpec(types=list(TYPES), software={inventory.KEY: inventory.command()}, finds_needs=True)
    # Another launcher would be another platform to a board that has times from the site.
    is_free = site.is_provisional and not site.mpi_launcher and not site.jobs.filter(is_test=False).exists()
    spec.chooses_launcher = is_free and SRUN not in (*found.failed, *found.declined)
    run = runs.start([site], runs.Request(spec, preflight.PROBE_SECONDS, is_test=True))
    assert run
    Discovery.objects.filter(pk=row.pk).update(run=run, tries=row.tries + 1)
    Provisioning.objects.filter(site=site).update(probe=run.leader)


def _lacks_paths(site: Site, row: Discovery | None) -> bool:
    """Whether a test job has met a hidden toolchain since the last discovery, as after a site's upgrade."""
    if site.health.takes_runs and not site.health.problems:
        return False
    job = site.jobs.filter(is_test=True, state=Job.State.DONE).last()
    if not job or job.fault.code != faults.EXTRA_PATHS:
        return False
    if row and any(lacking(site, row.findings).values()):
        return False
    return not (row and row.changed_at and job.queued_at < row.changed_at + timedelta(hours=1))
