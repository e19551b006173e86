"""Talks to a portal's /api/v1, with the standard library so that commands start quickly."""

import contextlib
import dataclasses
import http.client
import io
import json
import os
import re
import secrets
import sys
import time
import urllib.error
import urllib.parse
import urllib.request
from collections.abc import Iterator
from pathlib import Path
from typing import Any, BinaryIO

from accounts import private_files
from portal.server.errors import CommandError

TIMEOUT_SECONDS = 120
POLL_SECONDS = 0.5
RESTART_SECONDS = 120  # How long to wait for a portal that is restarting.
CHUNK_BYTES = 256 * 1024
LOOPBACK = ("localhost", "127.0.0.1", "::1")


class Unreachable(CommandError):
    """The portal didn't answer, or failed. The request may be tried again."""


@dataclasses.dataclass(frozen=True)
class Upload:
    name: str
    content: bytes | BinaryIO  # A file may be large, so it is read only while it is sent, and then closed.

    @classmethod
    def open(cls, path: str, limit: int, limit_name: str) -> "Upload":
        with contextlib.suppress(OSError):  # read_file says why.
            if path != "-" and os.path.isfile(path) and 0 < os.path.getsize(path) <= limit:
                return cls(Path(path).name, open(path, "rb"))
        # A pipe's size is known only at its end.
        return cls("input" if path == "-" else Path(path).name, read_file(path, limit, limit_name))


@dataclasses.dataclass(frozen=True)
class Client:
    url: str
    token: str = dataclasses.field(default="", repr=False)

    @classmethod
    def configured(cls, *, token_required: bool = True) -> "Client":
        saved = _saved_login()
        url = normal_url(os.environ.get("GRIDCHALLENGE_URL") or saved.get("url", ""))
        # A saved token goes only to the portal that it came from.
        token = os.environ.get("GRIDCHALLENGE_TOKEN") or (saved["token"] if saved.get("url") == url else "")
        if token_required and not token:
            raise CommandError(f"Run `gridchallenge login {url}`, or set GRIDCHALLENGE_TOKEN.")
        return cls(url, token.strip())

    def save(self) -> Path:
        private_files.write(login_path(), json.dumps({"version": 1, **dataclasses.asdict(self)}).encode())
        return login_path()

    def call(
        self, method: str, route: str, upload: Upload | None = None, **query: str | None
    ) -> dict[str, Any]:
        with self.open(method, route, upload, {}, **query) as response:
            return dict(json.load(response))

    @contextlib.contextmanager
    def open(
        self, method: str, route: str, upload: Upload | None, headers: dict[str, str], **query: str | None
    ) -> Iterator[http.client.HTTPResponse]:
        """Yield the response, for the caller to read. A failure, in reading too, becomes a CommandError."""
        given = urllib.parse.urlencode({k: v for k, v in query.items() if v is not None}, errors="replace")
        request = urllib.request.Request(
            f"{self.url}/api/v1/{route}{'?' + given if given else ''}", headers=headers, method=method
        )
        if self.token:
            if not (self.token.isascii() and self.token.isprintable()):
                raise CommandError("That is not a token. Make one on the portal's API tokens page.")
            request.add_unredirected_header("Authorization", f"Bearer {self.token}")
        if upload:
            _attach(request, upload)
        proxies: dict[str, str] | None = {} if urllib.parse.urlsplit(self.url).hostname in LOOPBACK else None
        opener = urllib.request.build_opener(urllib.request.ProxyHandler(proxies), _NoRedirects)
        try:
            with opener.open(request, timeout=TIMEOUT_SECONDS) as response:
                yield response
        except urllib.error.HTTPError as error:
            raise _refusal(self.url, error) from error
        except (OSError, http.client.HTTPException) as error:
            raise Unreachable(f"Can't reach {self.url}: {getattr(error, 'reason', error)}.") from error
        except (ValueError, TypeError) as error:
            raise CommandError(f"{self.url} doesn't answer like a Grid Challenge portal.") from error

    def listing(self, route: str, **query: str | None) -> dict[str, Any]:
        """The last page's reply, with the rows of all the pages under the route's name."""
        rows: dict[int, dict[str, Any]] = {}
        page = 1
        while page:
            reply = self.call("GET", route, None, page=str(page), **query)
            rows |= {row["id"]: row for row in reply[route]}  # A new row shifts the pages.
            page = reply["next_page"]
        return reply | {route: list(rows.values())}

    def get_patiently(self, route: str, advice: str, **query: str | None) -> dict[str, Any]:
        """GET, retrying while the portal restarts. `advice` is for the user if it doesn't come back."""
        deadline = time.monotonic() + RESTART_SECONDS
        while True:
            try:
                return self.call("GET", route, None, **query)
            except Unreachable as error:
                if time.monotonic() > deadline:
                    raise Unreachable(f"{error} {advice}") from error
            time.sleep(POLL_SECONDS)


