import functools

import pytest

from accounts.models import Event, Team
from accounts.people import registrations, teams
from tests.support import factories
from tests.support.people import at_once, browser, mail_to, post, refused, sign_up, text


@pytest.fixture
def trio(event):
    return [factories.participant(event, name).registrations.get() for name in ("Ann", "Bo", "Cy")]


def join(guest, host):
    teams.invite(host, guest.person.email)
    teams.accept(guest, teams.invitations_for(guest.person, guest.event).last().pk)
    guest.refresh_from_db()


def line_up(event):
    return {team.name: [str(row.person) for row in team.registrations.all()] for team in event.teams.all()}


def test_inviting_joining_renaming_and_leaving(event, trio):
    ann, bo, cy = (browser(row.person) for row in trio)
    url = f"/events/{event.slug}/team/"
    assert "sends no mail" in post(ann, url, do="invite", email=trio[1].person.email.upper())
    assert "Ann invites you" in mail_to(trio[1].person.email)[-1].body
    assert "Answer a team's invitation" in text(bo.get("/"))
    invitation = trio[0].team.invitations.get().pk
    assert "withdrawn" in post(cy, url, do="join", invitation=invitation)
    post(cy, url, do="drop", invitation=invitation)
    post(bo, url, do="join", invitation=invitation)
    assert "Another team is called" in post(bo, url, do="rename", name="ＣＹ")
    post(bo, url, do="rename", name="<b>Tiles</b>")
    assert line_up(event) == {"<b>Tiles</b>": ["Ann", "Bo"], "Cy": ["Cy"]}
    assert b"<b>Tiles" not in ann.get(url).content
    post(ann, url, do="leave")
    assert line_up(event) == {"<b>Tiles</b>": ["Bo"], "Ann": ["Ann"], "Cy": ["Cy"]}


def test_a_team_does_not_keep_the_name_of_someone_who_left(event, trio):
    join(trio[1], trio[0])
    teams.leave(trio[0])
    assert line_up(event) == {"Ann": ["Ann"], "Bo": ["Bo"], "Cy": ["Cy"]}


def test_a_new_name_on_the_profile_follows_into_a_team_of_one(event, trio):
    post(browser(trio[0].person), "/me/", name="Bo")
    assert line_up(event)["Bo (2)"] == ["Bo"]


def test_a_team_that_has_submitted_is_fixed(event, trio, organiser):
    ann, bo, cy = trio
    join(bo, ann)
    teams.invite(ann, cy.person.email)
    teams.invite(cy, bo.person.email)
    Team.objects.filter(pk=ann.team_id).update(is_fixed=True)
    for change in (
        lambda: teams.leave(bo),
        lambda: teams.rename_own(bo, "Other"),
        lambda: teams.invite(ann, "dee@example.org"),
        lambda: teams.accept(cy, ann.team.invitations.get().pk),
        lambda: teams.accept(bo, cy.team.invitations.get().pk),
    ):
        with refused("has submitted"):
            change()
    registrations.refuse(bo, organiser, "Not eligible")
    assert line_up(event) == {"Ann": ["Ann", "Bo"], "Cy": ["Cy"]}


def test_the_size_limit_counts_invitations_and_holds_in_a_rush(transactional_db, event, trio):
    ann, *guests = trio
    for guest in guests:
        teams.invite(ann, guest.person.email)
    Event.objects.update(max_team_size=2)
    with refused("largest team allowed is 2"):
        teams.invite(ann, "dee@example.org")
    offers = zip(guests, ann.team.invitations.all(), strict=True)
    assert at_once(*(functools.partial(teams.accept, guest, offer.pk) for guest, offer in offers)) == 1
    assert ann.team.registrations.count() == 2


def test_signing_up_with_the_invited_address_is_not_enough(event, trio):
    teams.invite(trio[0], "dee@example.org")
    client, squatter = sign_up("dee@example.org")
    registrations.approve(row := registrations.register(squatter, event), None)
    page = post(
        client, f"/events/{event.slug}/team/", do="join", invitation=trio[0].team.invitations.get().pk
    )
    assert "address has to be confirmed" in page
    assert line_up(event)["Ann"] == ["Ann"]
    with refused("has to be confirmed"):
        teams.invite(row, "mate@example.org")


def test_without_mail_everyone_is_told_the_way_to_a_team(event, office):
    (ann, _), (bo, _) = people = [sign_up(f"{name}@example.org", name) for name in ("Ann", "Bo")]
    rows = [registrations.register(person, event) for _, person in people]
    for row in [*rows, factories.participant(event, "Cy Confirmed").registrations.get()]:
        registrations.approve(row, None)
    assert "ask the organiser to confirm it" in text(ann.get("/"))
    assert "2 of those approved can't form or join a team" in text(office.get("/"))
    listed = office.get(f"/events/{event.slug}/people/?state=unconfirmed")
    assert list(listed.context["page"]) == rows
    post(office, f"/events/{event.slug}/people/decide/", decision="confirm", selected=[r.pk for r in rows])
    assert "Confirm addresses" not in text(office.get("/"))
    post(ann, url := f"/events/{event.slug}/team/", do="invite", email="bo@example.org")
    post(bo, url, do="join", invitation=rows[0].team.invitations.get().pk)
    assert line_up(event)["Ann"] == ["Ann", "Bo"]


def test_invitations_cannot_be_used_to_flood_an_address(trio):
    for _ in range(teams.MAX_INVITATIONS_A_DAY):
        teams.invite(trio[0], "dee@example.org")
        teams.drop_invitation(trio[0], trio[0].team.invitations.get().pk)
    with refused("people a day"):
        teams.invite(trio[0], "dee@example.org")


def test_the_organiser_takes_someone_out_of_a_team(event, trio, office):
    join(trio[1], trio[0])
    post(office, f"/events/{event.slug}/people/{trio[1].pk}/alone/")
    assert line_up(event) == {"Ann": ["Ann"], "Bo": ["Bo"], "Cy": ["Cy"]}
