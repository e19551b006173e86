"""A real portal hands its mail to a real SMTP server, which wants STARTTLS and a password."""

import contextlib
import email
import email.policy
import ipaddress
import re
import socket
import ssl
from urllib.parse import quote

import pytest
import requests
from aiosmtpd.controller import Controller
from aiosmtpd.smtp import AuthResult
from cryptography import x509

from tests.support.credentials import pki
from tests.support.factories import PASSWORD
from tests.support.portal import RunningPortal
from tests.support.waiting import until

pytestmark = pytest.mark.slow
LOGIN = ("grid@example.org", "p@ss/word #1")
SENDER = "Grid Café <grid@example.org>"


class Greylisting:
    """Turns each recipient away once, as many servers do."""

    def __init__(self):
        self.seen, self.delivered = set(), []

    async def handle_RCPT(self, server, session, envelope, address, options):
        if address not in self.seen:
            self.seen.add(address)
            return "450 Try again later"
        envelope.rcpt_tos.append(address)
        return "250 OK"

    async def handle_DATA(self, server, session, envelope):
        self.delivered.append(envelope)
        return "250 OK"


def check_login(server, session, envelope, mechanism, given):
    return AuthResult(success=(given.login.decode(), given.password.decode()) == LOGIN, handled=False)


@contextlib.contextmanager
def mail_server(pem_file):
    host = x509.SubjectAlternativeName([x509.IPAddress(ipaddress.ip_address("127.0.0.1"))])
    holder = pki.issue("CN=Mail", extensions=[host])
    pem_file.write_text(holder.pem + holder.key_pem.decode())
    context = ssl.create_default_context(ssl.Purpose.CLIENT_AUTH)
    context.load_cert_chain(pem_file)
    with socket.create_server(("127.0.0.1", 0)) as free:
        port = free.getsockname()[1]
    strict = {"require_starttls": True, "auth_required": True, "authenticator": check_login}
    server = Controller(Greylisting(), "127.0.0.1", port, ready_timeout=60, tls_context=context, **strict)
    server.start()
    try:
        yield server
    finally:
        server.stop()


def submit(session, url, **values):
    hidden = re.findall(r'<input type="hidden" name="(\w+)" value="([^"]*)"', session.get(url).text)
    return session.post(url, dict(hidden) | values)


def test_a_confirmation_link_arrives_once_and_works(tmp_path):
    with mail_server(tmp_path / "mail.pem") as server:
        user, password = (quote(part, safe="") for part in LOGIN)
        env = {
            "EMAIL_URL": f"smtp+tls://{user}:{password}@127.0.0.1:{server.port}",
            "GRIDCHALLENGE_MAIL_FROM": SENDER,
            "SSL_CERT_FILE": str(tmp_path / "mail.pem"),
        }
        with RunningPortal(tmp_path, "serve", env=env) as portal, requests.Session() as session:
            session.trust_env = False
            details = {"name": "Zoë", "email": "zoe@example.org", "password1": PASSWORD}
            submit(session, f"{portal.url}/accounts/signup/", **details)
            assert "/login/" in session.get(f"{portal.url}/me/").url
            until(lambda: server.handler.delivered, 180, "the mail")
            envelope = server.handler.delivered[0]
            message = email.message_from_bytes(envelope.content, policy=email.policy.default)
            assert (envelope.mail_from, envelope.rcpt_tos) == (LOGIN[0], ["zoe@example.org"])
            assert (message["From"], message["To"]) == (SENDER, "zoe@example.org")
            submit(session, re.search(rf"{portal.url}/\S+", message.get_content())[0])
            assert "Zoë" in session.get(f"{portal.url}/me/").text
        assert len(server.handler.delivered) == 1
        assert not list(portal.data.glob("mail/*"))
