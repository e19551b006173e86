"""Posts alerts as Slack's incoming webhooks take them. A hook's address is a secret: no error quotes it."""

import contextlib
import html
import http.client
import ipaddress
import json
import socket
import ssl
import threading
from urllib.parse import urlsplit

from django.db import transaction

from accounts.core import work
from testbed.models import Monitoring, Site, SiteMonitoring, WebhookMessage

POST_SECONDS = 15


class WebhookError(Exception):
    pass


@transaction.atomic
def announce(site: Site, text: str) -> None:
    """Queue the text for the organisers' hook and the site's own."""
    shared, own = Monitoring.get().webhook, SiteMonitoring.of(site).webhook
    if shared:
        enqueue(None, text)
    if own and own != shared:
        enqueue(site, text)


def enqueue(site: Site | None, text: str) -> None:
    message = WebhookMessage.objects.create(site=site, text=text)
    work.schedule_now(WebhookMessage.objects.filter(pk=message.pk))


def deliver(lease: work.Lease[WebhookMessage]) -> None:
    message = lease.row
    same_hook = WebhookMessage.objects.filter(site=message.site).exclude(due_at=None)
    if same_hook.filter(pk__lt=message.pk).exists():
        lease.again_in(60)  # Keeps alerts in order, so that a recovery follows its failure.
        return
    if message.site:
        own = SiteMonitoring.of(message.site)
        url, may_be_private = own.webhook, own.webhook_may_be_private
    else:
        url, may_be_private = Monitoring.get().webhook, True
    try:
        if url:
            post(url, message.text, may_be_private=may_be_private)
    except WebhookError as error:
        work.retry_delivery(lease, error)
    else:
        WebhookMessage.objects.filter(site=message.site, pk__lte=message.pk).delete()
        work.schedule_now(same_hook)


def post(url: str, text: str, *, may_be_private: bool) -> None:
    """Follows no redirect, and reads nothing of the answer but its status."""
    # Escaped, a site's words can't become a link or call a whole channel.
    body = json.dumps({"text": html.escape(text, quote=False).replace("@", "@\u200b")}).encode()
    try:
        parts = urlsplit(url)
        host, port = parts.hostname or "", parts.port or (443 if parts.scheme == "https" else 80)
        with _connect(host, port, may_be_private) as plain, plain.dup() as handle:
            timer = threading.Timer(POST_SECONDS, _cut, [handle])
            timer.start()
            connection = http.client.HTTPConnection(host, port)
            try:
                is_secure = parts.scheme == "https"
                connection.sock = (
                    ssl.create_default_context().wrap_socket(plain, server_hostname=host)
                    if is_secure
                    else plain
                )
                headers = {"Host": parts.netloc, "Content-Type": "application/json"}
                path = (parts.path or "/") + (f"?{parts.query}" if parts.query else "")
                connection.request("POST", path, body, headers)
                status = connection.getresponse().status
            finally:
                timer.cancel()
                connection.close()
    except (OSError, ValueError, http.client.HTTPException) as error:
        cause = getattr(error, "strerror", None) or type(error).__name__
        raise WebhookError(f"The webhook can't be reached: {cause}.") from error
    if not 200 <= status < 300:
        raise WebhookError(f"The webhook answered with HTTP status {status}.")


def _connect(host: str, port: int, may_be_private: bool) -> socket.socket:
    """Connect to the very address that was checked, since a second look-up might give another."""
    addresses = [str(info[4][0]) for info in socket.getaddrinfo(host, port, type=socket.SOCK_STREAM)]
    if not (may_be_private or all(ipaddress.ip_address(address).is_global for address in addresses)):
        raise WebhookError("The webhook is on a private network. Only an organiser can set such a one.")
    for address in addresses[:-1][:3]:
        with contextlib.suppress(OSError):
            return socket.create_connection((address, port), POST_SECONDS)
    return socket.create_connection((addresses[-1], port), POST_SECONDS)


def _cut(link: socket.socket) -> None:
    with contextlib.suppress(OSError):
        link.shutdown(socket.SHUT_RDWR)
