"""A practice job for runs across sites, and a program that uses all of its peers."""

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
