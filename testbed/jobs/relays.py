"""Starts a relay on the front end for each running job of a run across sites. It ends with the job."""

from pydantic import ValidationError

from testbed.connection import client, untrusted
from testbed.formats.job_results import Listener
from testbed.models import Job, Site


def start(site: Site) -> None:
    """A relay that can't start is no fault, as the run may have no need of it."""
    if site.is_fork:
        return
    for job in site.jobs.filter(state=Job.State.RUNNING, run__is_multi_site=True, relay={}):
        folder = f"runs/{job.key.hex}"
        argv = ["{python}", "-I", f"{folder}/runner.pyz", "relay", folder, str(job.wall_seconds)]
        [answer] = client.call(site, [{"do": "command", "argv": argv, "seconds": 30}], seconds=60)
        said = untrusted.output(answer)
        try:
            relay = Listener.model_validate_json(said.stdout).model_dump(mode="json")
        except ValidationError:
            relay = {"error": untrusted.one_line(said.stderr[-300:])}
        job.store(relay=relay)
