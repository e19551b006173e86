"""Bookings and the process cap on a lab site with Slurm, from the portal to the scheduler."""

import io
import json
import shlex
import time
from datetime import timedelta

import pytest
from django.utils import timezone

from portal.contest.models.practice import PracticeRules
from portal.contest.practice import jobs, runs
from portal.contest.practice.requests import Request
from portal.demo import lab_sites
from testbed.bookings import admission, bookings
from testbed.jobs import deferrals
from testbed.lab import SiteSpec
from testbed.models import Provisioning, Survey
from testbed.models.bookings import SiteCalendar
from testbed.onsite import agent
from testbed.provisioning import agent_client, replies, suspensions, teardown
from testbed.provisioning import interactive_policy as interactive
from tests.support import factories
from tests.support.paths import INPUTS
from tests.support.portal import stock_ssh
from tests.support.practice import step
from tests.support.sites import rig
from tests.support.sites.provisioned import GRID_MAPFILE, POLICY, Bed, running_lab
from tests.support.waiting import until

pytestmark = pytest.mark.slow
RECORD = "/var/lib/gridchallenge-agent/record.json"
LIMITS = "/etc/security/limits.d/90-gridchallenge.conf"


@pytest.fixture(scope="module")
def lab(tmp_path_factory):
    with running_lab(tmp_path_factory, SiteSpec("alpha", scheduler="slurm")) as running:
        yield running


@pytest.fixture
def bed(lab, worker, tmp_path, settings):
    settings.DATA_DIR = tmp_path / "data"
    settings.MAIL_DELIVERY_BACKEND = "django.core.mail.backends.locmem.EmailBackend"
    bed = Bed(lab, worker, factories.event(), tmp_path)
    bed.enrol()
    bed.ada, bed.bob = bed.join("Ada Example"), bed.join("Bob Example")
    bed.settle()
    yield bed
    bed.reset()
    assert "booking" not in reserved(bed)
    bed.sh("alpha", f"test ! -e {LIMITS}")


def reserved(bed):
    return bed.sh("alpha", "scontrol -o show reservation")


def over_ssh(bed, person, command):
    assert bed.can_log_in(person)
    done = stock_ssh("-F", bed.folder / "config", "alpha", command, key=bed.key_file(person))
    return (done.stdout + done.stderr).strip()


def job_state(bed, job):
    return bed.sh("alpha", f"squeue -h -t all -j {job} -o %T").strip()


def test_the_released_agent_does_all_that_it_could_and_an_upgrade_keeps_its_record(
    lab, worker, tmp_path, settings, monkeypatch, organiser, request
):
    settings.DATA_DIR = tmp_path / "data"
    bed = Bed(lab, worker, factories.event(uses_certificates=True), tmp_path)
    request.addfinalizer(bed.reset)
    with monkeypatch.context() as patch:
        patch.setattr(
            lab_sites.zipapps, "build", lambda _: (INPUTS / "releases/agent-1.1.0.pyz").read_bytes()
        )
        site = bed.enrol()
    ada, bob = bed.join("Ada Example", subject="/O=Grid/CN=Ada"), bed.join("Bob Example")
    bed.settle()
    bed.later(Survey)
    name, other = (bed.login(person).account for person in (ada, bob))
    assert bed.site().provisioning.agent_version == "1.1.0"
    assert (bed.can_log_in(ada), bed.login(ada).selftest) == (True, "passed")
    assert bed.sh("alpha", f"cat {GRID_MAPFILE}") == f'"/O=Grid/CN=Ada" {name}\n'

    booking = bookings.book(ada, bed.event, {"alpha": 1}, 30, timezone.now() + timedelta(hours=1))
    interactive.change(bed.site(), organiser, place="anywhere", minutes=60, process_cap=100)
    suspensions.suspend(site, bob, organiser, "Left.")
    bed.settle()
    assert f"gc-booking-{booking.pk} " in reserved(bed)
    assert over_ssh(bed, ada, "ulimit -Hu") == "100"
    asked = teardown.request(bed.site(), [other], organiser)
    bed.settle()
    asked.refresh_from_db()
    assert (asked.gone, bed.has_account("alpha", other)) == ([other], False)

    before = json.loads(bed.sh("alpha", f"cat {RECORD}"))
    bed.lab.put("alpha", lab_sites.AGENT_PATH, lab_sites.zipapps.build("agent"))
    bed.sh("alpha", shlex.join(["python3", lab_sites.AGENT_PATH, *agent_client.install_arguments(site)]))
    bed.later()
    status = bed.site().provisioning
    assert (status.agent_version, status.error, site.repairs.count()) == (agent.VERSION, "", 0)
    after = json.loads(bed.sh("alpha", f"cat {RECORD}"))
    for entry in after["accounts"].values():
        for added in ("asked_at", "refusal"):  # What the site's login rules said to the new agent.
            entry.pop(added, None)
    assert {field: after[field] for field in before} == before
    assert bed.can_log_in(ada)
    bookings.cancel(booking, ada)
    bed.settle()
    assert "booking" not in reserved(bed)


