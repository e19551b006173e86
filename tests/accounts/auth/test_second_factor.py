import pytest
from allauth.mfa.models import Authenticator
from django.core.management import call_command
from django.test import Client

from accounts.auth import second_factor
from accounts.models import AuditEntry, Installation
from accounts.people import roles, tokens
from tests.support import factories
from tests.support.people import log_in, post, text, who
from tests.support.second_factor import ACTIVATE, code, set_up

pytestmark = pytest.mark.django_db(transaction=True)  # allauth announces a new factor after the commit.


def log_in_with(person, code):
    client = log_in(person.email)
    assert who(client) is None
    client.post("/accounts/2fa/authenticate/", {"code": code})
    return client


def require():
    Installation.get()
    Installation.objects.update(staff_need_second_factor=True)


def api(secret):
    return Client().get("/api/v1/submissions", headers={"Authorization": f"Bearer {secret}"})


@pytest.fixture
def juror(event):
    person = factories.person("Jo Juror")
    roles.grant(person, "juror", event, None)
    return person


def test_each_code_logs_in_once(juror):
    secret, recovery = set_up(log_in(juror.email))
    assert secret not in str(list(Authenticator.objects.values()))
    assert who(log_in_with(juror, code(secret, 10))) is None
    for good in (code(secret, 1), recovery[0]):
        assert who(log_in_with(juror, good)) == juror
        assert who(log_in_with(juror, good)) is None
    assert AuditEntry.objects.filter(action="second_factor.added", person=juror).count() == 1


def test_codes_cannot_be_guessed_at_length(juror):
    _, recovery = set_up(log_in(juror.email))
    for _ in range(5):
        log_in_with(juror, "nonsense")
    assert who(log_in_with(juror, recovery[0])) is None


def test_the_organiser_sets_up_their_own_before_requiring_it(organiser, event):
    client, url = log_in(organiser.email), f"/events/{event.slug}/roles/second-factor/"
    assert "your own second factor first" in post(client, url, required="yes")
    set_up(client)
    assert "now required" in post(client, url, required="yes")
    assert "yours stays on" in post(client, "/accounts/2fa/totp/deactivate/")
    post(client, url, required="no")
    assert "Your second factor is off" in post(client, "/accounts/2fa/totp/deactivate/")


def test_staff_can_do_nothing_else_until_it_is_set_up(juror, event):
    client, participant = log_in(juror.email), factories.participant(event)
    require()
    assert client.post("/me/tokens/", {"name": "x"}).url == ACTIVATE
    assert "Staff need a second factor" in text(client.get("/", follow=True))
    assert who(log_in(participant.email)) == participant
    assert api(tokens.create(participant, "laptop")).status_code == 200
    set_up(client)
    assert who(client) == juror


def test_a_session_from_before_has_to_pass_it_too(juror):
    earlier = log_in(juror.email)
    _, recovery = set_up(log_in(juror.email))
    require()
    for page in ("/me/", "/accounts/2fa/recovery-codes/"):
        assert earlier.get(page).url.startswith("/accounts/2fa/reauthenticate/")
    earlier.post("/accounts/2fa/reauthenticate/", {"code": recovery[0]})
    assert who(earlier) == juror


def test_a_session_that_passed_a_lost_factor_has_to_pass_the_new_one(juror, organiser):
    set_up(on_the_lost_phone := log_in(juror.email))
    require()
    second_factor.remove(juror, organiser)
    set_up(log_in(juror.email))
    assert on_the_lost_phone.get("/me/").url.startswith("/accounts/2fa/reauthenticate/")


def test_before_the_rule_a_session_without_a_code_gets_nothing_to_use_after_it(juror):
    earlier, later = log_in(juror.email), log_in(juror.email)
    set_up(later)
    codes = (f"/accounts/2fa/recovery-codes/{page}" for page in ("", "download/", "generate/"))
    for page in ("/me/tokens/", "/accounts/2fa/totp/deactivate/", *codes):
        for ask in (earlier.get, earlier.post):
            assert ask(page).url.startswith("/accounts/2fa/reauthenticate/")
    assert (who(earlier), later.get("/me/tokens/").status_code) == (juror, 200)


def test_a_token_that_the_password_alone_made_stops_working(juror):
    old = tokens.create(juror, "old")
    require()
    assert (api(old).status_code, "Set it up" in api(old).json()["detail"]) == (403, True)
    set_up(log_in(juror.email))
    assert "older than yours" in api(old).json()["detail"]
    assert api(tokens.create(juror, "new")).status_code == 200


def test_a_lost_factor_is_removed_by_an_organiser_or_on_the_command_line(juror, office, organiser):
    for person in (juror, organiser):
        set_up(log_in(person.email))
    post(office, juror.get_absolute_url(), do="second-factor")
    assert who(log_in(juror.email)) == juror
    post(office, organiser.get_absolute_url(), do="second-factor")
    assert second_factor.is_set_up(organiser)
    call_command("remove_second_factor", organiser.email)
    assert not second_factor.is_set_up(organiser)


def test_an_old_session_types_the_password_again_first(juror, monkeypatch):
    client = log_in(juror.email)
    require()
    monkeypatch.setattr("accounts.auth.adapter.FRESH_LOGIN_SECONDS", -1)
    assert "Type your password again" in text(client.get("/", follow=True))
    assert "Scan this" in post(
        client, "/accounts/reauthenticate/", password=factories.PASSWORD, next=ACTIVATE
    )
