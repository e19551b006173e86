"""Requests to a real web server, as programs other than our client send them."""

import contextlib
import http.client
from urllib.parse import urlsplit


def send(portal, method, path, files=(), *, token=None, chunked=False):
    """`files` has each one's field, name (None for text) and content. Return the status and the text."""
    parts = []
    for field, name, content in files:
        named = f'; filename="{name}"' if name else ""
        head = f'--edge\r\nContent-Disposition: form-data; name="{field}"{named}\r\n\r\n'
        parts += [head.encode(), content, b"\r\n"]
    headers = {"Authorization": f"Bearer {token or portal.demo['participant']['token']}"}
    if parts:
        parts.append(b"--edge--\r\n")
        headers["Content-Type"] = "multipart/form-data; boundary=edge"
        if not chunked:
            headers["Content-Length"] = sum(map(len, parts))
    with contextlib.closing(http.client.HTTPConnection(urlsplit(portal.url).netloc, timeout=300)) as line:
        line.request(method, path, iter(parts) if parts else None, headers)
        response = line.getresponse()
        return response.status, response.read().decode()
