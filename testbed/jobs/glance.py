"""A cheap look at jobs that share the front end's CPUs with the portal's polls.

It starts no Python, login profile or preamble. It can only tell that nothing has happened but progress, and
leaves all else to a full poll.
"""

import shlex
from collections.abc import Mapping, Sequence

from testbed import link
from testbed.frontend import answers
from testbed.frontend.program import Answer
from testbed.jobs.fork import PID_FILE
from testbed.models import Job, Site

MARKER = "gridchallenge-glance:"
LOOK = f"""\
look() {{
  [ ! -e "runs/$1/result.json" ] && read -r pid <"runs/$1/{PID_FILE}" || exit
  grep -qsF "$2" "/proc/$pid/cmdline" || exit
  progress=; [ ! -e "runs/$1/progress.json" ] || read -r progress <"runs/$1/progress.json"
  found="$found${{found:+,}}{{\\"progress\\": ${{progress:-null}}}}"
}}
found="""


def if_all_running(site: Site, jobs: Sequence[Job]) -> list[Answer] | None:
    """Each job's progress, as a full poll gives it. None if any may have ended."""
    lines = [
        LOOK,
        f"cd -- {shlex.quote(site.work_dir.removeprefix('~/'))} || exit",
        *(f"look {job.key.hex} {job.name}" for job in jobs),
        f"printf '\\n%s[%s]\\n' {MARKER} \"$found\"\n",
    ]
    output = link.run(site, "judge", ["sh"], "\n".join(lines).encode(), seconds=90)
    _, marked, reply = output.stdout.rpartition(f"\n{MARKER}".encode())
    return answers.parse(reply.partition(b"\n")[0], len(jobs)) if marked else None


def has_grown(site: Site, sizes: Mapping[str, int]) -> bool:
    """Whether any of these files in the work folder may be longer than its given size."""
    lines = [
        'same() { [ ! -f "$1" ] || [ -h "$1" ] || [ $(wc -c <"$1") -le "$2" ] || exit; }',
        f"cd -- {shlex.quote(site.work_dir.removeprefix('~/'))} || exit",
        *(f"same {shlex.quote(path)} {size}" for path, size in sizes.items()),
        f"echo {MARKER}\n",
    ]
    return (
        MARKER.encode() not in link.run(site, "judge", ["sh"], "\n".join(lines).encode(), seconds=90).stdout
    )
