"""A rush of entries on sites that are only records. Their queues are moved along by hand."""

from accounts.core import work
from portal.contest import tasks
from portal.contest.judging import like_sites
from portal.contest.models import Agreement, Judging
from testbed.jobs import records, sharing, waiting
from testbed.models import Job, Run, Site
from tests.support.contest import Contest, result
from tests.support.sites import rig

TOOLCHAIN = {"toolchain": {"c": "gcc 12.2"}}


def age_queue():
    """Make the waiting runs a backlog."""
    for run in Run.objects.filter(state=Run.State.WAITING):
        run.store(queued_at=run.queued_at - like_sites.BACKLOG)


def reported(job, seconds=0.4, reference=0.2, **changes):
    """In which each entry costs the job 2 s by default, and the reference 1 s."""
    outcomes = {int(one["label"]): seconds for one in job.spec["entries"]}
    made = result(job, seconds if isinstance(seconds, dict) else outcomes) | TOOLCHAIN
    for one in made["reference"]["rounds"]:
        one["seconds"] = reference
    for entry in made["entries"].values():
        entry["build"]["seconds"] = 0
    rounds = [one for part in [made["reference"], *made["entries"].values()] for one in part["rounds"]]
    return made | {"seconds": sum(one["seconds"] for one in rounds)} | changes


class Rush(Contest):
    def __init__(self, event, organiser):
        super().__init__(event, organiser)
        self.home = self.problem.site
        for _ in range(4):
            self.end_job(self.queue(1)[0].judging.run.leader)

    def site(self, name, **fields):
        site = super().site(name)
        Site.objects.filter(pk=site.pk).update(host_key="pinned", **fields)
        return rig.assume_healthy(site)

    def queue(self, count, person=None):
        """Each from a new team, unless one `person` sends them all."""
        people = [person or self.person("Ada") for _ in range(count)]
        return [self.step(self.send(one).judging).submission for one in people]

    def release(self):
        """Do the board's site's round, and have what it released start. Return those jobs."""
        home = rig.fresh(self.home)
        sharing.review(home)
        started = sharing.release(home, waiting.in_turn(home))
        started += Job.objects.filter(state="queued", part_count__gt=0).exclude(site=home)
        for job in started:
            records.note_running(job)
        return [Job.objects.get(pk=job.pk) for job in started]

    def end_job(self, job, *outcome, state="done", **changes):
        fields = {"result": changes.get("result") or reported(job, *outcome, **changes)}
        rig.end_job(job, state, **fields if state == "done" else {})
        for row in Judging.objects.filter(submission__verdict="").exclude(run__state__in=Run.UNFINISHED):
            self.step(row)

    def compare(self, site, *references, **changes):
        """Have its comparison's jobs end with these times, in turn."""
        age_queue()
        like_sites.notice_backlogs()
        rows = Agreement.objects.filter(site=site)
        for reference in (None, *references):
            if reference:
                job = rows.get().run.leader
                rig.end_job(job, result=reported(job, reference=reference, **changes))
            work.schedule_now(rows)
            tasks.compare_sites(rows.get().pk)
        return rows.get()


def numbers(job):
    return [int(one["label"]) for one in job.spec["entries"]]