def read_file(path: str, limit: int, limit_name: str) -> bytes:
    try:
        with open(sys.stdin.fileno() if path == "-" else path, "rb", closefd=path != "-") as file:
            content = file.read(limit + 1)
    except OSError as error:
        raise CommandError(f"Can't read {path}: {error.strerror}.") from error
    if len(content) > limit:
        raise CommandError(f"{path} is larger than the limit of {limit_name}.")
    return content


def numbered(route: str, number: int, listed_by: str) -> str:
    """The route of one item. An impossible number is refused here, where the message can be clearer."""
    if not 0 <= number < 2**63:
        raise CommandError(f"Nothing has the number {number}. `gridchallenge {listed_by}` lists yours.")
    return f"{route}/{number}"


def site_route(name: str) -> str:
    """The name is checked, not quoted: servers read %2F as a slash, and proxies resolve dots."""
    if not re.fullmatch(r"[\w-]{1,100}", name, re.ASCII):
        raise CommandError(f"{name!r} is not a site's name. `gridchallenge status` lists them.")
    return f"me/sites/{name}"


def normal_url(text: str) -> str:
    url = text.strip().rstrip("/").removesuffix("/api/v1")
    if not url:
        raise CommandError("Run `gridchallenge login URL`, or set GRIDCHALLENGE_URL and GRIDCHALLENGE_TOKEN.")
    try:
        if "://" not in url:
            url = f"{'http' if urllib.parse.urlsplit('//' + url).hostname in LOOPBACK else 'https'}://{url}"
        parts = urllib.parse.urlsplit(url)
        usable = parts.scheme in ("http", "https") and parts.hostname and parts.port != 0
    except ValueError:
        usable = False
    if not usable:
        raise CommandError(f"{text} is not a portal's address, such as https://contest.example.org.")
    return url


def login_path() -> Path:
    return Path(os.environ.get("XDG_CONFIG_HOME") or Path.home() / ".config") / "gridchallenge" / "login.json"


class _NoRedirects(urllib.request.HTTPRedirectHandler):
    """Following a redirect would turn an upload into a GET."""

    def redirect_request(self, *args: Any, **kwargs: Any) -> None:
        return None


def _saved_login() -> dict[str, str]:
    try:
        saved = json.loads(login_path().read_bytes())
        return {"url": saved["url"], "token": saved["token"]}
    except (OSError, ValueError, KeyError, TypeError):
        return {}


def _attach(request: urllib.request.Request, upload: Upload) -> None:
    boundary = secrets.token_hex(16)
    name = "".join(c if c.isprintable() and c not in '"\\' else "_" for c in upload.name)
    head = f'--{boundary}\r\nContent-Disposition: form-data; name="file"; filename="{name}"\r\n\r\n'.encode()
    tail = f"\r\n--{boundary}--\r\n".encode()
    file = io.BytesIO(upload.content) if isinstance(upload.content, bytes) else upload.content
    size = file.seek(0, os.SEEK_END)

    def body() -> Iterator[bytes]:
        with file:
            yield head
            file.seek(0)
            while chunk := file.read(min(CHUNK_BYTES, size - file.tell())):
                yield chunk
            if not size == file.tell() == file.seek(0, os.SEEK_END):
                raise CommandError(f"{upload.name} changed while it was being sent. Send it again.")
        yield tail

    request.data = body()
    request.add_header("Content-Type", f"multipart/form-data; boundary={boundary}")
    request.add_header("Content-Length", str(len(head) + size + len(tail)))


def _refusal(url: str, error: urllib.error.HTTPError) -> CommandError:
    try:
        return CommandError(str(json.load(error)["detail"]))
    except (ValueError, KeyError, TypeError, OSError):
        moved = f" It points to {error.headers['Location']}." if error.headers["Location"] else ""
        advice = " Give the portal's own address, not that of a page." if error.code == 404 else moved
        kind = Unreachable if error.code >= 500 else CommandError
        return kind(f"{url} answered {error.code} {error.reason}.{advice}")
