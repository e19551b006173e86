"""A discovery as its page and the API show it: the settings, what the job found, and what to ask for."""

import dataclasses
from collections.abc import Iterator

from testbed.connection import untrusted
from testbed.formats.findings import Findings
from testbed.health import inventory, resources
from testbed.health.discovery import decisions, placing, steps
from testbed.health.discovery.forms import ChoiceForm
from testbed.jobs import site_scheduler, support
from testbed.models import Discovery, Job, Site
from testbed.models.health import SANDBOX, TEST_JOB
from testbed.onsite.runner.sandbox import kinds
from testbed.sites import preflight
from testbed.sites.preflight import Result


@dataclasses.dataclass(frozen=True)
class Proposal:
    state: str  # none, waiting, looking, examining, trying, blocked, needs_choice, proposed or in_use.
    message: str
    digest: str  # Empty if there is nothing to confirm.
    settings: dict[str, str]
    additions: dict[str, list[str]]  # The extra paths and variables that confirming adds.
    results: list[Result]
    form: ChoiceForm

    @property
    def is_working(self) -> bool:
        return self.state in ("waiting", "looking", "examining", "trying")


def of(site: Site) -> Proposal:
    row = Discovery.objects.filter(site=site).first()
    found = row.findings if row else Findings()
    state, message = _state(site, row, found)
    can_confirm = state in ("trying", "proposed") and decisions.is_open(site, found)
    return Proposal(
        state,
        message,
        decisions.digest(site, found) if can_confirm else "",
        {name: getattr(site, name) for name in steps.SETTINGS},
        steps.lacking(site, found),
        list(_results(site, row, found, is_tried=state != "needs_choice")),
        ChoiceForm(site, found),
    )


def notice(site: Site) -> str:
    """For the site's other pages, if its Discovery page needs a look."""
    if site_scheduler.is_unknown(site):
        return "The portal finds this site's settings once it can log in." if site.host_key else ""
    if site.is_provisional:
        return "The portal has proposed this site's settings. Entries wait until they are confirmed."
    is_open = decisions.is_open(site, decisions.findings(site))
    return "The toolchain needs folders or variables that the sandbox doesn't pass on yet." if is_open else ""


def sandbox_in_use(site: Site) -> str:
    """As the latest test job that worked reported it."""
    job = site.jobs.filter(is_test=True, result__status="done").last()
    return _sandbox(job) if job else ""


def _state(site: Site, row: Discovery | None, found: Findings) -> tuple[str, str]:
    if site_scheduler.is_unknown(site) and not found.obstacles and not (row and row.due_at):
        return "waiting", "This starts as soon as the portal can log in. See the Connection page."
    if not row:
        return "none", "The portal hasn't looked for this site's settings. Looking changes none of them."
    if row.state == Discovery.State.LOOKING and found.obstacles and not row.due_at:
        return "blocked", "The portal can't go on. It tries again every few minutes."
    if row.state != Discovery.State.DONE:
        return row.state, f"{row.get_state_display()}."
    if site.is_provisional and not row.run and found.placements and placing.of(site) not in found.placements:
        return "needs_choice", "The judge may use several accounts. Choose the one to charge."
    if decisions.is_open(site, found):
        waiting = " Entries wait until then." if site.is_provisional else ""
        return "proposed", f"Read the settings and confirm them, or change a choice.{waiting}"
    return "in_use", "These settings are in use."


def _results(site: Site, row: Discovery | None, found: Findings, *, is_tried: bool) -> Iterator[Result]:
    yield from (Result(one.title, "failed", one.seen, one.request) for one in found.obstacles)
    if found.needs.withheld:
        seen = (
            f"The toolchain uses {', '.join(found.needs.withheld[:5])}, which would show entries private "
            "files too. Take it out of the judge's environment, or move the software."
        )
        yield Result("Hidden folders", "failed", seen)
    job = row.run.leader if row and row.run else None
    if not (job and job.report) and is_tried:  # A check that is down keeps the job from starting.
        told = ["Login"] if found.obstacles or (row and row.due_at) else []
        told += ["Scheduler"] if told or site_scheduler.is_unknown(site) else []
        for check in site.health.problems:
            if check["state"] == "down" and check["name"] not in (SANDBOX, TEST_JOB, *told):
                yield Result(check["name"], "failed", f"{check['seen']} {check['advice']}")
    if job and job.report:
        yield from _on_the_node(site, job, found)
    elif job:
        yield dataclasses.replace(preflight.job_result(site, job), title=TEST_JOB)
    if site.adapter and site.health.nodes and is_tried:
        yield from _nodes(site, found)


def _on_the_node(site: Site, job: Job, found: Findings) -> Iterator[Result]:
    assert job.report
    yield Result(TEST_JOB, "ok", f"It built and ran a program on {untrusted.one_line(job.report.node, 100)}.")
    yield Result(SANDBOX, "ok", f"In use: {_sandbox(job)}.")
    listed = untrusted.output(untrusted.part(job.report.probe.software, inventory.KEY)).stdout
    tools = inventory.read(listed, job.queued_at).tools
    if names := [
        f"{name}: {tools[name]}" for name in ("C", "C++", "Fortran", "CUDA", "Python") if name in tools
    ]:
        yield Result("Compilers", "ok", f"{'. '.join(names)}.")
    across = support.of(site).across_nodes["mpi"].detail
    if failure := untrusted.one_line(job.report.probe.types.get("mpi") or across, 700):
        ask = f"Please tell us how {site.judge_user} can build and run MPI programs. A job said: {failure}"
        yield Result("MPI", "failed", f"Problems that use MPI can't run here. {failure}", ask)
    else:
        launcher = dict(Site.MpiLauncher.choices).get(
            site.mpi_launcher or found.needs.mpi_launcher, "mpiexec"
        )
        yield Result("MPI", "ok", f"{tools.get('MPI', 'It')} works, started by {launcher}.")


def _nodes(site: Site, found: Findings) -> Iterator[Result]:
    able = support.of(site)
    others = dict.fromkeys(one.queue for one in found.placements if one.has_gpus and one.queue)
    elsewhere = f" These queues have some: {', '.join(others)}." if others else ""
    yield Result("Nodes", "ok", f"A job may have {able.size}.{'' if able.gpus else f' No GPU.{elsewhere}'}")
    if not site.is_fork and resources.contribution(site).addresses == "private":
        yield Result(
            "Runs across sites",
            "note",
            "The nodes have private addresses. Runs across several sites find their own way, through the "
            "front end if need be, unless a firewall stops them.",
            "We would like to run programs across several clusters. Please let the other clusters open TCP "
            f"connections to {site.host} on a small range of unprivileged ports, and tell us the range.",
        )


def _sandbox(job: Job) -> str:
    code = job.report.sandbox_kind if job.report else ""
    return kinds.LABELS.get(code, untrusted.one_line(code))
