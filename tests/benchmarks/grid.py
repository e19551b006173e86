"""A run across the lab's nine sites, and its throughput between two private ones beside a plain `ssh -L`.

Every rank greets every other. Then a node of one private site sends to a node of another, through both front
ends. The same two functions send through an SSH tunnel between those front ends, before and after the run.

Then `objects-grid` is judged on one and on two sites, and at two sizes.
"""

import argparse
import json
import os
import statistics
import sys
import tempfile
import time
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import django

from testbed.lab import detect, grid_specs, state

GOAL = 0.8
PORT = 5001
TRANSFER = """
import os, socket, sys, time
def call(peer):
    while (link := socket.socket()).connect_ex(peer):
        link.close()
        time.sleep(0.01)
    return link
def receive(server, rounds):
    space = bytearray(1 << 20)
    for _ in range(rounds):
        with server.accept()[0] as link:
            link.sendall(b"r")
            total = 0
            while size := link.recv_into(space):
                total += size
            link.sendall(b"%d" % total)
def send(peer, rounds, megabytes):
    chunk = os.urandom(1_000_000)
    for _ in range(rounds):
        while not (link := call(peer)).recv(1):  # A tunnel accepts before the receiver listens.
            time.sleep(0.01)
        start = time.monotonic()
        for _ in range(megabytes):
            link.sendall(chunk)
        link.shutdown(socket.SHUT_WR)
        assert int(link.recv(20)) == megabytes * len(chunk)
        print("rate", megabytes / (time.monotonic() - start), flush=True)
"""
RANK = """
rank, (sender, receiver, rounds, megabytes) = int(os.environ["GRIDCHALLENGE_RANK"]), map(int, sys.argv[1:])
peers = [one.split(":") for one in os.environ["GRIDCHALLENGE_PEERS"].split(",")]
peers = [(host, int(port)) for host, port in peers]
server = socket.create_server(peers[rank])
for peer in peers[:rank] + peers[rank + 1 :]:
    call(peer).sendall(bytes([rank]))
assert len({server.accept()[0].recv(1) for _ in peers[1:]}) == len(peers) - 1
if rank == receiver:
    call(peers[sender]).close()
    receive(server, rounds)
if rank == sender:
    server.accept()
    send(peers[receiver], rounds, megabytes)
"""
LIMITS = {"seconds": 600, "memory_mb": 256, "processes": 16, "scratch_mb": 16, "build_seconds": 120}


def rates(printed):
    return [float(line.split()[1]) for line in printed.splitlines() if line.startswith("rate ")]


def through_relays(sites, arguments):
    """The rates in MB/s, and the seconds from queueing the run to its end."""
    from testbed import tasks
    from testbed.formats.job_specs import PracticeSpec, ShapeSpec
    from testbed.jobs import following, runs
    from testbed.schedulers.shapes import Shape

    def pack(bundle):
        runs.add_files(bundle, "entries/program", {"main.py": (TRANSFER + RANK).encode()})

    program = {"arguments": list(map(str, arguments)), "environment": {}, "build": {}, "input": None}
    spec = PracticeSpec(
        practice=program | {"limits": LIMITS}, shape=ShapeSpec.of(Shape()), follow=["output.log"]
    )
    start, run = time.monotonic(), runs.start(sites, runs.Request(spec, 900), pack)
    while not run.is_finished:
        tasks.coordinate_run(run.pk)  # These do nothing until they are due.
        for site in sites:
            tasks.advance_jobs(site.job_queue.pk)
        time.sleep(1)  # The portal dispatches due work every second.
        run.refresh_from_db()
    assert run.state == "done", runs.fault(run)
    jobs = list(run.jobs.all())
    printed = "".join(following.read(job, "output.log").decode() for job in jobs)
    assert {(job.report.practice.state, job.report.isolation) for job in jobs} == {("done", "sandbox")}, (
        printed
    )
    return rates(printed), time.monotonic() - start


