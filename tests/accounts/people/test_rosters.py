import functools
import io
import re

import openpyxl
import pytest
from django.apps import apps
from django.test import Client
from django.utils import timezone

from accounts.credentials import keyring
from accounts.formats.credentials.keys import read_keys
from accounts.models import Event, Invitation, Person
from accounts.people import addresses, invitations, registrations, teams, tokens
from tests.support import factories
from tests.support.factories import PASSWORD
from tests.support.people import at_once, browser, last_link, log_in, mail_to, post, sign_up, text, who
from tests.support.rosters import HEADINGS, ROSTER, accept, link
from tests.support.sites.provisioned import recorded_site


def everything():
    models = apps.get_app_config("accounts").get_models(include_auto_created=True)
    return {model: list(model.objects.order_by("pk").values()) for model in models}


def test_the_preview_changes_nothing_and_names_each_bad_row(preview):
    before = everything()
    page = text(preview(ROSTER + "No Address;;;;;\n"))
    assert "Importing gives: 3 invited" in page
    assert "Row 5:" in page
    assert everything() == before
    assert "not a spreadsheet" in text(preview(b"%PDF-1.7"))
    assert "limit of 5 MB" in text(preview(b"a" * 5_000_001))
    many = HEADINGS + "".join(f"Pat Example;p{n}@example.org\n" for n in range(2001))
    assert "at most 2,000 people" in text(preview(many))


def test_links_bind_role_team_and_details_and_work_once(imported, event):
    assert "Pass their links on" in imported()
    assert not event.registrations.exists()
    assert last_link("ann@example.org") == link("ann@example.org")
    Event.objects.update(registration_closes_at=timezone.now())
    assert "required" in post(Client(), link("ann@example.org"), name="Ann", password=PASSWORD)
    people = [who(accept(f"{name}@example.org")) for name in ("ann", "hanako", "jo")]
    assert all(map(addresses.is_verified, people))
    assert list(event.registrations.values_list("state", "team__name", "student_id", "cluster_user")) == [
        ("approved", "Tiles", "0012", "alee"),
        ("approved", "Tiles", "0013", ""),
    ]
    assert (event.teams.count(), event.jurors.get()) == (1, people[2])
    assert Client().get(link("ann@example.org")).status_code == 404


def test_a_second_import_changes_nothing_whatever_has_happened_since(imported, event, organiser):
    imported()
    before = everything()
    assert "nothing changed" in imported()
    assert everything() == before

    ann = who(accept("ann@example.org"))
    accept("hanako@example.org")
    teams.leave(ann.registrations.get())
    invitations.withdraw(Invitation.objects.get(role="juror"), organiser)
    workbook, file = openpyxl.Workbook(), io.BytesIO()
    for line in ["Class list", "", *ROSTER.splitlines()]:
        workbook.active.append(line.split(";"))
    workbook.save(file)
    before = everything()
    assert "nothing changed" in imported(file.getvalue())
    assert everything() == before


def test_a_mended_roster_updates_without_a_new_link_and_blank_cells_clear_nothing(imported, event):
    imported()
    accept("ann@example.org")
    first = link("hanako@example.org")
    assert "2 updated" in imported(ROSTER.replace(";001", ";991").replace("alee", ""))
    assert (link("hanako@example.org"), len(mail_to("hanako@example.org"))) == (first, 1)
    accept("hanako@example.org")
    assert list(event.registrations.values_list("student_id", "cluster_user")) == [
        ("9912", "alee"),
        ("9913", ""),
    ]


@pytest.mark.parametrize("email", ["ann@example.org", "jo@example.org"])
def test_whoever_signed_up_first_with_the_address_gets_nothing(imported, event, email):
    squatter, person = sign_up(email, "Squatter")
    registrations.approve(registrations.register(person, event), None)
    secret = tokens.create(person, "kept")
    keyring.add_keys(person, read_keys(factories.ssh_key()).keys)
    imported()
    assert not event.jurors.exists()
    assert event.registrations.values_list("team__name", "student_id").get() == ("Squatter", "")
    for page in ("/", f"/events/{event.slug}/register/", f"/events/{event.slug}/team/"):
        assert b"/invitation/" not in squatter.get(page, follow=True).content

    owner = who(accept(email, password="the owner's password"))
    assert (owner.name, addresses.is_verified(owner)) == (Invitation.objects.get(email=email).name, True)
    assert (who(squatter), who(log_in(email)), tokens.authenticate(secret)) == (None, None, None)
    assert not owner.keys.exists()


def test_someone_who_signed_up_early_logs_in_and_keeps_their_key(imported, event):
    client, person = sign_up("ann@example.org")
    keyring.add_keys(person, read_keys(factories.ssh_key()).keys)
    imported()
    assert who(accept("ann@example.org", client)) == person
    assert (person.keys.count(), person.registrations.get().team.name) == (1, "Tiles")


