"""Against a real provider (Authlib behind Flask) on loopback."""

import socket
import threading

import oidc_provider_mock
import pytest
import requests
from django.core.exceptions import ImproperlyConfigured
from django.test import Client
from werkzeug.serving import make_server

from accounts.auth.settings import oidc_providers
from accounts.models import Person
from accounts.people import addresses, tokens
from tests.support import factories
from tests.support.people import log_in, sign_up, text, who
from tests.support.second_factor import set_up

pytestmark = pytest.mark.filterwarnings("ignore::authlib.deprecate.AuthlibDeprecationWarning")

LOGIN = "/accounts/oidc/sso/login/"
ANN = {"email": "Ann@example.org", "email_verified": True, "name": "Ann Lee"}


class Provider:
    def __init__(self, url, settings):
        self.url, self.settings = url, settings
        client = {"redirect_uris": [f"http://localhost{LOGIN}callback/"]}
        self.client = requests.post(f"{url}/oauth2/clients", json=client, timeout=60).json()
        self.configure()

    def configure(self, **more):
        variables = {
            "URL": self.url,
            "CLIENT_ID": self.client["client_id"],
            "CLIENT_SECRET": self.client["client_secret"],
            "NAME": "Example University",
        }
        environment = {f"GRIDCHALLENGE_OIDC_{name}": value for name, value in (variables | more).items()}
        self.settings.SOCIALACCOUNT_PROVIDERS = oidc_providers(environment)

    def answer(self, client, claims, **form):
        """Where the provider sends the browser back to."""
        requests.put(f"{self.url}/users/ann", json=claims, timeout=60).raise_for_status()
        there = client.post(LOGIN).url
        back = requests.post(there, data={"sub": "ann", **form}, allow_redirects=False, timeout=60)
        assert back.is_redirect, back.text[-900:]
        return back.headers["Location"]

    def log_in(self, claims=ANN, **form):
        client = Client(HTTP_HOST="localhost")
        client.page = text(client.get(self.answer(client, claims, **form), follow=True))
        return client


@pytest.fixture
def provider(settings, monkeypatch):
    monkeypatch.setenv("AUTHLIB_INSECURE_TRANSPORT", "1")
    monkeypatch.setenv("no_proxy", "127.0.0.1")
    server = make_server("127.0.0.1", 0, oidc_provider_mock.app(require_client_registration=True))
    thread = threading.Thread(target=server.serve_forever, args=[0.02])
    thread.start()
    try:
        yield Provider(f"http://127.0.0.1:{server.port}", settings)
    finally:
        server.shutdown()
        thread.join()


def test_without_configuration_there_is_no_provider(client):
    assert "Log in with" not in text(client.get("/accounts/login/"))
    assert client.post(LOGIN).status_code == 404
    with pytest.raises(ImproperlyConfigured, match="GRIDCHALLENGE_OIDC_CLIENT_SECRET"):
        oidc_providers(
            {"GRIDCHALLENGE_OIDC_URL": "https://x.example.org", "GRIDCHALLENGE_OIDC_CLIENT_ID": "x"}
        )


def test_a_newcomer_gets_a_confirmed_login_and_is_known_again(provider, client, mail_is_sent):
    assert "Log in with Example University" in text(client.get("/accounts/login/"))
    person = who(provider.log_in())
    assert (person.name, person.email, addresses.is_verified(person)) == ("Ann Lee", "ann@example.org", True)
    assert who(provider.log_in(ANN | {"email": "married@example.org"})) == person


@pytest.mark.django_db(transaction=True)  # allauth announces a new factor after the commit.
def test_a_confirmed_login_is_linked_and_keeps_its_password_and_second_factor(provider):
    person = factories.person(email="ann@example.org")
    assert who(provider.log_in()) == person
    set_up(log_in(person.email))
    client = provider.log_in()
    assert (who(client), "authenticator app" in client.page) == (None, True)


def test_whoever_signed_up_first_with_the_address_is_shut_out(provider):
    squatter, person = sign_up("ann@example.org")
    secret = tokens.create(person, "kept")
    owner = provider.log_in()
    assert who(owner) == person
    assert "Removed from it: its old password; its API tokens." in owner.page
    assert (who(squatter), who(log_in(person.email)), tokens.authenticate(secret)) == (None, None, None)


def test_an_address_counts_only_if_the_provider_vouches_or_its_domain_is_listed(provider):
    person, unvouched = factories.person(email="ann@example.org"), {"email": "ann@example.org"}
    for claims in (ANN | {"email_verified": False}, unvouched, {"name": "No Address"}):
        client = provider.log_in(claims)
        assert (who(client), "didn't vouch" in client.page) == (None, True)
    provider.configure(DOMAINS="example.net")
    assert who(provider.log_in(unvouched)) is None
    provider.configure(DOMAINS="example.net, example.org")
    assert who(provider.log_in(unvouched)) == person


def test_failures_log_nobody_in_and_say_so(provider):
    assert "Try again" in provider.log_in(action="deny").page
    for_another_browser = provider.answer(Client(HTTP_HOST="localhost"), ANN)
    assert "Couldn't log you in" in text(Client(HTTP_HOST="localhost").get(for_another_browser))
    provider.configure(CLIENT_SECRET="wrong")
    assert "Couldn't log you in" in provider.log_in().page
    with socket.socket() as closed:
        closed.bind(("127.0.0.1", 0))  # Ours, and not listening.
        provider.configure(URL=f"http://127.0.0.1:{closed.getsockname()[1]}")
        assert "Couldn't log you in" in text(Client().post(LOGIN))
    assert not Person.objects.exists()


def test_someone_without_a_password_confirms_themselves_at_the_provider(provider, monkeypatch):
    client = provider.log_in()
    assert client.get("/me/erase/").status_code == 200
    monkeypatch.setattr("accounts.auth.adapter.FRESH_LOGIN_SECONDS", -1)
    assert "Log in with Example University" in text(client.get("/me/erase/", follow=True))
