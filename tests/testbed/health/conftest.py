import http.server
import json
import threading

import pytest


class Hook(http.server.BaseHTTPRequestHandler):
    def do_POST(self):
        body = json.loads(self.rfile.read(int(self.headers["Content-Length"])))
        if self.server.status == 200 and self.headers["Content-Type"] == "application/json":
            self.server.texts.append(body["text"])
        self.send_response(self.server.status)
        self.send_header("Location", self.server.url)
        self.end_headers()

    def log_message(self, *_):
        pass


@pytest.fixture
def hook():
    """A webhook on loopback. It answers with `status`, and keeps what it accepted in `texts`."""
    with http.server.HTTPServer(("127.0.0.1", 0), Hook) as server:
        server.url, server.status, server.texts = f"http://127.0.0.1:{server.server_port}/T0/secret", 200, []
        threading.Thread(target=server.serve_forever, args=(0.02,), daemon=True).start()
        yield server
        server.shutdown()
