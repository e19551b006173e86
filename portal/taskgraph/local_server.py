"""Serves the task graph on loopback, without Django. Other users of the machine can't guess its address."""

import html
import json
import secrets
import sys
from collections.abc import Callable
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path
from typing import Any
from urllib.parse import parse_qs

from portal.taskgraph import lines

STATIC = Path(__file__).parent.parent / "static"
SAMPLE = STATIC / "monitor" / "cholesky.py"
TYPES = {".css": "text/css", ".js": "text/javascript", ".svg": "image/svg+xml"}
HEADERS = {
    "Content-Security-Policy": "default-src 'self'; base-uri 'none'; frame-ancestors 'none'",
    "Cache-Control": "no-store",
    "Referrer-Policy": "no-referrer",
    "X-Content-Type-Options": "nosniff",
}
PAGE = """<!doctype html>
<html lang="en">
<meta charset="utf-8">
<meta name="viewport" content="width=device-width, initial-scale=1">
<title>{title} · Grid Challenge</title>
<link rel="icon" href="logo.svg">
<link rel="stylesheet" href="portal.css">
<link rel="stylesheet" href="monitor.css">
<script type="module" src="monitor/view.js"></script>
<main>
<h1>Task graph</h1>
<p class="lead"><code>{title}</code></p>
<section class="card"><task-graph feed="feed"></task-graph></section>
</main>
</html>
"""


class LocalServer(ThreadingHTTPServer):
    def __init__(self, title: str, piece: Callable[[int], lines.Piece], port: int = 0) -> None:
        super().__init__(("127.0.0.1", port), _Handler)
        self.piece = piece
        self.prefix = f"/{secrets.token_urlsafe(24)}/"
        self.url = f"http://127.0.0.1:{self.server_port}{self.prefix}"
        paths = [STATIC / name for name in ("logo.svg", "portal.css", "monitor.css")]
        self.files = {
            path.relative_to(STATIC).as_posix(): (TYPES[path.suffix], path.read_bytes())
            for path in [*paths, *STATIC.glob("monitor/*.js")]
        }
        self.files[""] = ("text/html", PAGE.format(title=html.escape(title)).encode(errors="replace"))

    def handle_error(self, request: Any, client_address: Any) -> None:
        if not isinstance(sys.exception(), ConnectionError):  # That is a tab being closed.
            super().handle_error(request, client_address)


class _Handler(BaseHTTPRequestHandler):
    server: LocalServer
    timeout = 60

    def do_GET(self) -> None:
        path, _, query = self.path.partition("?")
        prefix = self.server.prefix
        is_ours = secrets.compare_digest(path[: len(prefix)].encode(), prefix.encode())
        name = path[len(prefix) :]
        if is_ours and name in self.server.files:
            self._send(200, *self.server.files[name])
        elif not is_ours or name != "feed":
            self._send(404, "text/plain", b"Use the whole address that gridchallenge monitor printed.")
        elif (offset := lines.parse_offset(parse_qs(query).get("offset", ["0"])[0])) is None:
            self._send(400, "text/plain", lines.BAD_OFFSET.encode())
        else:
            self._send(200, "application/json", json.dumps(vars(self.server.piece(offset))).encode())

    def _send(self, status: int, kind: str, body: bytes) -> None:
        self.send_response(status)
        content = {"Content-Type": f"{kind}; charset=utf-8", "Content-Length": str(len(body))}
        for name, value in (HEADERS | content).items():
            self.send_header(name, value)
        self.end_headers()
        self.wfile.write(body)

    def log_message(self, format: str, *args: Any) -> None:
        """Polls would fill the terminal."""
