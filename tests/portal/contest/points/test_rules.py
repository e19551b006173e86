"""Giving a problem points, in the browser and through the API."""

import importlib
import re

import pytest
from django.apps import apps
from django.utils import timezone

from accounts.models import AuditEntry
from accounts.people import tokens
from portal.contest.formats.points import Scheme
from portal.contest.judging import rejudging
from portal.contest.models import BoardRules, PointsScheme, RejudgedEntry, RunoffEntry, Submission, storage
from portal.contest.organising import problems
from portal.contest.rules import points
from tests.support import cases
from tests.support.contest import Contest
from tests.support.people import browser, post, refused, text

EACH = {"form": "right", "per": "case", "points": 2}
LARGE = {"form": "right", "per": "case", "cases": ["large"], "points": 5}
ONLY_SMALL = cases.listed({"name": "small"})


@pytest.fixture
def contest(event, organiser):
    return Contest(event, organiser, cases.package())


@pytest.fixture
def url(contest):
    return contest.url("setup-points", "sums")


def give(contest, *rules):
    points.change(contest.problem, Scheme(rules=rules), contest.organiser)


def stored(contest):
    return PointsScheme.of(contest.problem).stored()["rules"]


def api(person, method, route, **body):
    headers = {"Authorization": f"Bearer {tokens.create(person, 'test')}"}
    send = getattr(browser(person), method)
    return send(f"/api/v1/{route}", body, content_type="application/json", headers=headers)


def test_a_rule_is_previewed_saved_changed_and_removed(contest, office, url):
    contest.enter(contest.person("Ann"), {"small": 0.1, "large": 0.5})
    contest.enter(contest.person("Bob"), {"small": 0.3, "large": "crashed"})
    give(contest, EACH)
    typed = {"per": "case", "measure": "time", "at_0": "0.25", "points_0": "3", "at_2": "1", "points_2": "1"}

    page = post(office, f"{url}?form=thresholds", **typed, preview="")
    assert "Each case: 1 point for 1 s or less; 3 points for 0.25 s or less." in page
    assert "The mean of 2 teams is 5.5 of 10 points" in page
    assert "Ann 223.6 ms 4 8 Bob – 2 3" in page
    assert len(stored(contest)) == 1

    assert "An entry can earn 10 points" in post(office, f"{url}?form=thresholds", **typed, save="")
    assert 'name="at_1" value="0.25"' in office.get(f"{url}?rule=2").content.decode()
    post(office, f"{url}?rule=1", per="case", cases=["large"], points="5.00", save="")
    post(office, f"{url}?rule=2", remove="")
    assert stored(contest) == [LARGE | {"points": "5"}]
    assert "No points yet" in post(office, f"{url}?rule=1", remove="")
    assert not PointsScheme.objects.exists()
    assert [one.detail for one in AuditEntry.objects.filter(action="points.changed")[:2]] == [
        "sums: No points.",
        "sums: The case large: 5 points for being right.",
    ]


@pytest.mark.parametrize("button", ["preview", "save"])
@pytest.mark.parametrize(
    ("typed", "cause"),
    [
        ({"at_0": "6", "points_0": "1"}, "beyond the time limit, 5 s"),
        ({"at_0": "1"}, "Give both the threshold and its points"),
        ({"at_0": "NaN", "points_0": "1"}, "Enter a number"),
        ({"at_0": "1e-10", "points_0": "1.001"}, "no more than 2 decimal places"),
        ({}, "Give at least one threshold"),
    ],
)
def test_the_form_names_the_cause(contest, office, url, typed, cause, button):
    assert cause in post(
        office, f"{url}?form=thresholds", per="problem", measure="time", **typed, **{button: ""}
    )
    assert stored(contest) == []


def test_a_stale_page_removes_no_other_rule(contest, office, url):
    give(contest, EACH, LARGE)
    seen = re.search('name="whole-seen" value="(.*?)"', office.get(f"{url}?rule=1").content.decode())[1]
    give(contest, LARGE)
    assert "Nothing was saved" in post(office, f"{url}?rule=1", remove="", **{"whole-seen": seen})
    assert len(stored(contest)) == 1


def test_published_results_lock_the_points(contest, office, url):
    give(contest, EACH)
    BoardRules.objects.update_or_create(event=contest.event, defaults={"published_at": timezone.now()})
    assert "The results are published" in post(office, f"{url}?rule=1", remove="")
    assert "The results are published" in api(contest.organiser, "put", "problems/sums/points", rules=[]).text
    assert len(stored(contest)) == 1


