"""Stations in this process, on loopback. One that offers a port where nothing listens can't be called."""

import asyncio
import select
import socket
from contextlib import ExitStack, closing

import pytest

from testbed.onsite.runner.distributed.network import addresses, forwarding, handshake, streams
from testbed.onsite.runner.distributed.network.node import Network
from testbed.onsite.runner.distributed.network.routes import Router
from testbed.onsite.runner.distributed.network.station import Station, name_of
from testbed.onsite.runner.job import Plan

SECRET = "the run's secret"


class Grid:
    def __init__(self, stack):
        self.stack, self.routers = stack, {}
        self.deaf = stack.enter_context(socket.socket())
        self.deaf.bind(("127.0.0.1", 0))

    def add(self, name):
        site, node = name.split("/")
        own = {"site": site} | ({} if node == "relay" else {"node": int(node)})
        station = self.stack.enter_context(closing(Station(own, SECRET, "127.0.0.1")))
        self.routers[name] = Router(station)
        return station

    def wire(self, calls):
        """`calls` has a word for each call that the networks allow, such as a/0>b/relay."""
        allowed = [tuple(word.split(">")) for word in calls.split()]
        stations = [
            self.add(name) for name in sorted({"a/0", "b/0", *(name for pair in allowed for name in pair)})
        ]
        for station in stations:
            seen = [
                other.place
                | ({} if (station.name, other.name) in allowed else {"port": self.deaf.getsockname()[1]})
                for other in stations
            ]
            nodes, relays = [one for one in seen if "node" in one], [one for one in seen if "node" not in one]
            station.do(self.routers[station.name].survey(nodes, relays))
        return self.routers["a/0"], self.routers["b/0"].station.place


@pytest.fixture
def grid():
    with ExitStack() as stack:
        yield Grid(stack)


INSIDE = "a/0>a/relay a/relay>a/0 b/0>b/relay b/relay>b/0"


@pytest.mark.parametrize(
    ("calls", "kind", "via"),
    [
        (f"{INSIDE} a/relay>b/relay a/0>b/0", "direct", []),
        (f"{INSIDE} a/relay>b/relay b/0>a/0", "reversed", []),
        (f"{INSIDE} a/relay>b/relay a/0>b/relay", "relayed", ["b"]),
        (f"{INSIDE} a/relay>b/0", "relayed", ["a"]),
        (f"{INSIDE} a/relay>b/relay", "relayed", ["a", "b"]),
        ("a/0>a/relay b/0>b/relay b/relay>a/relay", "relayed", ["a", "b"]),
        (f"{INSIDE} a/relay>c/0 b/relay>c/0", "relayed", ["a", "c", "b"]),
    ],
)
def test_the_shortest_route_is_found_and_carries_many_connections_at_once(grid, calls, kind, via):
    router, target = grid.wire(calls)

    async def echo(number):
        with await router.open(target, "echo") as connection:
            await streams.write(connection, b"%02d" % number)
            connection.shutdown(socket.SHUT_WR)
            return int(await streams.read(connection, 2)), await streams.read_some(connection)

    async def echoes():
        return await asyncio.gather(*map(echo, range(20)))

    assert router.station.do(router.find([target], 60)) == []
    assert router.station.do(echoes()) == [(number, b"") for number in range(20)]
    found = router.station.do(router.measure(target))
    assert (found["origin"], found["target"], found["kind"], found["via"]) == ("a", "b", kind, via)


def test_with_no_route_the_calls_that_failed_are_named(grid):
    router, target = grid.wire(INSIDE)
    assert router.station.do(router.find([target], 0)) == [target]
    assert "a/0 could not call b/relay at 127.0.0.1:" in router.why_unreachable("b")


def test_a_relay_that_has_gone_is_noticed(grid):
    router, target = grid.wire(f"{INSIDE} a/relay>b/relay")
    router.station.do(router.find([target], 60))
    assert router.station.do(router.broken()) == ""
    relay = grid.routers["b/relay"].station
    relay.do(relay._stop())
    assert router.station.do(router.broken()) == "b"


