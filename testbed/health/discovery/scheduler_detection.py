"""Finds the batch system of a site that was added without naming one. No job starts there meanwhile."""

from collections.abc import Sequence

from testbed.connection import client, untrusted
from testbed.models import Site
from testbed.schedulers.registry import ADAPTERS, FORK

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


def detect(site: Site, other_signs: Sequence[str] = ()) -> tuple[str, list[str]]:
    """The site's scheduler, if that is beyond doubt, and the signs that it has one."""
    commands = [*DETECT_COMMANDS.items(), ("signs", ["sh", "-c", SIGNS])]
    steps = {name: {"do": "command", "argv": argv, "seconds": SECONDS} for name, argv in commands}
    (found,) = client.call(site, [{"do": "together", "steps": steps}], seconds=3 * SECONDS)
    replies = {name: untrusted.part(found, name) for name in DETECT_COMMANDS}
    outputs = {name: untrusted.output(reply) for name, reply in replies.items()}
    lines = untrusted.output(untrusted.part(found, "signs")).stdout.splitlines()
    signs = [*other_signs, *(line.removeprefix("sign:") for line in lines if line.startswith("sign:"))]
    signs += [f"{argv[0]} was slow" for name, argv in DETECT_COMMANDS.items() if replies[name].get("late")]
    signs += [] if "looked" in lines else ["the search for its files didn't finish"]
    signs += ["the site has a queue"] if site.queue else []
    answering = [name for name, output in outputs.items() if output.status == 0 and output.stdout.strip()]
    return next(iter(answering), "" if signs else FORK), signs
