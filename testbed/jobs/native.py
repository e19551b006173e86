"""Handing a job or a block to a site's scheduler, and taking it back. Both are safe to repeat."""

from typing import Any

from testbed.frontend import answers, client
from testbed.frontend.program import Answer
from testbed.health import checks
from testbed.jobs import scripts
from testbed.jobs.adapter import JobDescription, NativeJob, SubmitError
from testbed.jobs.schedulers import ADAPTERS
from testbed.models import Job, Site
from testbed.models.blocks import Block


class DoesNotFit(SubmitError):
    """This job's files can't be unpacked on a disk that works, so other jobs needn't wait for it."""


def submit(
    site: Site, job: JobDescription, put_program: client.Step, files: dict[str, Any], *, seconds: float
) -> str:
    """Return the scheduler's id, which is empty if the job has already run and been forgotten."""
    adapter = ADAPTERS[site.scheduler]
    step = {
        "do": "start",
        "script": scripts.render(site, job),
        "submit": adapter.submit_command(job),
        "find": adapter.find_command(job),
        **files,
    }
    _, answer = client.call(site, [put_program, step], seconds=seconds)
    raise_if_failed(answer)
    return "" if answer.get("forgotten") else adapter.parse_submit(answers.output(answer))


def raise_if_failed(answer: Answer) -> None:
    """For the answer of a step that makes a job's folder."""
    said, disk = answers.text(answer, "error"), answers.part(answer, "disk")
    if disk and checks.disk(disk).state != "down":
        raise DoesNotFit(f"The job's files can't be unpacked in the work folder: {said}", permanent=True)
    if "error" in answer:
        raise SubmitError(said, permanent=False)


def withdraw(row: Job | Block) -> bool:
    """Whether the scheduler took it back. If not, the next round tries again."""
    (answer,) = client.call(row.site, [withdrawal(row)], seconds=60)
    return answer.get("status") == 0


def withdrawal(row: Job | Block) -> client.Step:
    argv = ADAPTERS[row.site.scheduler].cancel_command(NativeJob(row.name, row.native_id))
    return {"do": "command", "argv": argv, "seconds": 30}
