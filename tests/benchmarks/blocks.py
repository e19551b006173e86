"""40 exclusive runs of 100 ms on a lab Slurm with stock scheduling: one job each, and then in blocks.

Each run is a real judging job. It builds an entry, which spins for 100 ms, times it once in the sandbox
beside the reference, and checks its output.
"""

import argparse
import io
import json
import os
import sys
import tarfile
import tempfile
import time
from pathlib import Path

import django

from testbed.lab import SiteSpec, detect

GOAL = 5
FILES = {
    "problem/generate.c": '#include <stdio.h>\nint main(void) { return puts("1") < 0; }\n',
    "problem/reference.c": '#include <stdio.h>\nint main(void) { return puts("1") < 0; }\n',
    "problem/check.c": """#include <stdio.h>
int main(int argc, char **argv) { return fgetc(fopen(argv[2], "r")) == fgetc(fopen(argv[3], "r")) ? 0 : 42; }
""",
    "entries/1/spin.c": """#include <stdio.h>
#include <time.h>
static double now(void) {
    struct timespec time;
    clock_gettime(CLOCK_MONOTONIC, &time);
    return time.tv_sec + time.tv_nsec / 1e9;
}
int main(void) {
    for (double start = now(); now() - start < 0.1;)
        continue;
    return puts("1") < 0;
}
""",
}
LIMITS = {"seconds": 10, "memory_mb": 256, "output_kb": 64, "processes": 16, "scratch_mb": 16}
SPEC = {
    "kind": "judge",
    "problem": {
        "format": 1,
        "programs": {"generator": "generate.c", "checker": "check.c", "reference": "reference.c"},
        "limits": LIMITS | {"build_seconds": 60},
        "inputs": {"ranked": "ranked", "file_name": "input"},
    },
    "problem_hash": "spin",
    "entries": [{"label": "1"}],
    "seeds": ["0"],
    "gate_seed": "0",
}


def pack(bundle):
    for name, text in FILES.items():
        member = tarfile.TarInfo(name)
        member.size = len(text)
        bundle.addfile(member, io.BytesIO(text.encode()))


def arm(lab, site, count, *, in_blocks):
    """Seconds from queueing the runs until the portal has every result, and Slurm's longest queue."""
    from testbed import tasks
    from testbed.formats.job_specs import JudgeSpec
    from testbed.jobs.blocks import block_settings
    from testbed.models import Job
    from tests.support.sites import rig

    block_settings.change(site, None, enabled=in_blocks)
    options = {"spec": JudgeSpec(**SPEC), "pack": pack, "memory_mb": LIMITS["memory_mb"], "alone": False}
    start, longest_queue = time.monotonic(), None
    jobs = [rig.probe_job(site, 120, party=f"team:{n}", **options) for n in range(count)]
    ours = Job.objects.filter(pk__in=[job.pk for job in jobs])
    while True:
        tasks.advance_jobs(site.job_queue.pk)  # Does nothing until the round is due.
        if longest_queue is None:
            longest_queue = len(rig.root(lab, site.name, "squeue -h -t all -o %i").split())
        if not ours.filter(state__in=Job.UNFINISHED).exists():
            break
        time.sleep(1 - time.monotonic() % 1)  # The portal dispatches due work every second.
    seconds = time.monotonic() - start
    for job in ours:
        entry = (job.result or {}).get("entries", {}).get("1", {})
        assert entry.get("verdict") == "accepted", (job.state, job.message, job.result)
        assert entry["rounds"][0]["seconds"] >= 0.1
        assert bool(job.block_id) == in_blocks
    return seconds, longest_queue, sum(job.node_seconds for job in ours) / count


def measure(folder, count):
    from tests.support.sites import rig

    with rig.running_lab(folder, SiteSpec("bench", scheduler="slurm")) as lab:
        rig.root(lab, "bench", "sed -i /^SchedulerParameters/d /etc/slurm/slurm.conf")
        rig.root(
            lab, "bench", "lab-service slurmctld stop; lab-service slurmctld start; scontrol reconfigure"
        )
        assert "(null)" in rig.root(lab, "bench", "scontrol show config | grep ^SchedulerParameters")
        site = rig.assume_healthy(rig.enrol(lab, "bench", slots=count))
        arm(lab, site, 1, in_blocks=False)  # Builds the problem's programs, for both arms.
        one_each, jobs_seen, _ = arm(lab, site, count, in_blocks=False)
        assert jobs_seen == count + 1, "Slurm didn't get every job at once."
        packed, _, run_seconds = arm(lab, site, count, in_blocks=True)
        return {
            "runs": count,
            "one_job_each_seconds": round(one_each, 1),
            "in_blocks_seconds": round(packed, 1),
            "blocks": site.blocks.count(),
            "seconds_per_run_in_block": round(run_seconds, 3),
            "speedup": round(one_each / packed, 2),
            "goal": GOAL,
        }


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--runs", type=int, default=40)
    args = parser.parse_args()
    if detect().mode not in ("root", "rootless"):
        sys.exit(f"This benchmark needs a lab site with Slurm. {detect().reason}")
    print(f"This takes about three minutes. The goal is speedup >= {GOAL}.", flush=True)
    with tempfile.TemporaryDirectory() as name:
        os.environ.update(GRIDCHALLENGE_DATA=f"{name}/data", DJANGO_SETTINGS_MODULE="portal.settings")
        for variable in ("DATABASE_URL", "REDIS_URL"):  # Never a real portal's.
            os.environ.pop(variable, None)
        django.setup()
        from django.core.management import call_command

        from accounts.core import work

        work.send_task = lambda *_: None  # This process is the worker, so there is nobody to prompt.
        call_command("migrate", verbosity=0)
        print(json.dumps(measure(Path(name), args.runs)))


if __name__ == "__main__":
    main()
