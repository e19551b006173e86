"""Bookings and the process cap on a lab site with Slurm, from the portal to the scheduler."""

import json
import time
from datetime import timedelta

import pytest
from django.utils import timezone

from testbed.interactive import policy as interactive
from testbed.jobs import holds
from testbed.lab import SiteSpec
from testbed.models import Provisioning
from testbed.models.reservations import SiteCalendar
from testbed.provisioning import agent_link, replies
from testbed.reservations import admission, bookings
from tests.support import factories
from tests.support.portal import stock_ssh
from tests.testbed import rig
from tests.testbed.provisioning.testbeds import POLICY, Bed, running_lab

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


def eventually(condition):
    deadline = time.monotonic() + 120
    while not condition():
        assert time.monotonic() < deadline
        time.sleep(0.2)


def job_state(bed, job):
    return bed.sh("alpha", f"squeue -h -t all -j {job} -o %T").strip()


def test_a_booking_lets_its_team_in_and_keeps_others_out(bed):
    eventually(lambda: not bed.sh("alpha", "squeue -h"))
    booking = bookings.book(bed.ada, bed.event, {"alpha": 1}, 30, timezone.now())
    bed.settle()
    hold = booking.holds.get()
    assert (hold.state, hold.message, hold.reservation) == ("reserved", "", f"gc-booking-{booking.pk}")
    assert admission.reservation_for(bed.site(), f"team:{booking.team_id}") == hold.reservation
    assert f"Users={bed.login(bed.ada).account},judge " in reserved(bed)

    site = rig.assume_healthy(bed.site())
    rivals = rig.probe_job(site, party=f"team:{bed.bob.registrations.get().team_id}")
    assert rig.finished(rig.probe_job(site, party=f"team:{booking.team_id}")).state == "done"
    rivals.refresh_from_db()
    assert (rivals.state, holds.reason(rivals)[:23]) == ("queued", "A team has booked nodes")
    rivals.delete()

    submit = "sbatch --parsable -t 5 --wrap 'sleep 300'"
    outside = over_ssh(bed, bed.bob, submit)
    assert "denied" in over_ssh(bed, bed.bob, f"{submit} --reservation={hold.reservation}")
    inside = over_ssh(bed, bed.ada, f"{submit} --reservation={hold.reservation}")
    eventually(lambda: job_state(bed, inside) == "RUNNING")
    bed.later(SiteCalendar)  # A repeat disturbs nothing.
    assert (job_state(bed, inside), job_state(bed, outside)) == ("RUNNING", "PENDING")

    bookings.cancel(booking, bed.ada)
    bed.settle()
    assert hold.reservation not in reserved(bed)
    assert job_state(bed, inside) == "CANCELLED"
    eventually(lambda: job_state(bed, outside) == "RUNNING")
    assert not SiteCalendar.objects.get().has_reservations

    # Now the node is busy, so Slurm refuses. The portal asks again later.
    second = bookings.book(bed.ada, bed.event, {"alpha": 1}, 30, timezone.now())
    bed.settle()
    assert second.holds.get().state == "advisory"
    assert "busy" in second.holds.get().message
    bed.sh("alpha", f"scancel {outside}")
    eventually(lambda: not bed.sh("alpha", "squeue -h"))
    bed.later(SiteCalendar)
    assert second.holds.get().state == "reserved"

    # It comes back if it is deleted by hand, even when the portal was restored from a backup.
    bed.sh("alpha", f"scontrol delete reservation=gc-booking-{second.pk}")
    SiteCalendar.objects.update(generation=0)
    bed.later(SiteCalendar)
    assert f"gc-booking-{second.pk}" in reserved(bed)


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
        reply = agent_link.ask(site, "reserve", replies.Reserved, generation=generation, reservations=wishes)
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
        agent_link.ask(site, "teardown", replies.Reply, seconds=120, generation=generation, names=both)
        assert ("gc-booking-2" in reserved(bed), "gc-booking-9" in reserved(bed)) == (False, True)
    finally:
        bed.sh(
            "alpha", "scontrol delete reservation=gc-booking-9; scontrol delete PartitionName=other || true"
        )


def test_an_older_site_is_advisory_and_a_process_cap_reaches_logins(bed):
    record = json.loads(bed.sh("alpha", f"cat {RECORD}"))
    older = {name: value for name, value in record.items() if not name.startswith(("reserv", "process"))}
    bed.lab.put("alpha", RECORD, json.dumps(older).encode(), 0o600)
    bed.sh("alpha", f"sed -i '/^max_reserv/d; /^reserv/d; /^max_process/d; s/ reserve / /' {POLICY}")
    current = bed.site().provisioning.policy
    Provisioning.objects.update(
        policy={k: v for k, v in current.items() if "reserved" not in k and "cap" not in k}
    )
    booking = bookings.book(bed.ada, bed.event, {"alpha": 1}, 30, timezone.now() + timedelta(hours=1))
    assert "too old" in booking.holds.get().message
    bed.settle()
    assert booking.holds.values_list("state", "message").get() == (
        "advisory",
        "The site's policy allows no reservations.",
    )

    before = over_ssh(bed, bed.ada, "ulimit -Hu")
    for cap, seen in ((100, "100"), (10**5, "4096"), (None, before), (64, "64")):
        interactive.InteractivePolicy.objects.update_or_create(site=bed.site(), defaults={"process_cap": cap})
        bed.later()
        assert over_ssh(bed, bed.ada, "ulimit -Hu") == seen
    assert "judge" not in bed.sh("alpha", f"cat {LIMITS}")
