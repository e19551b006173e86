"""The network between a lab's sites: one bridge, in a namespace that has no way to this machine's network."""

import subprocess
import sys
import threading
from contextlib import suppress
from ipaddress import IPv4Address

from testbed.lab.model import LabError
from testbed.lab.processes import check

HOLD = "ip link add wan type bridge && ip link set wan up && echo ready && exec sleep infinity"
QUEUE_PACKETS = 100_000  # netem drops what doesn't fit, and its default would limit the bandwidth.


class Wan:
    def __init__(self) -> None:
        self._holder: subprocess.Popen[bytes] | None = None  # It ends with the lab.
        self._lock = threading.Lock()

    def connect(self, host_pid: int, address: str, delay_ms: int) -> None:
        """Give a host the interface `wan`, which delays what it sends if the kernel has netem."""
        hub, packed = self._hub(), IPv4Address(address).packed
        port, mac = f"port{packed.hex()}", f"02:00:{packed.hex(':')}"  # Others remember it over a restart.
        with suppress(LabError):  # A stopped site's network takes a while to go, and answers until then.
            _in_network(hub, f"ip link delete {port}")
        _in_network(hub, f"ip link add {port} type veth peer name wan address {mac} netns {host_pid}")
        _in_network(hub, f"ip link set {port} master wan up")
        _in_network(host_pid, f"ip address add {address}/16 dev wan")
        _in_network(host_pid, "ip link set wan up")
        if delay_ms:
            try:
                _in_network(
                    host_pid, f"tc qdisc add dev wan root netem delay {delay_ms}ms limit {QUEUE_PACKETS}"
                )
            except LabError as error:
                print(f"{address} has no delay: {error}", file=sys.stderr, flush=True)

    def _hub(self) -> int:
        with self._lock:
            if not self._holder:
                command = ["unshare", "--net", "sh", "-c", HOLD]
                holder = subprocess.Popen(command, stdout=subprocess.PIPE, stderr=subprocess.STDOUT)
                assert holder.stdout
                with holder.stdout as output:
                    if (said := output.readline()) != b"ready\n":
                        holder.wait()
                        raise LabError(f"The sites can't be joined: {said.decode(errors='replace').strip()}")
                self._holder = holder
            return self._holder.pid


def _in_network(pid: int, command: str) -> None:
    check(["nsenter", f"--target={pid}", "--net", *command.split()], command)
