"""What a roster gives is what its import, its links and the organiser's pages say."""

import pytest
from django.test import Client

from accounts.models import Event, Invitation
from accounts.people import addresses, registrations, teams, tokens
from portal import tasks
from tests.support import factories
from tests.support.factories import PASSWORD
from tests.support.people import browser, mail_to, post, sign_up, text, who
from tests.support.rosters import HEADINGS, accept, link


def places(event):
    rows = event.registrations.values_list("person__email", "team__name")
    return {email.partition("@")[0]: team for email, team in rows}


def roster(**teams):
    return HEADINGS + "".join(
        f"{name.title()} Lee;{name}@example.org;{team}\n" for name, team in teams.items()
    )


@pytest.fixture
def linkless(imported, event):
    """Ann's registration, made without her link after her team mate has used theirs."""
    imported()
    accept("hanako@example.org")
    return registrations.register(sign_up("ann@example.org", "Ann")[1], event)


@pytest.mark.parametrize("how", ["list", "person", "reset", "api", "by themselves"])
def test_without_the_link_everyone_is_told_and_confirming_gives_the_rest(
    linkless, event, organiser, office, how
):
    people, person = f"/events/{event.slug}/people/", linkless.person
    assert "Ann is on the roster, but" in post(office, f"{people}{linkless.pk}/decide/", decision="approve")
    assert "came without their link" in text(office.get(people))
    assert "Confirm the roster's addresses" in text(office.get("/"))
    assert "Follow your invitation's link" in text(browser(person).get("/"))
    assert places(event)["ann"] == "Ann"
    if how == "list":
        post(office, f"{people}decide/", decision="confirm", selected=linkless.pk)
    elif how == "api":
        header = {"Authorization": f"Bearer {tokens.create(organiser, 'test')}"}
        Client().post(f"/api/v1/people/{person.pk}/confirm", headers=header)
    elif how == "by themselves":
        addresses.reclaim(person)
        tasks.run_periodic_tasks()
    else:
        post(office, person.get_absolute_url(), do={"person": "confirm", "reset": "forgotten"}[how])
    linkless.refresh_from_db()
    assert (linkless.team.name, linkless.student_id, linkless.team.registrations.count()) == (
        "Tiles",
        "0012",
        2,
    )
    assert "roster's addresses" not in text(office.get("/"))


def test_confirming_first_and_approving_later_gives_the_same(linkless, event, organiser, office):
    addresses.vouch_for(linkless.person, organiser)
    tasks.run_periodic_tasks()
    assert places(event)["ann"] == "Ann"
    post(office, f"/events/{event.slug}/people/decide/", decision="approve", selected=linkless.pk)
    assert places(event)["ann"] == "Tiles"


def test_the_organiser_hears_if_it_is_too_late_for_the_team(linkless, event, organiser):
    registrations.approve(linkless, organiser)
    event.teams.update(is_fixed=True)
    addresses.reclaim(linkless.person)
    tasks.run_periodic_tasks()
    assert "didn't get all that the roster has" in mail_to(organiser.email)[-1].body
    assert event.registrations.get(pk=linkless.pk).student_id == "0012"


@pytest.mark.parametrize("is_logged_in", [True, False])
def test_a_suspended_person_joins_no_team_by_a_link(linkless, event, organiser, office, is_logged_in):
    registrations.approve(linkless, organiser)
    registrations.suspend(linkless, organiser, "Mining.")
    client = browser(linkless.person) if is_logged_in else Client()
    page = post(client, link("ann@example.org"), name="Ann", password=PASSWORD, accept_policy="on")
    assert ("gives you no place or team" in page, "Welcome to" in page) == (True, False)
    assert places(event)["ann"] == "Ann"
    if not is_logged_in:
        post(office, f"/events/{event.slug}/people/{linkless.pk}/decide/", decision="approve")
        assert places(event)["ann"] == "Tiles"


@pytest.mark.parametrize("cause", ["own team fixed", "new team fixed", "suspended", "new team full"])
def test_a_move_that_cannot_be_made_is_never_reported_as_made(imported, preview, event, organiser, cause):
    Event.objects.update(max_team_size=2)
    imported(roster(ann="Red", bo="Blue"))
    ann, bo = (who(accept(f"{name}@example.org")).registrations.get() for name in ("ann", "bo"))
    if cause == "suspended":
        registrations.suspend(ann, organiser, "Mining.")
    elif cause == "new team full":
        teams.move(factories.participant(event).registrations.get(), bo.team, None)
    else:
        event.teams.filter(name="Red" if cause == "own team fixed" else "Blue").update(is_fixed=True)
    moved = roster(ann="Blue", bo="Blue")
    assert list(dict(preview(moved).context["problems"])) == [2]
    assert "nothing changed" in imported(moved)
    assert (places(event)["ann"], Invitation.objects.get(person=ann.person).team_name) == ("Red", "Red")


def test_the_rest_of_a_row_is_taken_though_its_team_is_not(imported, preview, event):
    row = factories.participant(event, "Ann Lee").registrations.get()
    event.teams.update(is_fixed=True)
    content = f"{HEADINGS}Ann Lee;{row.person.email};Red;0012\n"
    for page in (text(preview(content)), imported(content), text(preview(content))):
        assert "They can't move to “Red”" in page
    assert event.registrations.values_list("team__name", "student_id").get() == ("Ann Lee", "0012")


def test_full_teams_swap_members(imported, event):
    Event.objects.update(max_team_size=2)
    before = {"ann": "Red", "bo": "Red", "cy": "Blue", "di": "Blue"}
    imported(roster(**before))
    for name in before:
        accept(f"{name}@example.org")
    for after in (
        before | {"bo": "Blue", "cy": "Red"},
        {"ann": "Blue", "bo": "Red", "cy": "Blue", "di": "Red"},
    ):
        assert "updated" in imported(roster(**after))
        assert places(event) == after
    assert event.teams.count() == 2
