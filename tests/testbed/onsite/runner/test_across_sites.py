"""The runners' side alone, as processes on this machine, with the test in the portal's place."""

import json
import select
import signal
import socket
from contextlib import closing

import pytest

from testbed.onsite.runner.distributed.network.station import Station
from tests.support.sites import shaped_problem
from tests.support.sites.peers import EXCHANGING, practice, read, release, results
from tests.support.sites.runner import SYSTEM, verdicts, without_namespaces
from tests.support.sites.shaped_problem import script
from tests.support.waiting import until

pytestmark = pytest.mark.slow
AWAITING_A_TASK = """import os, time
print("started", flush=True)
while not os.path.getsize(os.environ["GRIDCHALLENGE_TASKS"]):
    time.sleep(0.05)
"""
OLD_KERNEL = [*without_namespaces("net"), "setarch", "--uname-2.6"]


def test_a_practice_run_has_the_limits_of_its_job(start):
    source = "import time; open('/tmp/large', 'wb').write(bytes(4 << 20)); time.sleep(100)"
    sites = [start(name, source=source, fields=practice(scratch_mb=1)) for name in ("alpha", "beta")]
    release(*sites)
    assert [result["practice"]["state"] for result in results(*sites)] == ["failed"] * 2
    for folder in sites:
        assert "more than 1 MB" in (folder / "output.log").read_text()


def test_a_kind_of_job_that_the_runner_lacks_is_the_sites_fault_and_so_is_retried(start):
    fault = read(start("alpha", fields={"kind": "spanning"}) / "result.json")["fault"]
    assert (fault["kind"], "'spanning' is not a kind of job" in fault["message"]) == ("site", True)


def test_a_site_that_cannot_be_reached_has_a_code(start):
    alpha = start("alpha", gather_seconds=1)
    (first,) = read(alpha / "ready.json")
    with socket.socket() as deaf:
        deaf.bind(("127.0.0.1", 0))
        gone = first | {"site": "gone", "port": deaf.getsockname()[1]}
        (alpha / "go.json").write_text(json.dumps({"members": [first, gone]}))
        fault = read(alpha / "result.json")["fault"]
    assert (fault["kind"], fault["code"]) == ("site", "sites_unreachable")
    assert fault["message"] == "The nodes of alpha can't reach those of gone."


def test_ranks_follow_sites_and_nodes_and_a_site_that_went_after_the_barrier_is_dropped(start):
    alpha, beta = (start(name, 2, minimum=2, gather_seconds=10) for name in ("alpha", "beta"))
    first, last = read(alpha / "ready.json"), read(beta / "ready.json")
    with socket.socket() as deaf:
        deaf.bind(("127.0.0.1", 0))
        gone = [node | {"site": "gone", "port": deaf.getsockname()[1]} for node in first]
        with socket.create_connection(("127.0.0.1", first[0]["port"])) as stray:
            stray.sendall(b'unsigned {"rank": 4}\n')
        for folder in (alpha, beta):
            (folder / "go.json").write_text(json.dumps({"members": first + gone + last}))
        ended = results(alpha, beta)
    assert [(result["fault"], result["practice"]["state"]) for result in ended] == [(None, "done")] * 2
    for folder, ranks in ((alpha, "01"), (beta, "23")):
        for rank in ranks:
            assert f"{rank} 4 alpha,alpha,beta,beta" in (folder / "output.log").read_text()


def test_a_rank_that_fails_leaves_the_others_to_their_time_limit(start):
    source = "import os, time; os._exit(7) if os.environ['GRIDCHALLENGE_RANK'] == '0' else time.sleep(100)"
    alpha, beta = (start(name, source=source, fields=practice(seconds=3)) for name in ("alpha", "beta"))
    release(alpha, beta)
    for result in results(alpha, beta):
        assert result["practice"]["state"] == "failed"
        assert [(one["site"], one["succeeded"]) for one in result["ranks"]] == [
            ("alpha", False),
            ("beta", False),
        ]
    assert (alpha / "output.log").read_text() == "[Rank 0 of 2 exited with status 7.]\n"
    assert (beta / "output.log").read_text() == "[Rank 1 of 2 passed the time limit of 3 s.]\n"


@pytest.mark.parametrize("ending", [signal.SIGTERM, signal.SIGKILL])
@pytest.mark.parametrize("minimum", [1, None], ids=["as-is", "all-or-nothing"])
def test_the_leader_is_lost_while_the_program_runs(start, runners, minimum, ending):
    alpha, beta = (start(name, minimum=minimum, source=AWAITING_A_TASK) for name in ("alpha", "beta"))
    release(alpha, beta)
    until(lambda: all((folder / "output.log").exists() for folder in (alpha, beta)))
    runners[0].send_signal(ending)
    runners[0].wait()
    if minimum:
        (beta / "tasks.jsonl").write_text("{}")
        assert read(beta / "result.json")["practice"]["state"] == "done"
        assert "[Rank 1 of 2 ended after" in (beta / "output.log").read_text()
    else:
        fault = read(beta / "result.json")["fault"]
        assert (fault["kind"], "alpha" in fault["message"]) == ("site", True)


