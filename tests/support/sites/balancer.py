"""A load balancer on the loopback, which gives each connection to the next of some ports."""

import contextlib
import itertools
import select
import socket
import socketserver
import threading


@contextlib.contextmanager
def balancing(*ports):
    turns = itertools.cycle(ports)

    class Relay(socketserver.BaseRequestHandler):
        def handle(self):
            with contextlib.suppress(OSError), socket.create_connection(("127.0.0.1", next(turns))) as node:
                other = {node: self.request, self.request: node}
                while data := (end := select.select([*other], [], [])[0][0]).recv(65536):
                    other[end].sendall(data)

    with socketserver.ThreadingTCPServer(("127.0.0.1", 0), Relay) as server:
        server.daemon_threads = True
        threading.Thread(target=server.serve_forever, args=[0.05], daemon=True).start()
        try:
            yield server.server_address[1]
        finally:
            server.shutdown()
