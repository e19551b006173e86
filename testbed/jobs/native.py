"""Handing a job or a block to a site's scheduler, and taking it back. Both are safe to repeat."""

from typing import Any

from testbed.frontend import answers, client
from testbed.jobs import scripts
from testbed.jobs.adapter import JobDescription, NativeJob, SubmitError
from testbed.jobs.schedulers import ADAPTERS
from testbed.models import Job, Site
from testbed.models.blocks import Block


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
    if "error" in answer:
        raise SubmitError(answers.text(answer, "error"), permanent=False)
    return "" if answer.get("forgotten") else adapter.parse_submit(answers.output(answer))


def withdraw(row: Job | Block) -> bool:
    """Whether the scheduler took it back. If not, the next round tries again."""
    (answer,) = client.call(row.site, [withdrawal(row)], seconds=60)
    return answer.get("status") == 0


def withdrawal(row: Job | Block) -> client.Step:
    argv = ADAPTERS[row.site.scheduler].cancel_command(NativeJob(row.name, row.native_id))
    return {"do": "command", "argv": argv, "seconds": 30}
