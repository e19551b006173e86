"""Shell-only checks for fork sites, whose timed runs share their CPUs with the portal's polls.

They start no Python, login profile or preamble. If they show more than progress, a full poll follows.
"""

import shlex
from collections.abc import Mapping, Sequence

from testbed.connection import site_ssh, untrusted
from testbed.models import Job, Site
from testbed.onsite.frontend import Answer
from testbed.schedulers.fork import PID_FILE

MARKER = "gridchallenge-quick-poll:"
LOOK = f"""\
look() {{
  [ ! -e "runs/$1/result.json" ] && read -r pid <"runs/$1/{PID_FILE}" || exit
  grep -qsF "$2" "/proc/$pid/cmdline" || exit
  progress=; [ ! -e "runs/$1/progress.json" ] || read -r progress <"runs/$1/progress.json"
  found="$found${{found:+,}}{{\\"progress\\": ${{progress:-null}}}}"
}}
found="""
SAME = 'same() { [ ! -f "$1" ] || [ -h "$1" ] || [ $(wc -c <"$1") -le "$2" ] || exit; }'


def if_all_running(site: Site, jobs: Sequence[Job]) -> list[Answer] | None:
    """Each job's progress, as a full poll gives it. None if any may have ended."""
    looks = [f"look {job.key.hex} {job.name}" for job in jobs]
    output = _run(site, LOOK, *looks, f"printf '\\n%s[%s]\\n' {MARKER} \"$found\"")
    _, marked, reply = output.rpartition(f"\n{MARKER}".encode())
    return untrusted.parse(reply.partition(b"\n")[0], len(jobs)) if marked else None


def await_end(site: Site, job: Job, seconds: int) -> bool:
    """Whether the job left its result within that time. One sleeping process watches, and costs no CPU."""
    folder = f"runs/{job.key.hex}"
    lines = (
        f"[ ! -e {folder}/result.json ] || exit",  # Or a result that polls refuse would keep them going.
        f"[ -s {folder}/{PID_FILE} ] || sleep 0.1; read -r pid <{folder}/{PID_FILE} || exit",
        f'timeout {seconds} tail --pid="$pid" -s 0.02 -f /dev/null',
        f"[ -e {folder}/result.json ] && echo {MARKER}",
    )
    return MARKER.encode() in _run(site, *lines)


def has_grown(site: Site, sizes: Mapping[str, int]) -> bool:
    """Whether any of these files in the work folder may be longer than its given size."""
    checks = [f"same {shlex.quote(path)} {size}" for path, size in sizes.items()]
    return MARKER.encode() not in _run(site, SAME, *checks, f"echo {MARKER}")


def _run(site: Site, *lines: str) -> bytes:
    enter = f"cd -- {shlex.quote(site.work_dir.removeprefix('~/'))} || exit"
    return site_ssh.run(site, "judge", ["sh"], "\n".join([enter, *lines, ""]).encode(), seconds=90).stdout
