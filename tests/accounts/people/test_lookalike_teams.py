import pytest

from accounts.errors import Refused
from accounts.formats.lookalikes import looks
from accounts.models import Team
from accounts.people import invitations, registrations, teams
from tests.support import factories

REAL, COPY = "Cal Steady", "\u0421\u0430l Steady"


@pytest.mark.parametrize(
    ("one", "other"),
    [
        (REAL, COPY),
        (REAL, COPY.lower()),
        (REAL, "CaI Steady"),
        (REAL, "Ca1 Steady"),
        (REAL, "𝐂𝐚𝐥 Steady"),
        (REAL, "Cal Ste\u200dady\ufe0f"),
        (REAL, "Cal\u3164Steady\u2800"),
        (REAL, "Cal St\u00adeady\u034f"),
        ("Modern", "Modem"),
        ("Tiles", "\u03a4ILES"),
        ("Zoë", "Z\u043e\u0451"),
        ("Loop", "L\u05e1\u05e1p"),
        ("力士", "カ士"),
        ("Ann's", "Ann’s"),
    ],
)
def test_these_look_alike(one, other):
    assert looks(one) & looks(other)


def test_ordinary_names_do_not():
    names = [
        "Mali",
        "Mail",
        "Li Lei",
        "Li Lie",
        "Cal",
        "Cál",
        "Кал",
        "山田",
        "山本",
        "Team 1",
        "Team L",
        "Team 11",
    ]
    assert not [(a, b) for a in names for b in names if a < b and looks(a) & looks(b)]


@pytest.fixture
def rival(event):
    factories.participant(event, REAL)
    return factories.participant(event, "Rival").registrations.get()


def test_renaming_is_refused_whoever_asks(rival, organiser):
    with pytest.raises(Refused, match="looks like another team's name"):
        teams.rename_own(rival, COPY)
    with pytest.raises(Refused, match="looks like another team's name"):
        registrations.correct(rival, organiser, team=COPY)


def test_a_name_that_comes_from_a_person_or_a_roster_gets_a_number(event, rival, organiser):
    teams.rename_person(rival.person, COPY)
    newcomer = registrations.register(factories.person(name=COPY), event)
    listed = factories.participant(event, "Listed")
    invitations.offer(event, listed.email, "participant", organiser, team_name=COPY)
    names = [one.registrations.get().team.name for one in (rival.person, newcomer.person, listed)]
    assert names == [f"{COPY} ({number})" for number in (2, 3, 4)]


def test_a_team_that_already_has_such_a_name_keeps_working(event, rival, organiser):
    Team.objects.filter(pk=rival.team_id).update(name=COPY)
    rival.refresh_from_db()
    registrations.correct(rival, organiser, team=COPY, student_id="7")
    invitations.offer(event, rival.person.email, "participant", organiser, team_name=COPY)
    assert event.registrations.values_list("team__name").get(student_id="7") == (COPY,)
