"""Handing a job or a block to a site's scheduler, and taking it back. Both are safe to repeat."""

from typing import Any

from testbed.connection import client, disk, queries, untrusted
from testbed.jobs import records, scripts, site_scheduler
from testbed.models import Job, Site
from testbed.models.blocks import Block
from testbed.onsite.frontend import Answer
from testbed.onsite.runner.sandbox import toolchain
from testbed.schedulers.adapter import JobDescription, NativeJob, SubmitError
from testbed.schedulers.registry import ADAPTERS

SLOWEST_UPLOAD_BYTES_PER_SECOND = 200_000


class DoesNotFit(SubmitError):
    """This job's files can't be unpacked on a disk that works, so other jobs needn't wait for it."""


def files_of(job: Job) -> dict[str, Any] | None:
    """What a step needs to make the job's folder. None if the files are gone, which ends the job."""
    try:
        bundle = job.run.bundle_path.read_bytes()
    except FileNotFoundError:
        records.finish(
            job, Job.State.LOST, message="The job's files are missing from the portal's data folder."
        )
        return None
    from_site = {
        "version": 1,
        "site": job.site.name,
        "sandbox": not job.site.trusts_entries,
        "tolerates_load": job.site.tolerates_load,
        "extra_paths": job.site.extra_path_list,
        "variables": job.site.variable_list,
        "mpi_launcher": job.site.mpi_launcher,
        "machine_lock": site_scheduler.machine_lock(job.site),
    }
    return {"key": job.key.hex, "job": job.spec | from_site, "runner": client.runner_name(), "data": bundle}


def upload_seconds(size: int) -> float:
    return 90 + size / SLOWEST_UPLOAD_BYTES_PER_SECOND


def submit(
    site: Site, job: JobDescription, put_program: client.Step, files: dict[str, Any], *, seconds: float
) -> str:
    """Return the scheduler's id, which is empty if the job has already run and been forgotten."""
    adapter, job_script = ADAPTERS[site.scheduler], scripts.render(site, job)
    step = {
        "do": "start",
        "script": job_script.script,
        "submit": job_script.command,
        "find": adapter.find_command(job),
        "paths": toolchain.SEARCH_PATHS,
        "variables": toolchain.CHOICES,
        **files,
    }
    _, answer = client.call(site, [put_program, step], seconds=seconds)
    raise_if_failed(answer)
    return "" if answer.get("forgotten") else adapter.parse_submit(untrusted.output(answer))


def raise_if_failed(answer: Answer) -> None:
    """Check the answer to a step that makes a job's folder."""
    said, facts = untrusted.text(answer, "error"), untrusted.part(answer, "disk")
    if facts and not disk.defect(facts):
        raise DoesNotFit(f"The job's files can't be unpacked in the work folder: {said}", permanent=True)
    if "error" in answer:
        raise SubmitError(said, permanent=False)


def withdraw(row: Job | Block, *, is_paid: bool = False) -> bool:
    """Cancel the job or block in the scheduler. If this returns False, the next round tries again."""
    (answer,) = client.call(row.site, [withdrawal(row, is_paid=is_paid)], seconds=60)
    return answer.get("status") == 0


def withdrawal(row: Job | Block, *, is_paid: bool = False) -> client.Step:
    """Its queries are charged to the site's budget, unless the caller has taken a turn for them."""
    adapter = ADAPTERS[row.site.scheduler]
    queries.charge(row.site, 0 if is_paid else adapter.query_costs.cancel)
    argv = adapter.cancel_command(NativeJob(row.name, row.native_id))
    return {"do": "command", "argv": argv, "seconds": 30}