def test_a_relay_that_is_lost_is_a_fault_even_if_the_program_succeeds(start):
    sites = [start(name, source=AWAITING_A_TASK) for name in ("alpha", "beta", "gamma")]
    members = [read(folder / "ready.json")[0] for folder in sites]
    with socket.socket() as deaf, closing(Station({"site": "beta"}, "s", "127.0.0.1")) as relay:
        deaf.bind(("127.0.0.1", 0))
        relay.do(relay.survey(members))
        # Only the leader can be called, so its links don't need the relay.
        seen = members[:1] + [one | {"port": deaf.getsockname()[1]} for one in members[1:]]
        for folder in sites:
            (folder / "go.json").write_text(json.dumps({"members": seen, "relays": [relay.place]}))
        until(lambda: all((folder / "output.log").exists() for folder in sites))
    for folder in sites:
        (folder / "tasks.jsonl").write_text("{}")
    fault = read(sites[0] / "result.json")["fault"]
    assert (fault["kind"], "lost its route" in fault["message"]) == ("site", True)


def test_entries_are_judged_on_inputs_that_each_site_makes(start):
    reads = "assert open(sys.argv[1]).read() == '2\\n'\n"
    entries = {
        "right": script(f"{reads}print(*range(2)) if rank == 0 else time.sleep(0.5)"),
        "prints_elsewhere": script("print(rank)"),
        "fails_elsewhere": script("sys.exit(7) if rank else time.sleep(100)"),
    }
    files = shaped_problem.job(entries, type="multiple", count=2, nodes=2, is_trial=True)
    fields = json.loads(files.pop("job.json"))
    del fields["machine_lock"]
    alpha, beta = (start(name, fields=fields, files=files) for name in ("alpha", "beta"))
    release(alpha, beta)
    leader, follower = results(alpha, beta)
    assert (leader["fault"], follower["fault"], follower["entries"]) == (None, None, {})
    assert list(verdicts(leader).values()) == ["accepted", "wrong_answer", "crashed"]
    assert leader["entries"]["right"]["rounds"][0]["seconds"] > 0.5
    assert (leader["sites"], list(leader["other_sites"])) == (["alpha", "beta"], ["rank 1"])


def test_a_leader_with_as_many_files_open_as_a_thousand_nodes_need(start):
    crowding = 'ulimit -n 2048; for n in $(seq 3 1100); do eval "exec $n</dev/null"; done; exec "$@"'
    alpha = start("alpha", source=EXCHANGING, prefix=["bash", "-c", crowding, "bash"])
    beta = start("beta", source=EXCHANGING)
    release(alpha, beta)
    assert [(one["fault"], one["practice"]["state"]) for one in results(alpha, beta)] == [(None, "done")] * 2


def without_bubblewrap(folder):
    folder.mkdir()
    (folder / "bwrap").write_text('#!/bin/sh\n[ "$1" = --help ]\n')  # It knows none of the options.
    (folder / "bwrap").chmod(0o755)
    return ["env", f"PATH={folder}:{SYSTEM['PATH']}"]


def test_under_each_sandbox_a_program_reaches_its_peers_and_nothing_else(start, tmp_path):
    with socket.create_server(("127.0.0.1", 0)) as shell:
        source = f"{EXCHANGING}print('refused', bool(socket.socket().connect_ex({shell.getsockname()})))"
        kinds = {
            "alpha": [],
            "beta": without_namespaces("net"),
            "gamma": without_bubblewrap(tmp_path / "bin"),
        }
        sites = [start(name, source=source, prefix=prefix) for name, prefix in kinds.items()]
        release(*sites)
        ended = results(*sites)
        assert not select.select([shell], [], [], 0)[0]
    assert [(one["fault"], one["isolation"]) for one in ended] == [(None, "sandbox")] * 3
    assert [one["sandbox_kind"] for one in ended] == ["bubblewrap", "bubblewrap+filter", "builtin"]
    for folder, heard in zip(sites, ("1 2", "0 2", "0 1"), strict=True):
        assert (folder / "output.log").read_text().startswith(f"heard {heard}\nrefused True\n")


def test_a_node_with_no_loopback_to_give_needs_the_network_and_every_result_says_so(start):
    fault = read(start("refusing", prefix=OLD_KERNEL) / "result.json")["fault"]
    assert (fault["kind"], "shape.network = true" in fault["message"]) == ("site", True)
    allowed = {"source": EXCHANGING, "fields": practice() | {"shape": {"network": True}}}
    alpha, beta = start("alpha", **allowed), start("beta", prefix=OLD_KERNEL, **allowed)
    release(alpha, beta)
    for result in results(alpha, beta):
        assert (result["isolation"], result["practice"]["state"]) == ("network", "done")
    assert (beta / "output.log").read_text().startswith("heard 0\n")
