"""Task graphs for tests and benchmarks, served as `gridchallenge monitor` serves them."""

import contextlib
import json
import threading

from portal.taskgraph.local_server import LocalServer


def encode(*records):
    return "".join(json.dumps(record) + "\n" for record in records).encode()


@contextlib.contextmanager
def served(piece):
    with LocalServer("alpha:tasks.jsonl", piece) as server:
        threading.Thread(target=server.serve_forever, args=[0.05], daemon=True).start()
        try:
            yield server.url
        finally:
            server.shutdown()
