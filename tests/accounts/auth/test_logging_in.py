import re

import pytest
from django.test import Client

from accounts.credentials import keyring
from accounts.formats.credentials.keys import read_keys
from accounts.models import AuditEntry, Person
from accounts.people import addresses, first_start, tokens
from tests.support import factories
from tests.support.factories import PASSWORD
from tests.support.people import browser, last_link, log_in, mail_to, post, sign_up, text, who

NEW = "a wholly new password"


def set_password(link):
    client = Client()
    page = client.get(link, follow=True)
    return post(client, page.request["PATH_INFO"], password1=NEW, password2=NEW)


def test_without_mail_signing_up_logs_in_and_claims_no_mail():
    client = Client()
    page = post(
        client, "/accounts/signup/", name=" Zoë\u202e \t Ng ", email="Zoe@Example.org", password1=PASSWORD
    )
    person = who(client)
    assert (person.name, person.email, addresses.is_verified(person)) == ("Zoë Ng", "zoe@example.org", False)
    assert "sent" not in page
    for url in ("password/reset/", "password/reset/done/", "confirm-email/", "email/"):
        assert "This portal sends no mail" in text(client.get(f"/accounts/{url}"))


@pytest.mark.parametrize(
    ("fields", "complaint"),
    [
        ({"password1": "short"}, "at least 10 characters"),
        ({"password1": "password123"}, "too common"),
        ({"name": "\u200b"}, "required"),
        ({"email": "TAKEN@example.org"}, "already has a login"),
    ],
)
def test_a_bad_sign_up_names_the_cause(client, fields, complaint):
    factories.person(email="taken@example.org")
    good = {"name": "Ann", "email": "ann@example.org", "password1": PASSWORD}
    assert complaint in post(client, "/accounts/signup/", **good | fields)
    assert Person.objects.count() == 1


def test_with_mail_the_link_logs_in_and_goes_on_to_the_page_asked_for(mail_is_sent, client):
    page = post(
        client, "/accounts/signup/", name="Ann", email="ann@example.org", password1=PASSWORD, next="/me/"
    )
    assert "A link is on its way" in page
    assert who(client) is None
    assert client.post(last_link("ann@example.org")).url == "/me/"
    assert addresses.is_verified(who(client))
    assert "used or has expired" in post(Client(), last_link("ann@example.org"))


def test_a_stray_click_does_not_confirm_a_login_that_someone_else_made(mail_is_sent, client):
    _, person = sign_up("ann@example.org")
    link = last_link(person.email)
    assert "The password that you chose" in text(client.get(link))
    assert "password is wrong" in post(client, link)
    assert not addresses.is_verified(person)
    post(client, link, password=PASSWORD)
    assert addresses.is_verified(person)


def test_with_mail_a_taken_address_is_not_given_away(mail_is_sent, client):
    person = factories.person()
    page = post(client, "/accounts/signup/", name="Ann", email=person.email, password1=NEW)
    assert "A link is on its way" in page
    assert last_link(person.email) == "/accounts/password/reset/"
    assert who(log_in(person.email, NEW)) is None


def test_logging_in_and_out():
    person = factories.person(email="ann@example.org")
    assert "address or the password is wrong" in text(log_in(person.email, NEW).response)
    client = log_in("ANN@example.org")
    assert who(client) == person
    assert "You have logged out" in post(client, "/accounts/logout/")
    assert who(client) is None


def test_five_wrong_passwords_lock_one_login_whatever_the_host_header():
    person, classmate = factories.person(), factories.person()
    for port in range(5):
        log_in(person.email, NEW, HTTP_HOST=f"localhost:{8000 + port}")
    locked = log_in(person.email)
    assert "Too many failed attempts" in text(locked.response)
    assert who(locked) is None
    assert who(log_in(classmate.email)) == classmate


def test_a_class_behind_one_address_can_sign_up():
    assert all(who(sign_up(f"student{n}@example.org")[0]) for n in range(40))


def test_reset_mail_is_limited(mail_is_sent, client):
    person = factories.person()
    answers = [client.post("/accounts/password/reset/", {"email": person.email}) for _ in range(6)]
    assert [answer.status_code for answer in answers] == [302] * 5 + [429]
    assert "Too many attempts" in text(answers[-1])
    assert len(mail_to(person.email)) == 5


def test_a_reset_link_works_once_ends_sessions_and_uses_the_public_address(mail_is_sent, client, settings):
    settings.PUBLIC_URL = "https://grid.example.org"
    person = factories.person()
    secret, session = tokens.create(person, "laptop"), log_in(person.email)
    client.post("/accounts/password/reset/", {"email": person.email}, HTTP_HOST="localhost:1")
    assert "\nhttps://grid.example.org/accounts/" in mail_to(person.email)[-1].body
    link = last_link(person.email)
    assert "You have a new password" in set_password(link)
    assert (who(session), who(log_in(person.email, NEW))) == (None, person)
    assert tokens.authenticate(secret) is None
    assert "used or has expired" in text(client.get(link, follow=True))


