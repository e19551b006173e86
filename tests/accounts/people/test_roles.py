import functools

import pytest

from accounts.models import AuditEntry, Invitation, Person
from accounts.people import addresses, invitations, roles
from testbed.models import Site
from tests.support import factories
from tests.support.people import at_once, browser, post, refused, sign_up, text


@pytest.mark.parametrize("role", ["organiser", "juror", "assistant"])
def test_a_role_is_granted_and_removed_in_the_browser(office, event, role):
    person, url = factories.person(), f"/events/{event.slug}/roles/"
    post(office, url, email=person.email.upper(), role=role)
    assert roles.is_staff(Person.objects.get(pk=person.pk))
    post(office, f"{url}{person.pk}/remove/", role=role)
    assert not roles.is_staff(Person.objects.get(pk=person.pk))
    log = AuditEntry.objects.filter(person=person).order_by("pk").values_list("action", "detail")
    assert list(log) == [("role.granted", role), ("role.removed", role)]


def test_site_administrators_are_listed_and_count_as_staff(office, event):
    Site.objects.create(name="alpha", host="alpha.example.org")
    person, url = factories.person("Sam Admin"), f"/events/{event.slug}/roles/"
    assert "Choose the site" in post(office, url, email=person.email, role="site_admin")
    post(office, url, email=person.email, role="site_admin", site="alpha")
    assert f"Sam Admin {person.email} alpha" in text(office.get(url))
    assert roles.is_staff(person)


def test_an_unconfirmed_address_gets_only_a_link(office, event):
    _, person = sign_up("jo@example.org")
    page = post(office, f"/events/{event.slug}/roles/", email=person.email, role="organiser")
    assert Invitation.objects.get().get_absolute_url() in page
    assert not roles.is_staff(Person.objects.get(pk=person.pk))
    with refused("isn't confirmed"):
        roles.grant(person, "juror", event, None)
    with refused("Nobody has signed up"):
        roles.verified_person("nobody@example.org")


def test_the_last_organiser_stays(office, event, organiser):
    page = post(office, f"/events/{event.slug}/roles/{organiser.pk}/remove/", role="organiser")
    assert "last organiser can't be removed" in page
    assert Person.objects.get(pk=organiser.pk).is_organiser


def test_two_organisers_cannot_remove_each_other_at_once(transactional_db, event, organiser):
    pair = [organiser, factories.person(organiser=True)]
    removals = (functools.partial(roles.remove, a, "organiser", event, b) for a, b in (pair, pair[::-1]))
    assert at_once(*removals) == 1
    assert Person.objects.filter(is_organiser=True).count() == 1


def test_no_old_link_brings_a_removed_organiser_back(office, event, organiser):
    url = f"/events/{event.slug}/roles/"
    _, leaver = sign_up("leaver@example.org")
    post(office, url, email=leaver.email, role="organiser")
    addresses.confirm(leaver, organiser)
    roles.grant(leaver, "organiser", event, organiser)
    post(browser(leaver), url, email="second-self@example.org", role="organiser")
    assert Invitation.objects.open().count() == 2
    post(office, f"{url}{leaver.pk}/remove/", role="organiser")
    assert not Invitation.objects.open().exists()


@pytest.mark.parametrize(("is_sent", "withdrawn"), [(True, 0), (False, 1)])
def test_links_that_a_removed_organiser_could_copy_are_withdrawn(office, event, settings, is_sent, withdrawn):
    settings.MAIL_IS_SENT = is_sent
    url, leaver = f"/events/{event.slug}/roles/", factories.person(organiser=True)
    for role in ("organiser", "participant"):
        post(office, url, email="new@example.org", role=role)
    page = post(office, f"{url}{leaver.pk}/remove/", role="organiser")
    assert ("Invitations withdrawn" in page) == bool(withdrawn)
    assert Invitation.objects.open().count() == 2 - withdrawn
    assert AuditEntry.objects.filter(action="invitation.withdrawn").count() == withdrawn


def test_an_administrator_whose_site_is_unknown_is_told(event, organiser):
    person = factories.person()
    _, remark = invitations.offer(event, person.email, "site_admin", organiser, site_name="renamed")
    assert "names no known site" in remark
    assert not roles.is_staff(person)
