"""Starts the demo, with as much of a lab as this machine allows."""

import contextlib
import json
import shlex
import sys
from collections.abc import Sequence
from pathlib import Path
from typing import Any

from accounts import private_files
from portal.demo import new_database, site_plan
from portal.server.errors import CommandError
from portal.server.serving.server import Server, serving
from testbed.lab import Lab, LabError, LabSite, SiteSpec, detect

DEFAULT_SITES = 3
CAMPUS = SiteSpec("campus", campus=True)
FIRST_CHECK_SECONDS = 5
POLL_SECONDS = 1


def run(
    data_dir: Path,
    bind: str,
    port: int,
    site_count: int | None,
    *,
    sudo: bool,
    slurm: Sequence[str] = (),
    cpus: int = 0,
    campus: bool = False,
    is_course: bool = False,
    samples: bool = True,
    people: int = 0,
    problems: Sequence[str] = (),
) -> None:
    with serving(data_dir, bind, port) as server, contextlib.ExitStack() as stack:
        demo_json = server.data_dir / "demo.json"
        demo_json.unlink(missing_ok=True)  # Scripts wait for this file, so an old one would mislead them.
        new_database.create_tables()
        server.migrate()
        server.start()
        from portal.demo import campus_site, course, further_problems, lab_sites, sample_event

        logins_path = server.data_dir / "keys" / "demo-logins.json"
        is_new = not logins_path.exists()
        logins = sample_event.ensure(logins_path, people, is_course=is_course)
        is_course = sample_event.is_a_course(logins)
        if site_count is None:
            last_time = lab_sites.enabled_names()
            campus = campus or (last_time == [CAMPUS.name] and not slurm)
            site_count = len(last_time) or DEFAULT_SITES
        try:
            sudo = bool(campus or site_count) and _explain_support(sudo=sudo)
            earlier = Lab(server.data_dir / "lab").specs()
            is_isolated = sudo or detect().mode in ("root", "rootless")
            specs = (
                [CAMPUS]
                if campus
                else site_plan.specs(site_count, slurm, earlier, cpus=cpus, is_isolated=is_isolated)
            )
        except LabError as error:
            raise CommandError(str(error)) from error
        lab = stack.enter_context(Lab(server.data_dir / "lab", sudo=sudo))
        running: list[LabSite] = []
        try:
            if campus:
                running = lab.up(specs)
                print("The campus is up. The portal is running jobs there to find its settings.", flush=True)
                campus_site.join(lab, running[0], sample_event.event(), lambda: _pause(server))
            else:
                running = lab.up(specs) if specs and (sudo or detect().mode != "none") else []
                lab_sites.enrol_all(lab, running, sample_event.event())
        except LabError as error:
            if campus:
                raise CommandError(str(error)) from error
            running = []
            print(f"The lab didn't start, so the portal runs alone: {error}", file=sys.stderr)
        if is_new and len(running) > 1 and not is_course:
            further_problems.offer_grid_problem(sample_event.event())
        server.wait_until_answering()
        server.wait_for(lambda: not running or lab_sites.have_answered(), FIRST_CHECK_SECONDS)
        if is_new and is_course and samples:
            course.hand_in(sample_event.event(), sample_event.organiser())
        elif running and samples and not is_course:
            sample_event.enter_samples(sample_event.event().problems.earliest("pk"))
        private_files.write(demo_json, json.dumps({"url": server.url, **logins}, indent=2).encode())
        _announce(server, logins, running)
        waiting = further_problems.add(problems, sample_event.event())
        while waiting:
            _pause(server)
            waiting = further_problems.open_validated(waiting, samples=samples)
        server.run_until_stopped()


def _pause(server: Server) -> None:
    server.wait_for(lambda: False, POLL_SECONDS)


def _explain_support(*, sudo: bool) -> bool:
    """Say what the lab can't do here, and return whether to run it through sudo."""
    support = detect()
    if sudo or support.mode in ("root", "rootless"):
        return sudo
    print(support.reason, file=sys.stderr)
    if support.sudo_would_help:
        if sys.stdin.isatty():
            with contextlib.suppress(EOFError):
                answer = input("Run the lab's sites, and nothing else, through sudo? [y/N] ")
                if answer.lower().startswith("y"):
                    return True
        else:
            print("With --sudo, the lab's sites (and nothing else) would run through sudo.", file=sys.stderr)
    if support.mode == "plain":
        fallback = "Using one judge-only site: an sshd run as you. It is not isolated, and has no accounts."
    else:
        fallback = "The portal runs alone. Entries wait until you add a site."
    print(fallback, file=sys.stderr)
    return False


def _announce(server: Server, logins: dict[str, Any], running: list[LabSite]) -> None:
    lines = ["", f"Grid Challenge is at {server.url}", ""]
    for role, login in logins.items():
        if role != "participants":
            lines.append(f"  {role:<12} {login['email']:<25} {login['password']}")
    further = ", with the further people's logins" if logins["participants"] else ""
    lines += ["", f"API tokens are in {server.data_dir / 'demo.json'}{further}."]
    if running:
        data = shlex.quote(str(server.data_dir))
        names = (site.name + (" (private)" if site.wan == "private" else "") for site in running)
        lines.append(f"Lab sites: {', '.join(names)}. To see one fail and recover:")
        program = sys.argv[0] if sys.argv[0].endswith("gridchallenge") else "gridchallenge"
        for verb in ("stop", "start"):
            lines.append(f"  {shlex.quote(program)} lab {verb} {running[-1].name} --data {data}")
    print("\n".join([*lines, "Ctrl-C stops everything.", ""]), flush=True)
