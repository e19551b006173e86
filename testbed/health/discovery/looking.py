"""What is done on the front end. These functions change a draft of the site, and save nothing."""

import copy
from collections.abc import Sequence

from pydantic import ValidationError

from testbed.connection import client, untrusted
from testbed.formats.findings import Choice, Findings, Obstacle, Toolchain
from testbed.formats.job_results import Needs
from testbed.health.discovery import front_end, modules, placing, scheduler_detection, shell
from testbed.models import Site
from testbed.onsite.runner.sandbox import needs

# The obstacles that stop a step, and so are gone once it gets through.
BLOCKING = FRONT_END, TOOLCHAIN, PYTHON = "Front end", "Toolchain", "Python"
SYSTEM_PYTHONS = ("/usr/bin/python3", "/bin/python3")
SYSTEM_FOLDERS = ("/usr/bin/", "/bin/", "/usr/libexec/")


class Blocked(Exception):
    """Nothing more can be found until somebody acts."""

    def __init__(self, title: str, seen: str, request: str = "") -> None:
        super().__init__(seen)
        self.obstacle = Obstacle(title=title, seen=seen, request=request)


def look(site: Site, found: Findings, *, is_new: bool) -> None:
    """Find what there is to choose from. For a new site, also take the best of each."""
    bare = copy.copy(site)
    write(bare, found.model_copy(deep=True), "preamble", [])
    listed, folders, reaper = shell.run_each(bare, [modules.LIST, front_end.FOLDERS, front_end.REAPER])
    top = modules.Listing.read(listed)
    found.obstacles, found.work_dirs = [], front_end.work_dirs(folders)
    found.toolchains, found.sandbox_modules = modules.toolchains(bare, top), top.named(modules.SANDBOX)[:2]
    if is_new:
        is_free = site.work_dir == front_end.DEFAULT_WORK_DIR and found.work_dirs
        if is_free and site.work_dir not in found.work_dirs:  # The home can't be written to.
            site.work_dir = found.work_dirs[0]
        # A preamble that a person wrote is their choice of toolchain.
        own = [one for one in found.toolchains if not one.modules] if bare.preamble.strip() else []
        found.toolchain = next(iter([*own, *found.toolchains]), None)
        _set_environment(site, found)
        _find_scheduler(site, top.named(modules.SCHEDULER))
        if is_free and not site.is_fork:
            site.work_dir = found.work_dirs[0]
    else:
        found.pythons = front_end.pythons(site)
    if not found.toolchains:
        ask = f"Please install gcc, g++ and make on {site.host} and its nodes, or tell us their modules."
        found.obstacles.append(Obstacle(title="Compiler", seen="No C compiler works there.", request=ask))
    if site.is_fork and shell.value(reaper, "reaper"):
        seen = "systemd ends the judge's processes when it logs out, and this site's jobs are among them."
        ask = f"Please run this as root on {site.host}: loginctl enable-linger {site.judge_user}"
        found.obstacles.append(Obstacle(title="Jobs on the front end", seen=seen, request=ask))
    if site.adapter and not site.is_fork:
        found.placements, obstacle = placing.find(site, site.adapter, is_new=is_new)
        found.obstacles += [obstacle] if obstacle else []
        if is_new:
            take(site, found, Choice(placement=placing.best(found.placements)))


def take(site: Site, found: Findings, choice: Choice) -> None:
    if place := choice.placement:
        site.queue, site.project, site.qos = place.queue, place.project, place.qos
    site.work_dir = choice.work_dir or site.work_dir
    if choice.mpi_launcher is not None:
        site.mpi_launcher, found.written["mpi_launcher"] = choice.mpi_launcher, []
        found.declined.append(Site.MpiLauncher.SRUN_PMIX.value)
    elif choice.toolchain:  # The launcher that was found was for the other MPI.
        write(site, found, "mpi_launcher", [])
    if choice.toolchain or choice.python:
        found.toolchain, site.python = choice.toolchain or found.toolchain, choice.python or site.python
        _set_environment(site, found)


def examine(site: Site) -> Needs:
    """What the toolchain needs on the front end, in a login shell as a job has."""
    noting = copy.copy(site)
    noting.preamble = f'export {needs.BEFORE}="$(compgen -e)"\n{site.preamble}'
    step = {"do": "command", "argv": ["{python}", "-I", client.runner_name(), "needs"], "seconds": 120}
    output = untrusted.output(client.call(noting, [client.put_runner(), step], seconds=180)[1])
    try:
        return Needs.model_validate_json(output.stdout)
    except ValidationError as error:
        seen = f"What the toolchain needs can't be found: {untrusted.one_line(output.message)}"
        raise Blocked(TOOLCHAIN, seen) from error


def write(site: Site, found: Findings, setting: str, lines: Sequence[str]) -> None:
    """Replace the lines that discovery put in a setting. Those that a person wrote stay."""
    kept = [
        line for line in getattr(site, setting).splitlines() if line not in found.written.get(setting, [])
    ]
    found.written[setting] = [line for line in lines if line not in kept]
    setattr(site, setting, "\n".join([*kept, *found.written[setting]]))


def _set_environment(site: Site, found: Findings) -> None:
    """Write the toolchain's lines, and find a Python that works after them."""
    lines, had_preamble = (found.toolchain or Toolchain()).lines, bool(site.preamble.strip())
    write(site, found, "preamble", lines)
    found.pythons = front_end.pythons(site)
    if not found.pythons:
        raise Blocked(
            PYTHON,
            "There is no Python of 3.9 or later, on the PATH or as a module that suits the compiler's.",
            f"Please install Python 3.9 or later on {site.host} and its nodes, or tell us its module. "
            "On RHEL 8, dnf install python39 adds one beside the system's.",
        )
    python = next((one for one in found.pythons if one.path == site.python), found.pythons[0])
    if not (site.python == "python3" and python.path in SYSTEM_PYTHONS):
        site.python = python.path
    write(site, found, "preamble", [*lines, *modules.load(python.module).splitlines()])
    # The scheduler's commands, or this Python's libraries, may come from the login's profile.
    if not site.preamble.strip() and (had_preamble or not python.path.startswith(SYSTEM_FOLDERS)):
        write(site, found, "preamble", [shell.LOG_IN])


def _find_scheduler(site: Site, its_modules: list[str]) -> None:
    """Its commands may come from the login's profile or a module. That line stays with any toolchain."""
    preamble, signs = site.preamble, [f"there is a module {name}" for name in its_modules[:1]]
    logging_in = [] if preamble.strip() else [shell.LOG_IN]
    for line in ["", *logging_in, *modules.load(*its_modules[:2]).splitlines()]:
        site.preamble = f"{line}\n{preamble}".strip()
        site.scheduler, seen = scheduler_detection.detect(site, signs)
        if site.scheduler:
            return
    raise Blocked(
        "Scheduler",
        untrusted.one_line(f"No batch system answers the judge account, but {' and '.join(seen)}.", 500),
        f"Please check that the batch system of {site.host} is running, and tell us how {site.judge_user} "
        "gets its commands. We can use Slurm, PBS, Grid Engine and HTCondor.",
    )