def open_tunnel(lab, near, far):
    """From the near front end to the far one, and on to its node. It ends with the lab."""
    from tests.support.sites import rig

    key = rig.root(
        lab, near.name, "ssh-keygen -q -t ed25519 -N '' -f tunnel; cat tunnel.pub", user=state.JUDGE
    )
    lab.authorize_judge(far.name, key)
    lab.put(near.name, "/etc/ssh/ssh_known_hosts2", f"{far.wan_address} {far.host_key}\n".encode())
    options = "-fN -i tunnel -o BatchMode=yes -o ExitOnForwardFailure=yes"
    forward = f"-L {state.FRONT_END_ADDRESS}:{PORT}:{far.nodes[0]}:{PORT}"
    rig.root(lab, near.name, f"ssh {options} {forward} {far.wan_address} >/dev/null", user=state.JUDGE)


def through_tunnel(lab, near, far, rounds, megabytes):
    def on_node(site, call):
        argv = [site.python, "-c", TRANSFER + call]
        done = lab.run(site.name, argv, user=state.JUDGE, node=site.nodes[0], timeout=600)
        assert done.returncode == 0, done.stderr
        return done.stdout.decode()

    with ThreadPoolExecutor(1) as pool:
        pool.submit(on_node, far, f"receive(socket.create_server(('', {PORT})), {rounds})")
        return rates(on_node(near, f"send({(state.FRONT_END_ADDRESS, PORT)}, {rounds}, {megabytes})"))


def measure(folder, rounds, megabytes):
    from testbed.models import Route
    from tests.support.sites import rig

    load = os.getloadavg()[0]
    with rig.running_lab(folder, *grid_specs()) as lab:
        *_, near, far = listed = lab.sites()
        sites = [rig.assume_healthy(rig.enrol(lab, site.name)) for site in listed]
        open_tunnel(lab, near, far)
        tunnelled = through_tunnel(lab, near, far, rounds // 2, megabytes)
        relayed, seconds = through_relays(sites, [listed.index(near), listed.index(far), rounds, megabytes])
        tunnelled += through_tunnel(lab, near, far, rounds - rounds // 2, megabytes)
        assert len(relayed) == len(tunnelled) == rounds
        route = Route.objects.get(origin__name=near.name, target__name=far.name)
        assert route.via == [near.name, far.name]
        return {
            "sites": len(sites),
            "private_sites": sum(site.wan == "private" for site in listed),
            "direct_pairs": Route.objects.exclude(kind="relayed").count(),
            "relayed_pairs": Route.objects.filter(kind="relayed").count(),
            "has_delay": "netem" in rig.root(lab, near.name, "tc qdisc show dev wan"),
            "run_seconds": round(seconds, 1),
            "relay_round_trip_ms": round(route.round_trip_ms, 2),
            "relay_mb_per_second": round(statistics.median(relayed)),
            "ssh_mb_per_second": round(statistics.median(tunnelled)),
            "relay_vs_ssh": round(statistics.median(relayed) / statistics.median(tunnelled), 2),
            "goal": GOAL,
            "load_before": round(load, 2),
        }


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--rounds", type=int, default=6)
    parser.add_argument("--megabytes", type=int, default=500, help="sent in each round")
    args = parser.parse_args()
    if min(args.rounds, args.megabytes) < 1:
        parser.error("--rounds and --megabytes take a positive number")
    if detect().mode not in ("root", "rootless"):
        sys.exit(f"This benchmark needs a lab with separate sites. {detect().reason}")
    goals = f"relay_vs_ssh >= {GOAL}, speedup_two_sites >= 1.7 and node_memory_10x <= 1.2"
    print(f"This takes about two minutes. The goals are {goals}.", flush=True)
    with tempfile.TemporaryDirectory() as name:
        os.environ.update(GRIDCHALLENGE_DATA=f"{name}/data", DJANGO_SETTINGS_MODULE="portal.settings")
        for variable in ("DATABASE_URL", "REDIS_URL"):  # Never a real portal's.
            os.environ.pop(variable, None)
        django.setup()
        from accounts.core import work
        from portal.demo import new_database
        from tests.support import grid_scaling

        work.send_task = lambda *_: None  # This process is the worker, so there is nobody to prompt.
        new_database.create_tables()
        figures = measure(Path(name), args.rounds, args.megabytes)
        for part in (grid_scaling.costs, grid_scaling.node_memory, grid_scaling.speedup):
            (folder := Path(name, part.__name__)).mkdir()
            figures |= part(folder)
        print(json.dumps(figures))


if __name__ == "__main__":
    main()
