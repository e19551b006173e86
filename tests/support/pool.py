"""A problem with a pool of three unlike sites, which are only records. Its runs are ended by hand."""

import io

from portal.contest.formats.entry_shapes import Wish
from portal.contest.formats.problems import packages
from portal.contest.judging import submissions
from portal.contest.organising import site_choice
from testbed.jobs import records
from testbed.models import Health, Run, Site
from tests.support import cases
from tests.support.contest import Contest, result
from tests.support.sites import rig

SETTINGS = "fragments = true\ngate = ['1']\n[shape]\npool = true\nsites = 2\nnodes = 4\n"


def package(settings=SETTINGS):
    files = cases.package("").files | {"problem.toml": (cases.MANIFEST + settings).encode()}
    files["kit/sample/0"] = files.pop("kit/sample.txt")
    return packages.read_package(io.BytesIO(packages.zip_files(files)))


class Pool(Contest):
    def __init__(self, event, organiser, **nodes):
        super().__init__(event, organiser, package())
        self.sites = {"alpha": self.problem.site} | {name: self.site(name) for name in ("beta", "gamma")}
        self.compilers = dict.fromkeys(self.sites, "gcc 12")
        Site.objects.update(scheduler="slurm", host_key="pinned", host="site.invalid", slots=4)
        Health.objects.update(nodes=[{"name": f"n{n}", "state": "idle", "cpus": 8} for n in range(4)])
        for site in self.sites.values():
            rig.assume_healthy(site)
        self.offer(**nodes or {"alpha": 4, "beta": 2, "gamma": 1})

    def offer(self, hours=None, **nodes):
        sites = [rig.fresh(self.sites[name]) for name in nodes]
        return site_choice.choose(self.problem, sites, self.organiser, nodes=[*nodes.values()], hours=hours)

    def send(self, person, content=None, name="solve.c", **wish):
        content = content or f"int main(void) {{ return {self.problem.submissions.count()}; }}".encode()
        upload = io.BytesIO(content)
        return submissions.receive(person, self.problem, name, upload, wish=Wish(**wish)).submission

    def finish(self, run, outcomes, further=None, **job_fields):
        if job_fields:
            rig.end_job(run.leader, **job_fields)
            records.finish_run(run, Run.State.FAILED)
            return
        first, *others = [job.site.name for job in run.jobs.all() for _ in range(job.node_count)]
        reported = result(run.leader, outcomes, further) | {
            "cpu": f"{first}'s CPU",
            "toolchain": {"c": self.compilers[first]},
            "reference": {},
            "other_sites": {
                f"rank {rank}": {"cpus": f"2 × {site}'s CPU", "c": self.compilers[site]}
                for rank, site in enumerate(others, 1)
            },
        }
        for entry in reported["entries"].values():
            for one in entry["rounds"]:
                if one["verdict"] == "memory_limit":  # As when a deal overfills a node.
                    one["input_sha256"] = ""
        records.finish(run.leader, "done", result=reported)
        records.finish_run(run, Run.State.DONE)


def taken(run):
    return [(job.site.name, job.node_count) for job in run.jobs.all()]
