"""Finds the batch system of a site that was added without naming one. No job starts there meanwhile."""

from django.db import transaction

from accounts.core import audit
from testbed.connection import client, untrusted
from testbed.health.checks import Check
from testbed.models import Site
from testbed.onsite.frontend import Answer
from testbed.schedulers.registry import ADAPTERS, FORK
from testbed.sites import editing

SECONDS = 20
DETECT_COMMANDS = {name: [*each.detect_command] for name, each in ADAPTERS.items() if each.detect_command}
CONFIG_PATHS = [path for adapter in ADAPTERS.values() for path in adapter.config_paths]
# LSF, whose program is bsub, has no adapter. Jobs must not run on the front end of such a site either.
SUBMIT_PROGRAMS = sorted({adapter.submit_program for adapter in ADAPTERS.values()} - {""} | {"bsub"})
# A batch system that is down, or isn't on the judge's PATH, must not be taken for none. Installed
# commands alone mean nothing: a workstation may have them as well.
SIGNS = f"""
for file in {" ".join(CONFIG_PATHS)}; do
  [ ! -e "$file" ] || echo "sign:$file exists"
done
for program in {" ".join(SUBMIT_PROGRAMS)}; do
  found=$(bash -lc "command -v $program" 2>/dev/null </dev/null | grep "^/.*/$program$")
  case $found in ""|/usr/bin/*|/bin/*) ;; *) echo "sign:$found is installed" ;; esac
done
echo looked
"""


def steps() -> dict[str, client.Step]:
    commands = [*DETECT_COMMANDS.items(), ("signs", ["sh", "-c", SIGNS])]
    return {f"find {name}": {"do": "command", "argv": argv, "seconds": SECONDS} for name, argv in commands}


def conclude(site: Site, found: Answer) -> Check:
    """Set the site's scheduler if that is beyond doubt. The returned check applies if it isn't."""
    replies = {name: untrusted.part(found, f"find {name}") for name in DETECT_COMMANDS}
    outputs = {name: untrusted.output(reply) for name, reply in replies.items()}
    lines = untrusted.output(untrusted.part(found, "find signs")).stdout.splitlines()
    signs = [line.removeprefix("sign:") for line in lines if line.startswith("sign:")]
    signs += [f"{argv[0]} was slow" for name, argv in DETECT_COMMANDS.items() if replies[name].get("late")]
    signs += [] if "looked" in lines else ["the search for its files didn't finish"]
    signs += ["the site has a queue"] if site.queue else []
    answering = [name for name, output in outputs.items() if output.status == 0 and output.stdout.strip()]
    if answering or not signs:
        _adopt(site, answering[0] if answering else FORK)
    return Check(
        "Scheduler",
        "down",
        untrusted.one_line(f"No batch system answers the judge account, but {' and '.join(signs)}.", 500),
        "Start it, or put its commands on the PATH in the site's preamble. Or choose the scheduler under "
        "Edit, where None runs jobs on the front end.",
        "The portal has yet to find this site's batch system.",
    )


@transaction.atomic
def _adopt(site: Site, scheduler: str) -> None:
    # Someone may have chosen one, or given another address, while we were asking.
    if Site.objects.filter(pk=site.pk, scheduler="", host=site.host, port=site.port).update(
        scheduler=scheduler
    ):
        site.scheduler = scheduler
        audit.record(None, "site.scheduler_found", f"{site} {scheduler}")
        editing.schedule_work(site)
