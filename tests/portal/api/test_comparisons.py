"""Comparing two entries, on the page and through the API."""

import pytest

from portal.contest.models import storage
from tests.support import rich_problem
from tests.support.contest import Contest


@pytest.fixture
def contest(event, organiser):
    return Contest(event, organiser)


def test_cases_are_paired_from_the_earlier_entry_to_the_later(contest, caller, client):
    rich_problem.install(contest.problem)
    ada = caller(contest.person("Ada"))
    first = rich_problem.enter(contest, ada.person, b"int a;\n", small=0.00004, large=2.0)
    second = rich_problem.enter(contest, ada.person, b"int <b>;\n", small=0.00001, large="time_limit")
    reply = ada(f"GET submissions/{first.pk}/comparison?with={second.pk}")
    assert reply == ada(f"GET submissions/{second.pk}/comparison?with={first.pk}")
    assert (reply["earlier"]["id"], reply["later"]["verdict"], reply["speedup"]) == (
        first.pk,
        "time_limit",
        None,
    )
    assert [(one["name"], one["speedup"]) for one in reply["cases"]] == [("small", 4), ("large", None)]
    assert reply["cases"][1]["earlier"] == {"verdict": "accepted", "seconds": 2.0, "score": 1.25}
    assert reply["files"][0]["hunks"] == [
        [{"earlier": 1, "later": None, "text": "int a;"}, {"earlier": None, "later": 1, "text": "int <b>;"}]
    ]

    client.force_login(ada.person)
    page = client.get(contest.url("submission-compare", second.pk), {"with": first.pk}).text
    for expected in ("40.0\u00a0µs", "4.00 ×", "Time limit", "- int a;", "+ int &lt;b&gt;;"):
        assert expected in page


def test_only_the_same_teams_other_entries_can_be_chosen(contest, caller, client):
    ada = caller(contest.person("Ada"))
    own, rivals = contest.enter(ada.person, 0.5), contest.send(contest.person("Bo"), b"int rival;")
    address = contest.url("submission-compare", own.pk)
    client.force_login(ada.person)
    assert "has no other entry" in client.get(address).text
    waiting = contest.send(ada.person)
    assert [
        entry for entry in (own, rivals, waiting) if f'value="{entry.pk}"' in client.get(address).text
    ] == [waiting]
    for number in (rivals.pk, own.pk, "x", "", 10**30):
        page = client.get(address, {"with": number})
        assert page.context["form"].errors
        assert page.context["comparison"] is None
    assert "no other entry" in ada(f"GET submissions/{own.pk}/comparison?with={rivals.pk}", 404)
    assert "no entry" in ada(f"GET submissions/{rivals.pk}/comparison?with={own.pk}", 404)
    assert client.get(contest.url("submission-compare", rivals.pk), {"with": own.pk}).status_code == 404

    storage.path(waiting.sha256).unlink()
    reply = ada(f"GET submissions/{own.pk}/comparison?with={waiting.pk}")
    assert (reply["later"]["verdict"], reply["files"], reply["complete"]) == (None, [], False)