def test_changing_a_password_ends_tokens_and_says_so():
    person = factories.person()
    secret, session = tokens.create(person, "laptop"), log_in(person.email)
    post(session, "/accounts/password/change/", oldpassword="a wrong one", password1=NEW, password2=NEW)
    assert tokens.authenticate(secret)
    post(session, "/accounts/password/change/", oldpassword=factories.PASSWORD, password1=NEW, password2=NEW)
    assert (who(session), tokens.authenticate(secret)) == (person, None)
    assert "API tokens that you had no longer work" in mail_to(person.email)[-1].body


def test_an_unknown_address_gets_the_same_answer_and_no_mail(mail_is_sent, client):
    assert "If that address has a login" in post(client, "/accounts/password/reset/", email="no@example.org")
    assert not mail_to("no@example.org")


def test_resetting_an_unconfirmed_login_shuts_out_whoever_made_it(office):
    squatter, person = sign_up("ann@example.org")
    secret = tokens.create(person, "kept")
    keyring.add_keys(person, read_keys(factories.ssh_key()).keys)
    page = post(office, person.get_absolute_url(), do="reset")
    set_password(re.search(r"/accounts/password/reset/key/\S+", page)[0])
    assert (who(squatter), tokens.authenticate(secret), person.keys.count()) == (None, None, 0)
    assert addresses.is_verified(who(log_in(person.email, NEW)))
    assert AuditEntry.objects.filter(action="password.link_copied", person=person).exists()
    assert any("Removed from it: its old password; the SSH key" in m.body for m in mail_to(person.email))


@pytest.mark.parametrize("buttons", [["forgotten"], ["reset", "confirm"]])
def test_someone_who_only_forgot_their_password_keeps_their_keys(office, buttons):
    _, person = sign_up("ann@example.org")
    secret = tokens.create(person, "kept")
    keyring.add_keys(person, read_keys(factories.ssh_key()).keys)
    assert "They forgot the password" in text(office.get(person.get_absolute_url()))
    pages = [post(office, person.get_absolute_url(), do=button) for button in buttons]
    set_password(re.search(r"/accounts/password/reset/key/\S+", pages[0])[0])
    assert (who(log_in(person.email, NEW)), tokens.authenticate(secret)) == (person, None)
    assert person.keys.count() == 1


def test_without_mail_the_organiser_confirms_and_corrects_addresses(office, organiser):
    client, person = sign_up("ann@example.org")
    post(office, person.get_absolute_url(), do="confirm")
    assert addresses.is_verified(person)
    assert "already has a login" in post(
        office, person.get_absolute_url(), do="address", email=organiser.email
    )
    post(office, person.get_absolute_url(), do="address", email="Ann@Example.net")
    assert who(log_in("ann@example.net")) == who(client) == person
    assert who(log_in("ann@example.org")) is None


@pytest.mark.parametrize("action", ["reset", "forgotten", "confirm", "address"])
def test_with_mail_the_organiser_cannot_take_a_login_over(mail_is_sent, office, action):
    _, person = sign_up("ann@example.org")
    page = post(office, person.get_absolute_url(), do=action, email="mine@example.org")
    assert "This portal sends mail" in page
    assert "/reset/key/" not in page
    assert Person.objects.get(pk=person.pk).email == person.email
    assert not addresses.is_verified(person)


def test_an_address_changes_only_by_its_link_and_for_the_login_that_asked(mail_is_sent):
    person = factories.person(email="old@example.org")
    client = log_in(person.email)
    post(client, "/accounts/email/", email="new@example.org")
    link = last_link("new@example.org")
    assert who(client).email == "old@example.org"
    assert "for another login" in post(browser(factories.person()), link)
    assert "You now log in as new@example.org" in post(client, link)
    assert addresses.is_verified(who(client))
    assert "has changed" in mail_to("old@example.org")[-1].subject
    assert "has been used" in post(client, link)


def test_changing_the_password_is_logged_and_mailed():
    person = factories.person()
    post(
        log_in(person.email), "/accounts/password/change/", oldpassword=PASSWORD, password1=NEW, password2=NEW
    )
    assert who(log_in(person.email, NEW)) == person
    assert "Your password was changed" in mail_to(person.email)[-1].subject
    assert AuditEntry.objects.filter(action="password.changed", person=person).exists()


def test_the_first_start_link_makes_one_organiser(client):
    replaced, link = (f"/setup/{first_start.new_token()}/" for _ in range(2))
    assert client.get(replaced).status_code == 404
    form = {"name": "Olga", "email": "Olga@example.org", "password": PASSWORD}
    assert "at least 10" in post(client, link, **form | {"password": "short"})
    sign_up("taken@example.org")
    assert "already signed up" in post(client, link, **form | {"email": "taken@example.org"})
    post(client, link, **form)
    assert who(client).is_organiser
    assert addresses.is_verified(who(client))
    assert Client().post(link, form | {"email": "second@example.org"}).status_code == 404
    assert first_start.new_token() is None