def test_the_api_previews_sets_and_explains(contest, organiser):
    ann = contest.person("Ann")
    entry = contest.enter(ann, {"small": 0.4, "large": "time_limit"})
    rules = [{"form": "proportional", "per": "case", "points": 7, "full_within": 1.2}]
    assert api(organiser, "post", "problems/sums/points/preview", rules=rules).json() == {
        "most": 14,
        "rows": [{"team": "Ann", "entry": entry.pk, "before": 0, "points": 3.5, "lacks_reference": False}],
    }
    assert api(ann, "get", "points").json() == {"total": 0, "most": 0, "late_days_left": 0, "problems": []}
    saved = api(organiser, "put", "problems/sums/points", rules=rules).json()
    assert api(ann, "get", "problems/sums/points").json() == saved
    assert api(organiser, "put", "problems/sums/points", rules=saved["rules"]).json() == saved
    assert AuditEntry.objects.filter(action="points.changed").count() == 1

    (own,) = api(ann, "get", "points").json()["problems"]
    assert (own["entry"], own["points"], own["next_step"]) == (entry.pk, 3.5, "Get the case large right.")
    assert [(line["case"], line["step"]) for line in own["lines"]] == [
        ("small", "240 ms would earn 7 points."),
        ("large", ""),
    ]
    (none,) = api(contest.person("Bob"), "get", "points").json()["problems"]
    assert (none["entry"], none["lines"], none["points"]) == (None, [], 0)


@pytest.mark.parametrize(
    ("rules", "cause"),
    [
        ([EACH, LARGE | {"cases": ["huge"]}], "Rule 2: There is no case called huge"),
        ([EACH | {"pionts": 1}], "pionts"),
        ([EACH] * 101, "at most 100"),
    ],
)
def test_the_api_names_the_cause(contest, organiser, rules, cause):
    answer = api(organiser, "put", "problems/sums/points", rules=rules)
    assert (400 <= answer.status_code < 500, cause in answer.text, stored(contest)) == (True, True, [])


def test_an_empty_body_removes_no_points(contest, organiser):
    give(contest, EACH)
    assert (api(organiser, "put", "problems/sums/points").status_code, len(stored(contest))) == (422, 1)


def test_a_package_that_drops_a_case_with_points_is_refused(contest, organiser):
    give(contest, LARGE)
    problems.close(contest.problem, organiser)
    with refused("don't fit that package.*no case called large"):
        problems.upload(contest.event, cases.package(ONLY_SMALL), organiser)
    assert contest.problem.versions.count() == 1


def test_a_rejudge_and_the_points_must_fit_each_other(contest, organiser):
    entry = contest.enter(contest.person("Ann"), 0.1)
    smaller = storage.store(cases.package(ONLY_SMALL).to_zip())
    give(contest, LARGE)
    with refused("don't fit that package"):
        rejudging.begin(contest.problem, organiser, package_file=smaller)
    give(contest, EACH)
    rejudge = rejudging.begin(contest.problem, organiser, package_file=smaller)
    with refused("the open rejudge brings in"):
        give(contest, LARGE)
    contest.end(rejudge.entries.get(), {entry.pk: {"small": 0.3}})
    rejudging.apply(rejudge, organiser)
    assert "It earns 2 of 2 points" in text(browser(entry.person).get(entry.get_absolute_url()))


def test_earlier_results_get_the_facts_that_new_ones_have(contest, organiser):
    ann = contest.person("Ann")
    right = contest.enter(ann, {"small": [0.1, 0.3, 0.2], "large": 0.5})
    contest.enter(ann, {"small": "wrong_answer", "large": 0.4})
    contest.enter(ann, "crashed")
    contest.measure("promotion", {right: 0.3})
    contest.end(rejudging.begin(contest.problem, organiser, only=right).entries.get(), {right.pk: 0.7})
    contest.send(ann)

    def facts():
        kinds = (Submission, RunoffEntry, RejudgedEntry)
        return [list(kind.objects.values_list("case_facts", flat=True)) for kind in kinds]

    written = facts()
    assert [[len(one) for one in own] for own in written] == [[0, 0, 2, 2], [2], [2]]
    assert written[0][2] == {
        "small": {"verdict": "wrong_answer", "seconds": None, "reference": 0.2},
        "large": {"verdict": "accepted", "seconds": 0.4, "reference": 0.2},
    }
    for kind in (Submission, RunoffEntry, RejudgedEntry):
        kind.objects.update(case_facts={})
    importlib.import_module("portal.contest.migrations.0020_case_facts").fill(apps, None)
    assert facts() == written
