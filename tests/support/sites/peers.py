"""For runs across sites: a practice job, a program that uses all its peers, and the portal's barrier."""

import json

from tests.support.waiting import until

TELLING = 'import os; print(*(os.environ[f"GRIDCHALLENGE_{n}"] for n in ("RANK", "SIZE", "SITES")))'
# Each rank sends every other a megabyte and hangs up. The last is late to listen.
EXCHANGING = """import os, socket, threading, time
rank = int(os.environ["GRIDCHALLENGE_RANK"])
peers = [one.split(":") for one in os.environ["GRIDCHALLENGE_PEERS"].split(",")]
peers = [(host, int(port)) for host, port in peers]
def send(peer):
    while (link := socket.socket()).connect_ex(peer):
        time.sleep(0.01)
    with link:
        link.sendall(bytes([rank]) * 1_000_000)
for peer in peers[:rank] + peers[rank + 1 :]:
    threading.Thread(target=send, args=[peer]).start()
time.sleep(0.2 if rank == len(peers) - 1 else 0)
server = socket.create_server(peers[rank])
heard = [server.accept()[0].makefile("rb").read() for _ in peers[1:]]
print("heard", *sorted(data[0] for data in heard if data == data[:1] * 1_000_000))
"""
LIMITS = {"seconds": 100, "memory_mb": 256, "build_seconds": 100}
UNADORNED = {"arguments": [], "environment": {}, "input": None}


def practice(**limits):
    limits = LIMITS | {"processes": 128, "scratch_mb": 256} | limits
    return {"kind": "practice", "practice": UNADORNED | {"build": {}, "limits": limits}}


def read(path):
    until(lambda: path.exists() and path.read_text())
    return json.loads(path.read_text())


def release(*folders):
    until(
        lambda: all(
            (folder / "ready.json").exists() or (folder / "result.json").exists() for folder in folders
        )
    )
    assert [read(path) for folder in folders for path in folder.glob("result.json")] == []
    members = [node for folder in folders for node in read(folder / "ready.json")]
    for folder in folders:
        (folder / "go.json").write_text(json.dumps({"members": members}))


def results(*folders):
    return [read(folder / "result.json") for folder in folders]