def test_a_booking_lets_its_team_in_and_keeps_others_out(bed):
    until(lambda: not bed.sh("alpha", "squeue -h"))
    booking = bookings.book(bed.ada, bed.event, {"alpha": 1}, 30, timezone.now())
    bed.settle()
    reservation = booking.reservations.get()
    assert (reservation.state, reservation.message, reservation.name) == (
        "reserved",
        "",
        f"gc-booking-{booking.pk}",
    )
    need = admission.Need(1, 60, f"team:{booking.team_id}")
    assert admission.Bookings(bed.site()).reservation(need) == reservation.name
    assert f"Users={bed.login(bed.ada).account},judge " in reserved(bed)

    site = rig.assume_healthy(bed.site())
    rivals = rig.probe_job(site, party=f"team:{bed.bob.registrations.get().team_id}")
    assert rig.finished(rig.probe_job(site, party=f"team:{booking.team_id}")).state == "done"
    rivals.refresh_from_db()
    assert (rivals.state, deferrals.why_deferred(rivals)[:23]) == ("queued", "A team has booked nodes")
    rivals.delete()

    submit = "sbatch --parsable -t 5 --wrap 'sleep 300'"
    outside = over_ssh(bed, bed.bob, submit)
    assert "denied" in over_ssh(bed, bed.bob, f"{submit} --reservation={reservation.name}")
    inside = over_ssh(bed, bed.ada, f"{submit} --reservation={reservation.name}")
    until(lambda: job_state(bed, inside) == "RUNNING")
    bed.later(SiteCalendar)  # A repeat disturbs nothing.
    assert (job_state(bed, inside), job_state(bed, outside)) == ("RUNNING", "PENDING")

    bookings.cancel(booking, bed.ada)
    bed.settle()
    assert reservation.name not in reserved(bed)
    assert job_state(bed, inside) == "CANCELLED"
    until(lambda: job_state(bed, outside) == "RUNNING")
    assert not SiteCalendar.objects.get().has_reservations

    # Now the node is busy, so Slurm refuses. The portal asks again later.
    second = bookings.book(bed.ada, bed.event, {"alpha": 1}, 30, timezone.now())
    bed.settle()
    assert second.reservations.get().state == "advisory"
    assert "busy" in second.reservations.get().message
    bed.sh("alpha", f"scancel {outside}")
    until(lambda: not bed.sh("alpha", "squeue -h"))
    bed.later(SiteCalendar)
    assert second.reservations.get().state == "reserved"

    # It comes back if it is deleted by hand, even when the portal was restored from a backup.
    bed.sh("alpha", f"scontrol delete reservation=gc-booking-{second.pk}")
    SiteCalendar.objects.update(generation=0)
    bed.later(SiteCalendar)
    assert f"gc-booking-{second.pk}" in reserved(bed)


def test_a_short_run_fits_in_a_short_booking_that_another_follows(bed):
    until(lambda: not bed.sh("alpha", "squeue -h"))
    booking = bookings.book(bed.ada, bed.event, {"alpha": 1}, 5, timezone.now())
    bookings.book(bed.bob, bed.event, {"alpha": 1}, 30, booking.ends_at)
    bed.settle()
    assert reserved(bed).count("gc-booking") == 2
    rig.assume_healthy(bed.site())
    PracticeRules.objects.create(event=bed.event, max_seconds=600)

    def started(seconds):
        code = io.BytesIO(b"import time; time.sleep(1)")
        run = runs.start(bed.ada, bed.event, "nap.py", code, Request(seconds=seconds))
        return step(run)

    long, short = started(600), started(120)
    assert (short.run.leader.wall_seconds, rig.finished(short.run.leader).wall_seconds in (180, 240)) == (
        270,
        True,
    )
    assert (step(short).state, booking.state) == ("done", "running")
    waits = jobs.progress(step(long))
    assert f"ends at {booking.ends_at:%H:%M} UTC, too soon for a run that may take 11 min" in waits
    long.run.jobs.all().delete()


