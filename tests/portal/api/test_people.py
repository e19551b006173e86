"""Events, registering, teams, roles and notices, through the API alone."""

import pytest
from django.db import connection
from django.test.utils import CaptureQueriesContext

from accounts.models import Invitation
from portal.api import common
from testbed.models import Site
from testbed.sites import editing
from tests.support import factories
from tests.support.contest import hours
from tests.support.free_routine import file


def test_an_event_is_made_changed_and_cloned(olga, caller):
    times = {"starts_at": "2031-03-01T09:00:00+09:00", "ends_at": "2031-04-01T00:00:00Z"}
    made = olga("POST events", name="Spring", slug="spring", time_zone="Asia/Tokyo", **times)
    assert "Keep your private key" in made["use_policy"]
    olga("PATCH events/spring", description="About")
    olga("PATCH events/spring/registration-rules", max_participants=80)
    changed = {"description": "About", "max_participants": 80, "starts_at": "2031-03-01T00:00:00Z"}
    assert caller(None)("GET events/spring") == made | changed
    assert olga("PATCH events/spring/registration-rules", max_participants=None)["max_participants"] is None
    clone = olga("POST events/spring/clone", name="Next", slug="next", starts_at="2032-03-01T00:00:00Z")
    assert clone["description"] == "About"
    assert caller(None)("GET events")["current"] == "spring"


@pytest.mark.parametrize(
    ("body", "fault"),
    [
        ({"nmae": "X"}, "nmae: Extra inputs are not permitted."),
        ({"ends_at": "2001-01-01T00:00:00Z"}, "The event has to end after it starts."),
        ({"ends_at": "2099-01-01T00:00:00"}, "ends_at: Input should have timezone info."),
        ({"ends_at": "9999-01-01T00:00:00Z"}, "ends_at: That year is too far away."),
        ({"name": ""}, "name: This field is required."),
        ({"name": None}, "name: Input should be a valid string."),
        ({"name": "a\0"}, "NUL character"),
        ({"time_zone": "Mars/Olympus"}, "time_zone: Select a valid choice."),
    ],
)
def test_a_wrong_field_is_named_and_nothing_is_saved(body, fault, event, olga):
    before = olga(f"GET events/{event.slug}")
    assert fault in olga(f"PATCH events/{event.slug}", 422, description="New", **body)
    assert olga(f"GET events/{event.slug}") == before


def test_from_registering_to_a_team(event, olga, caller):
    ada, bob = caller(factories.person("Ada")), caller(factories.person("Bob"))
    assert "accept the use policy" in ada("POST me/registration", 422, accept_policy=False)
    for one in (ada, bob):
        assert one("POST me/registration", accept_policy=True, affiliation="Uni")["state"] == "pending"
    waiting = [row["id"] for row in olga("GET registrations?state=pending")["registrations"]]
    assert olga("POST registrations/decisions", decision="approve", registrations=waiting) == {"count": 2}

    ada("PATCH me/team", name="Strips")
    ada("POST me/team/invitations", email=bob.person.email.upper())
    (offer,) = bob("GET me/team")["offers"]
    assert bob(f"POST me/team/invitations/{offer['id']}/accept")["members"] == ["Ada", "Bob"]
    changed = olga(f"PATCH registrations/{waiting[1]}", student_id="42")
    assert (changed["student_id"], changed["affiliation"], changed["team"]) == ("42", "Uni", "Strips")
    assert olga(f"POST registrations/{waiting[1]}/alone")["team"] == "Bob"

    assert "Give a reason" in olga(f"POST registrations/{waiting[1]}/decision", 422, decision="suspend")
    olga(f"POST registrations/{waiting[1]}/decision", decision="suspend", reason="Mining")
    assert bob("GET me/registration")["reason"] == "Mining"
    (entry,) = olga("GET audit?action=registration.suspended")["entries"]
    assert (entry["actor"], entry["person"], entry["event"]) == ("Olga Organiser", "Bob", event.slug)
    assert b"Strips" in olga("GET registrations.csv")