def test_a_link_neither_opens_a_confirmed_login_nor_serves_another(imported, event):
    ann = factories.person(email="ann@example.org")
    imported()
    assert who(accept("ann@example.org", password="a different password")) is None
    accept("ann@example.org", browser(factories.person()))
    assert not event.registrations.exists()
    client = log_in(ann.email)
    assert client.get(f"/events/{event.slug}/register/").url == link(ann.email)
    accept(ann.email, client)
    assert ann.registrations.get().is_approved


def test_confirmed_people_who_have_registered_are_added_at_once(imported, event):
    row = registrations.register(factories.person(email="ann@example.org"), event)
    juror = factories.person(email="jo@example.org")
    assert "1 invited, 2 added" in imported()
    row.refresh_from_db()
    assert (row.state, row.team.name, row.student_id, event.jurors.get()) == (
        "approved",
        "Tiles",
        "0012",
        juror,
    )


def test_naming_ones_own_team_after_a_listed_one_captures_nobody(imported, event):
    rival = factories.participant(event, "Rival").registrations.get()
    teams.rename_own(rival, "Tiles")
    imported()
    mates = [who(accept(f"{name}@example.org")).registrations.get().team for name in ("ann", "hanako")]
    assert mates[0] == mates[1] != rival.team


def test_a_latecomer_to_a_fixed_team_is_told_and_still_takes_part(imported, event):
    imported()
    accept("ann@example.org")
    event.teams.update(is_fixed=True)
    page = post(Client(), link("hanako@example.org"), name="Hanako", password=PASSWORD, accept_policy="on")
    assert "“Tiles” has submitted" in page
    assert sorted(event.registrations.values_list("team__name", "state")) == [
        ("Hanako", "approved"),
        ("Tiles", "approved"),
    ]


def test_rows_past_a_limit_or_in_conflict_are_left_out(preview, imported, event, organiser):
    barred = registrations.register(factories.person(email="barred@example.org"), event)
    registrations.refuse(barred, organiser, "No")
    registrations.change_details(barred, organiser, student_id="77")
    Event.objects.update(max_team_size=2, max_participants=3)
    more = "Cy Dee;c@example.org;Tiles\nDi Eff;d@example.org;;77\nBar Red;barred@example.org\n"
    roster = f"{ROSTER}{more}Ed Gee;e@example.org\nFay Aitch;f@example.org\n"
    problems = dict(preview(roster).context["problems"])
    expected = {5: "“Tiles” is full", 6: "already has this student id", 7: "is refused", 9: "its limit is 3"}
    assert problems.keys() == expected.keys()
    assert all(words in problems[row] for row, words in expected.items())
    assert "4 invited" in imported(roster)


def test_a_roster_can_invite_a_sites_administrator(imported, event):
    site = recorded_site("alpha", event)
    imported(f"{HEADINGS}Sam Admin;sam@example.org;Alpha;;;site administrator\n")
    assert not site.administrators.exists()
    assert who(accept("sam@example.org")) == site.administrators.get()


def test_withdrawn_replaced_expired_and_altered_links_are_dead(imported, office, event, client):
    imported()
    invitation = Invitation.objects.get(email="ann@example.org")
    url, first = f"/events/{event.slug}/invitations/{invitation.pk}/", link(invitation.email)
    assert client.get(f"/invitation/{invitation.nonce}/").status_code == 404
    post(office, url, do="withdraw")
    assert client.get(first).status_code == 404
    post(office, url, do="renew")
    assert [client.get(one).status_code for one in (first, link(invitation.email))] == [404, 200]
    Invitation.objects.update(expires_at=timezone.now())
    assert client.get(link(invitation.email)).status_code == 404


def test_a_link_followed_twice_at_once_makes_one_person(transactional_db, imported):
    imported()
    token = link("ann@example.org").split("/")[2]
    assert at_once(*[functools.partial(invitations.accept, token, None, "Ann", PASSWORD)] * 4) == 1
    assert Person.objects.get(email="ann@example.org").registrations.count() == 1


def test_the_organiser_sees_links_only_where_mail_is_not_sent(imported, office, event, settings):
    imported()
    url = f"/events/{event.slug}/invitations/"
    for response in (office.get(url), office.post(f"{url}links/")):
        assert len(re.findall("/invitation/", response.content.decode())) == 3
    settings.MAIL_IS_SENT = True
    assert b"/invitation/" not in office.get(url).content
    assert office.post(f"{url}links/").status_code == 403


def test_a_preview_cannot_be_imported_into_another_event(preview, office):
    other = factories.event()
    assert "Upload the roster again" in post(
        office, f"/events/{other.slug}/roster/import/", rows=preview().context["rows"]
    )
    assert not Invitation.objects.exists()