def test_a_job_that_waits_behind_a_reservation_gives_its_slot_to_the_booked_team(bed):
    until(lambda: not bed.sh("alpha", "squeue -h"))
    bookings.book(bed.ada, bed.event, {"alpha": 1}, 30, timezone.now() + timedelta(minutes=25))
    bed.settle()
    site = rig.assume_healthy(bed.site())
    long = rig.advance_until(rig.probe_job(site, 3600), lambda job: "PENDING" in job.message)
    booking = bookings.book(bed.ada, bed.event, {"alpha": 1}, 15, timezone.now())
    bed.later(SiteCalendar)
    assert rig.finished(rig.probe_job(site, party=f"team:{booking.team_id}")).state == "done"
    long.refresh_from_db()
    assert (long.state, long.message[:23]) == ("lost", "A team has booked nodes")


def test_the_agent_keeps_to_its_policy_and_its_own(bed):
    site, ada, hour = bed.site(), bed.login(bed.ada).account, int(time.time()) + 3600
    bed.sh(
        "alpha", "scontrol create reservation=gc-booking-9 start=now+5days duration=5 users=root nodes=ALL"
    )

    def wish(key, start=0, hours=1, **fields):
        first = hour + start * 3600
        return {
            "id": key,
            "start": first,
            "end": first + hours * 3600,
            "nodes": 1,
            "accounts": [ada],
        } | fields

    def ask(generation, *wishes):
        reply = agent_client.ask(
            site, "reserve", replies.Reserved, generation=generation, reservations=wishes
        )
        return {int(key): answer["name"] or answer["message"] for key, answer in reply.reservations.items()}

    try:
        others = (wish(3, 2, accounts=["root"]), wish(4, 3, hours=5), wish(9, 10))
        assert ask(1, wish(2), *others) == {
            2: "gc-booking-2",
            3: "root is not one of the agent's accounts.",
            4: "The site's policy allows a reservation 240 minutes at most.",
            9: "The site has its own reservation called gc-booking-9.",
        }
        both = sorted([ada, bed.login(bed.bob).account])
        assert "caps the nodes" in ask(2, wish(1), wish(2, accounts=both))[1]
        assert f"Users={','.join(both)},judge " in reserved(bed)
        for generation, wishes, code in [
            (1, [], "stale"),
            (2, [], "stale"),
            (3, [wish(5, partition="batch Flags=MAINT")], "invalid"),
            (3, [wish(5, flags="MAINT")], "invalid"),
            (3, [wish(5, hours=-1)], "invalid"),
        ]:
            with pytest.raises(replies.AgentError) as refusal:
                ask(generation, *wishes)
            assert refusal.value.code == code
        bed.set_policy("alpha", "max_reserved_nodes", 0)
        bed.sh("alpha", "gridchallenge-agent enforce")
        assert "gc-booking-2" not in reserved(bed)
        bed.set_policy("alpha", "max_reserved_nodes", 1)
        assert ask(3, wish(2)) == {2: "gc-booking-2"}
        bed.sh("alpha", "scontrol create PartitionName=other Nodes=ALL")
        assert ask(4, wish(2, partition="other")) == {2: "gc-booking-2"}
        assert "PartitionName=other" in reserved(bed)
        generation = site.provisioning.generation + 1
        agent_client.ask(site, "teardown", replies.Reply, seconds=120, generation=generation, names=both)
        assert ("gc-booking-2" in reserved(bed), "gc-booking-9" in reserved(bed)) == (False, True)
    finally:
        bed.sh(
            "alpha", "scontrol delete reservation=gc-booking-9; scontrol delete PartitionName=other || true"
        )


def test_a_policy_without_reservations_is_advisory_and_a_process_cap_reaches_logins(bed):
    record = json.loads(bed.sh("alpha", f"cat {RECORD}"))
    older = {name: value for name, value in record.items() if not name.startswith(("reserv", "process"))}
    bed.lab.put("alpha", RECORD, json.dumps(older).encode(), 0o600)
    bed.sh("alpha", f"sed -i '/^max_reserv/d; /^reserv/d; /^max_process/d; s/ reserve / /' {POLICY}")
    Provisioning.objects.update(policy={})
    booking = bookings.book(bed.ada, bed.event, {"alpha": 1}, 30, timezone.now() + timedelta(hours=1))
    assert "has not answered yet" in booking.reservations.get().message
    bed.settle()
    assert booking.reservations.values_list("state", "message").get() == (
        "advisory",
        "The site's policy allows no reservations.",
    )

    before = over_ssh(bed, bed.ada, "ulimit -Hu")
    for cap, seen in ((100, "100"), (10**5, "4096"), (None, before), (64, "64")):
        interactive.InteractivePolicy.objects.update_or_create(site=bed.site(), defaults={"process_cap": cap})
        bed.later()
        assert over_ssh(bed, bed.ada, "ulimit -Hu") == seen
    assert "judge" not in bed.sh("alpha", f"cat {LIMITS}")