def test_rosters_invitations_and_roles(event, olga, caller, settings):
    def roster(role):
        return {"file": file("r.csv", f"name,email,role\nAda,ada@example.org,{role}\nX,wrong,\n".encode())}

    preview = olga("POST roster?preview=true", form=roster("participant"))
    assert (preview["summary"], len(preview["problems"])) == ("1 invited", 1)
    assert "makes organisers" in olga("POST roster", 400, form=roster("organiser"))
    assert olga("GET invitations")["invitations"] == []
    olga("POST roster", form=roster("participant"))
    (invitation,) = olga("GET invitations")["invitations"]
    assert caller(None).client.get(invitation["link"]).status_code == 200
    assert olga(f"POST invitations/{invitation['id']}/withdraw")["link"] is None
    settings.MAIL_IS_SENT = True
    renewed = olga(f"POST invitations/{invitation['id']}/renew")
    assert (renewed["state"], renewed["link"]) == ("open", None)

    juror = caller(factories.person("Jo"))
    accepted = olga("POST invitations", email=juror.person.email, role="juror")
    for request in ("POST invitations/{}/renew", "POST invitations/{}/withdraw", "DELETE invitations/{}"):
        assert "has accepted already" in olga(request.format(accepted["id"]), 400)
    Invitation.objects.filter(pk=invitation["id"]).update(student_id="s1234")
    assert [each["id"] for each in olga("GET invitations?q=s1234")["invitations"]] == [invitation["id"]]
    assert [each["juror_of"] for each in olga("GET people?staff=true")["people"]] == [[], [event.slug]]
    juror("GET jury/entries")
    olga(f"DELETE people/{juror.person.pk}/roles/juror")
    juror("GET jury/entries", 403)
    assert "last organiser" in olga(f"DELETE people/{olga.person.pk}/roles/organiser", 400)


def test_a_question_is_published_without_its_asker(event, olga, caller, tmp_path):
    ada, bob = (caller(factories.participant(event, name)) for name in ("Ada", "Bob"))
    factories.ssh_key(tmp_path / "key")
    assert "private key" in ada("POST questions", 422, text=(tmp_path / "key").read_text())
    number = ada("POST questions", text="May my trick pass?")["id"]
    assert bob("GET questions")["questions"] == []
    assert "public_text" in olga(f"PUT questions/{number}/answer", 422, answer="No", audience="all")
    olga(f"PUT questions/{number}/answer", answer="No", audience="all", public_text="Tricks?")
    (seen,) = bob("GET questions")["questions"]
    assert [seen[name] for name in ("asker", "text", "public_text", "answer")] == [
        None,
        None,
        "Tricks?",
        "No",
    ]


def test_pages_follow_each_other(event, olga, caller, monkeypatch):
    monkeypatch.setattr(common, "PAGE_SIZE", 2)
    numbers = [olga("POST announcements", title=title, text="T")["id"] for title in "abcde"]
    olga(f"DELETE announcements/{numbers[0]}")
    assert olga(f"PATCH announcements/{numbers[1]}", title="B")["text"] == "T"
    pages = [caller(None)(f"GET announcements?page={page}") for page in (1, 2, 3, 0, 10**30)]
    assert ["".join(each["title"] for each in page["announcements"]) for page in pages] == [
        "ed",
        "cB",
        "",
        "",
        "",
    ]
    assert [page["next_page"] for page in pages] == [2, None, None, None, None]


def test_a_wrong_token_is_not_taken_for_a_visitor(event, client):
    assert client.get("/api/v1/status", headers={"Authorization": "Bearer wrong"}).status_code == 401


def test_lists_make_no_more_queries_as_they_grow(event, olga, caller):
    def grow(number):
        site = editing.save(Site(name=f"s{number}", host="127.0.0.1", host_key=factories.ssh_key()), None)
        site.administrators.add(person := factories.participant(event, f"P{number}"))
        Site.objects.get(name="s0").accounts.create(person=person, name=f"gc{number}")
        caller(person)("POST questions", text="Why?")
        olga("POST invitations", email=f"new{number}@example.org", role="participant")
        team = person.registrations.get().team_id
        olga("POST extensions", team=team, phase="final", extra_entries=1)
        caller(person)("POST me/free-entry", form={"title": "T", "abstract": "A", "report": file("r.pdf")})
        caller(person)("POST submissions", form={"file": file("solve.c", b"int main(void) {}")})

    def counts():
        found = {}
        for path in (
            *("registrations", "teams", "readiness", "people", "invitations", "audit", "questions"),
            *("extensions", "submissions", "free/entries", "jury/entries", "sites", "status"),
            "sites/s0/accounts",
        ):
            with CaptureQueriesContext(connection) as queries:
                olga(f"GET {path}")
            found[path] = sum('"last_used_at" =' not in query["sql"] for query in queries)
        return found

    event.jurors.add(olga.person)
    olga("PATCH schedule", final={"opens_at": hours(-1), "closes_at": hours(1)})
    grow(0)
    few = counts()
    for number in (1, 2, 3):
        grow(number)
    assert counts() == few