def test_a_relay_passes_connections_only_to_the_runs_stations(grid):
    router, _ = grid.wire(INSIDE)
    with pytest.raises(ConnectionError):
        router.station.do(router.station.open(["a/relay", "127.0.0.1"], "echo"))


@pytest.mark.parametrize(("secret", "called"), [("another run's", "a/relay"), (SECRET, "b/relay")])
def test_a_station_admits_only_calls_that_are_signed_and_meant_for_it(grid, secret, called):
    relay = grid.add("a/relay")
    with pytest.raises(ConnectionError):
        relay.do(handshake.call(secret, "a/0", called, ("127.0.0.1", relay.place["port"]), None))
    assert not relay.spares


def test_a_call_that_was_passed_on_from_another_address_is_refused(grid):
    relay = grid.add("a/relay")

    async def pass_on(listener):
        with (
            await streams.accept(listener) as caller,
            socket.create_connection(("127.0.0.1", relay.place["port"])) as onward,
        ):
            onward.setblocking(False)
            await streams.join(caller, onward)

    async def call(listener):
        relay.spawn(pass_on(listener))
        (await handshake.call(SECRET, "a/0", name_of(relay.place), listener.getsockname(), None)).close()

    with socket.create_server(("127.0.0.2", 0)) as listener:
        listener.setblocking(False)
        with pytest.raises(ConnectionError):
            relay.do(call(listener))
        relay.aliases = ["127.0.0.2"]  # As if its router did that.
        relay.do(call(listener))


def test_a_listener_without_the_secret_is_not_taken_for_a_station(grid):
    node = grid.add("a/0")

    async def answer(listener):
        with await streams.accept(listener) as caller:
            await streams.write(caller, bytes(48))
            while await streams.read_some(caller):
                pass

    async def call(listener):
        node.spawn(answer(listener))
        await handshake.call(SECRET, "a/0", "b/0", listener.getsockname(), None)

    with socket.create_server(("127.0.0.1", 0)) as listener:
        listener.setblocking(False)
        with pytest.raises(ConnectionError, match="not one of this run's"):
            node.do(call(listener))


def test_a_host_offers_its_interfaces_and_the_address_that_the_portal_knows(monkeypatch):
    names = {socket.gethostname(): ["127.0.1.1"], "login.example": ["192.0.2.1"]}
    monkeypatch.setattr(addresses, "resolved", names.get)
    monkeypatch.setattr(addresses, "of_interfaces", lambda: ["127.0.0.1", "10.0.0.1"])
    assert addresses.offered("0.0.0.0", "login.example") == (["192.0.2.1", "10.0.0.1"], ["192.0.2.1"])
    assert addresses.offered("10.0.0.1", "login.example") == (["10.0.0.1"], [])


def node_of(site):
    plan = Plan(site=site, leads=False, nodes=1, minimum=None, wait_seconds=60, secret=SECRET, loopback=True)
    return closing(Network(plan, 0))


def test_a_lab_node_on_the_loopback_calls_no_other_address(monkeypatch):
    monkeypatch.delattr(handshake, "call")
    with node_of("a") as node:
        node.survey([node.place, {"site": "b", "node": 0, "addresses": ["198.18.1.1"], "port": 4000}], [])
        assert "could not call b/0 at any address on the loopback" in node.unreachable(["b"]).log


def test_a_connection_beyond_the_limit_waits_for_another_to_close(monkeypatch):
    monkeypatch.setattr(forwarding, "MORE_CONNECTIONS", 0)
    with node_of("a") as node, node_of("b") as peer, ExitStack() as stack:
        places = [node.place, peer.place]
        for one in (node, peer):
            one.survey(places, [])
        node.find_routes([peer.place])

        async def greet(connection, _):
            await streams.write(connection, b"g")
            await streams.read_some(connection)

        peer.station.services["peer"] = greet
        forwarder = stack.enter_context(node.forwarding(places, 0, is_confined=False))
        first, second = (
            stack.enter_context(socket.create_connection(("127.0.0.1", forwarder.ports[1]), 120))
            for _ in range(2)
        )
        assert first.recv(1) == b"g"
        assert not select.select([second], [], [], 0.2)[0]
        first.close()
        assert second.recv(1) == b"g"
