"""A seeded fault run: a portal with two workers, and four sites, broken while it is used."""

import argparse
import contextlib
import json
import os
import random
import sys
import tempfile
import time
from collections import Counter
from pathlib import Path

import django

from testbed.lab import Lab, SiteSpec
from tests.support.portal import RunningPortal
from tests.support.servers import Postgres, Redis
from tests.support.waiting import until

QUOTA = 1000
SETTLE_SECONDS = 900
VERDICTS_EACH_ROUND = 3


def stage(lab):
    """An event with the same problem on each site's own board."""
    from portal.contest.models import Phase, Problem
    from portal.contest.rules import schedule
    from portal.demo import lab_sites
    from tests.support import factories

    organiser, event = factories.person(organiser=True), factories.event()
    span = {"opens_at": event.starts_at, "closes_at": event.ends_at}
    phase = Phase(kind="preliminary", **span, quota=QUOTA, daily_quota=None)
    schedule.configure(event, [phase], visibility="public", freezes_at=None, actor=organiser)
    first, second = (lab_sites.enrol(lab, site, event) for site in lab.sites() if not site.wan)
    event.problems.update(site=first)
    copy = event.problems.get()
    copy.pk, copy.name, copy.site = None, "objects-again", second
    Problem.objects.bulk_create([copy])
    return organiser, event


def run(portal, lab, count, seed):
    from portal.contest.judging import first_verdict
    from tests.support.faults import audit, injection
    from tests.support.faults.crowd import Crowd
    from tests.support.faults.finals import Finals

    organiser, event = stage(lab)
    finals = Finals(lab, organiser)
    dice, verdicts, done, released = random.Random(seed), audit.Verdicts(), Counter(), 0
    crowd, injector = Crowd(portal.url, event, seed), injection.Injector(portal, lab, dice)
    crowd.start()

    def judged():
        nonlocal released
        released += first_verdict.retry(event, organiser)  # After three faults an entry waits for a person.
        verdicts.look()
        finals.step(goes_on=not crowd.leaving.is_set())
        return len(verdicts.seen)

    while done.total() < count and not crowd.failure:
        # Without a respite few entries get far, and the faults would all meet the same ones waiting.
        wanted = VERDICTS_EACH_ROUND * (done.total() // len(injection.KINDS))
        until(lambda n=wanted: crowd.failure or judged() >= n or time.sleep(1), SETTLE_SECONDS, "verdicts")
        for kind in dice.sample(injection.KINDS, len(injection.KINDS))[: count - done.total()]:
            time.sleep(dice.uniform(0.2, 3))
            getattr(injector, kind)()
            done[kind] += 1
            print(f"{done.total()} {kind}: {judged()} of {len(crowd.acknowledged)} judged", file=sys.stderr)
    crowd.leaving.set()
    crowd.join()
    if crowd.failure:
        raise crowd.failure
    end = time.monotonic() + SETTLE_SECONDS
    while True:
        judged()
        is_late = time.monotonic() > end
        if is_late or (finals.step(goes_on=False) and not verdicts.lost(crowd)):
            faults = {"drifted": audit.drifted(lab, crowd), "orphaned": audit.orphaned(lab)}
            if is_late or not any(faults.values()):
                break
        time.sleep(2)
    faults |= {
        "lost": verdicts.lost(crowd),
        "duplicated": verdicts.duplicated() + finals.redone(),
        "wrong": verdicts.wrong(crowd) + finals.wrong(),
    }
    faults["overcharged"] = audit.overcharged(crowd, QUOTA)
    return faults, {
        "faults": done.total(),
        "kinds": done,
        "sites_lost_mid_job": injector.mid_job,
        "people": len(crowd.clients),
        "acknowledged": len(crowd.acknowledged),
        "unanswered_requests": crowd.unanswered,
        "released_by_organiser": released + finals.released,
        **finals.figures(),
    }


def stop(portal):
    """Return the processes that the portal leaves behind."""
    from tests.support.faults import audit

    assert audit.processes_of(portal), "The portal's processes can't be told from others."
    portal.stop()
    end = time.monotonic() + 60
    while (left := audit.processes_of(portal)) and time.monotonic() < end:
        time.sleep(0.2)
    return left


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--faults", type=int, default=203)
    parser.add_argument("--seed", type=int, default=1)
    args = parser.parse_args()
    with contextlib.ExitStack() as stack:
        folder = Path(stack.enter_context(tempfile.TemporaryDirectory()))
        lab = Lab(folder / "lab")
        stack.callback(lab.destroy)
        private = [SiteSpec(name, "slurm", wan="private") for name in ("gamma", "delta")]
        lab.up([SiteSpec("alpha"), SiteSpec("beta", scheduler="slurm"), *private])
        redis = stack.enter_context(Redis())
        env = {"REDIS_URL": redis.url, "GRIDCHALLENGE_WORKERS": "2", "GRIDCHALLENGE_HEALTH_SECONDS": "10"}
        if postgres := Postgres.shared():
            env["DATABASE_URL"] = postgres.new_database()
        portal = stack.enter_context(RunningPortal(folder, "serve", env=env))
        portal.redis = redis
        os.environ.update(env, GRIDCHALLENGE_DATA=str(portal.data), DJANGO_SETTINGS_MODULE="portal.settings")
        django.setup()
        faults, figures = run(portal, lab, args.faults, args.seed)
        faults["orphaned"] += stop(portal)
    for name, which in faults.items():
        if which:
            print(f"{name}: {which}")
    print(json.dumps(figures | {"seed": args.seed} | {name: len(which) for name, which in faults.items()}))
    return any(faults.values())


if __name__ == "__main__":
    sys.exit(main())
