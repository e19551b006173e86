"""Problems with cases and scores, from a job's report to the boards, the entry's page and the archive."""

import csv
import io
import json
import zipfile

import pytest
from django.db import connection
from django.test.utils import CaptureQueriesContext

from accounts.people import tokens
from portal.cli.main import main
from portal.contest.formats import results_archive
from portal.contest.judging import estimates, first_verdict, measuring, rejudging, runoffs, task_graph
from portal.contest.models import storage
from portal.contest.results import archiving, exports, publishing
from portal.contest.rules.visibility import Audience
from testbed.models import Job
from tests.support import cases
from tests.support.contest import Contest, result
from tests.support.people import browser, text

FAST, SLOW = {"small": 0.125, "large": 0.5}, {"small": 0.25, "large": 1}
STORED = f"""
[[data]]
name = "year"
sha256 = "{"a" * 64}"
size_mb = 3000
generate = "9"
answer = "year.answer"
""" + cases.listed({"name": "year", "data": "year"})
FEEDBACK = {
    "verdict": "crashed",
    "failure": "was ended by signal 11",
    "stdout": "so far",
    "stderr": "<script>mine</script>",
    "checker": "",
    "backtrace": "main at solve.c:3",
}


@pytest.fixture
def contest(event, organiser):
    return Contest(event, organiser, cases.package())


def api(person, route):
    headers = {"Authorization": f"Bearer {tokens.create(person, 'test')}"}
    return browser(person).get(f"/api/v1/{route}", headers=headers).json()


def enter_with(contest, name, outcome, change):
    """`change` gets the job's result and the entry's part of it."""
    entry = contest.send(contest.person(name))
    report = result(contest.step(entry.judging).run.leader, {entry.pk: outcome})
    change(report, report["entries"][str(entry.pk)])
    contest.end(entry.judging, result=report)
    return type(entry).objects.get(pk=entry.pk)


def crash_on_the_sample(contest):
    return enter_with(contest, "Ada", "crashed", lambda _, own: own.update(feedback=FEEDBACK, gates=[]))


def archived(contest):
    content = archiving.archive(Audience.of(contest.organiser, contest.event)).content
    return json.loads(zipfile.ZipFile(io.BytesIO(content)).read("results.json"))


def verified(document):
    return results_archive.verify(io.BytesIO(results_archive.pack(document).content))["boards"]


def test_only_an_entry_that_passes_every_case_is_ranked(contest, client):
    right = contest.enter(contest.person("Ada"), FAST)
    wrong = contest.enter(contest.person("Bo"), {"small": "wrong_answer", "large": 0.25})
    board = client.get("/api/v1/leaderboard").json()
    assert [(row["team"], row["seconds"], row["score"], row["speedup"]) for row in board["rows"]] == [
        ("Ada", 0.25, 16, 0.8)
    ]
    assert (board["unit"], board["clock"], right.times) == ("GFLOP/s", "process", [0.25] * 5)
    page = text(client.get(contest.url("leaderboard", "sums")))
    assert ("16.00 GFLOP/s" in page, "geometric mean" in page, "harness" in page) == (True, True, False)
    (row,) = csv.DictReader(io.StringIO(client.get(contest.url("leaderboard-csv", "sums")).text))
    assert (row["score"], row["round_5"]) == ("16.0", "0.25")
    assert "sums_live_score" in exports.people_table(Audience.of(contest.organiser, contest.event)).headings

    reply = api(wrong.person, f"submissions/{wrong.pk}")
    assert (reply["verdict"], reply["seconds"], reply["score"]) == ("wrong_answer", None, None)
    assert [[case[key] for key in ("name", "verdict", "seconds", "score")] for case in reply["cases"]] == [
        ["small", "wrong_answer", None, None],
        ["large", "accepted", 0.25, 64],
    ]
    assert "64.00 GFLOP/s" in text(browser(wrong.person).get(wrong.get_absolute_url()))
    assert "GFLOP/s by size" in text(browser(right.person).get(right.get_absolute_url()))
    steps = [event for event in task_graph.piece(wrong).events if event.get("state") in ("done", "failed")]
    assert [step.get("detail") for step in steps[2:]] == ["Wrong answer in small", None, None, None, None]


def test_a_plain_problem_has_one_case_and_no_score(event, organiser, client):
    contest = Contest(event, organiser)
    entry = contest.enter(contest.person("Ada"), 0.25)
    reply = api(entry.person, f"submissions/{entry.pk}")
    assert [(case["name"], case["seconds"], case["score"]) for case in reply["cases"]] == [
        ("ranked", 0.25, None)
    ]
    assert (reply["score"], reply["feedback"]) == (None, "")
    assert client.get("/api/v1/leaderboard").json()["rows"][0]["score"] is None
    assert "Cases" not in text(browser(entry.person).get(entry.get_absolute_url()))
    assert "scor" not in json.dumps(archived(contest))


def test_a_final_is_ordered_by_the_combined_medians_and_verifies(contest):
    ada, bo, cy = (contest.enter(contest.person(name), FAST) for name in ("Ada", "Bo", "Cy"))
    # Each of Ada's cases is slow in four other rounds, so only two of her rounds are as fast as her medians.
    erratic = {"small": [4] * 4 + [1] * 6, "large": [1] * 6 + [4] * 4}
    outcomes = {ada: erratic, bo: {"small": 1.5, "large": 1.5}, cy: {"small": "crashed", "large": 1}}
    final = contest.measure("final", outcomes)
    assert not final.pieces.first().run.leader.spec.get("gives_feedback")
    assert final.entries.get(submission=ada).first_times == [2] * 4 + [1] * 2 + [2] * 4
    rows = api(contest.organiser, f"runoffs/{final.pk}")["rows"]
    assert [(row["rank"], row["seconds"], row["score"]) for row in rows] == [
        (1, 1, 4),
        (2, 1.5, 4 / 1.5),
        (None, None, None),
    ]
    publishing.publish(contest.event, contest.organiser)
    document = archived(contest)
    board = verified(document)[-1]
    assert [(row["team"], row["score"]) for row in board["rows"]] == [("Ada", 4), ("Bo", 4 / 1.5)]

    def refused(change, said):
        altered = json.loads(json.dumps(document))
        change(altered["problems"][0])
        with pytest.raises(results_archive.VerificationError, match=said):
            verified(altered)

    def own_rounds(problem):
        return problem["runoffs"][0]["entries"][1]["result"]["rounds"]

    refused(lambda problem: problem["live_board"][0].update(score=17), "with the score 17")
    refused(lambda problem: problem["scoring"]["cases"][0].update(weight=2), "the samples give")
    refused(lambda problem: problem["scoring"]["cases"][0].update(weight=-1), "not a positive number")
    refused(lambda problem: problem["scoring"].update(combine="max"), "can't be combined by 'max'")
    refused(lambda problem: problem["runoffs"][0]["scoring"].update(combine="sum"), "in another way")
    refused(lambda problem: own_rounds(problem).pop(), "don't bear out")
    refused(lambda problem: own_rounds(problem)[-1].update(seed="mine"), "its own input")


def test_a_final_under_an_earlier_package_keeps_its_own_scoring(contest):
    entry = contest.enter(contest.person("Ada"), FAST)
    final = contest.measure("final", {entry: FAST})
    summed = cases.package(cases.SIZES.replace("[score]", '[score]\ncombine = "sum"'))
    rejudge = rejudging.begin(contest.problem, contest.organiser, package_file=storage.store(summed.to_zip()))
    contest.end(rejudge.entries.get(), {entry.pk: SLOW})
    (change,) = api(contest.organiser, f"rejudges/{rejudge.pk}")["changes"]
    assert (change["old_score"], change["new_seconds"], change["new_score"]) == (16, 1.25, 17 / 1.25)
    assert "16.00 GFLOP/s → 13.60 GFLOP/s" in text(browser(contest.organiser).get(rejudge.get_absolute_url()))
    rejudging.apply(rejudge, contest.organiser)
    assert api(contest.organiser, f"runoffs/{final.pk}")["rows"][0]["score"] == 16
    assert [board["rows"][0]["score"] for board in verified(archived(contest))] == [13.6]


def test_a_case_of_weight_0_has_to_be_passed_but_its_time_is_not_counted(event, organiser):
    contest = Contest(
        event, organiser, cases.package(cases.SIZES.replace("work = 1\n", "work = 1\nweight = 0\n"))
    )
    entry = contest.enter(contest.person("Ada"), {"small": 4, "large": 0.5})
    contest.enter(contest.person("Bo"), {"small": "crashed", "large": 0.25})
    assert [(row["seconds"], row["score"]) for row in verified(archived(contest))[0]["rows"]] == [(0.5, 32)]
    assert "Its time is not counted" in text(browser(entry.person).get(entry.get_absolute_url()))


def test_a_lone_cases_time_is_its_median_whatever_its_weight(event, organiser):
    package = cases.package('[score]\ncombine = "sum"\n' + cases.listed({"name": "only", "weight": 3}))
    contest = Contest(event, organiser, package)
    assert contest.enter(contest.person("Ada"), 0.25).seconds == 0.25


def test_a_preview_ranks_no_old_time_among_those_of_other_cases(contest, office):
    ada, bo, _ = (contest.enter(contest.person(name), FAST) for name in ("Ada", "Bo", "Cy"))
    larger = cases.package(cases.SIZES + cases.listed({"name": "huge", "input": "999", "work": 256}))
    rejudge = rejudging.begin(contest.problem, contest.organiser, package_file=storage.store(larger.to_zip()))
    contest.end(rejudge.entries.get(submission=ada), {ada.pk: 2})
    contest.end(rejudge.entries.get(submission=bo), {bo.pk: FAST | {"huge": "time_limit"}})
    assert sorted(
        (one.team.name, one.new_rank, one.new_score, one.label) for one in rejudging.changes(rejudge)
    ) == [
        ("Ada", 1, 8, ""),
        ("Bo", None, None, "Leaves the board"),
        ("Cy", None, None, "Not judged yet"),
    ]
    page = text(office.get(rejudge.get_absolute_url()))
    assert ("leaves out the old results" in page, "It failed." in page) == (True, True)


def test_an_erased_teams_failure_under_an_earlier_package_leaves_the_archive_sound(contest):
    ada = contest.enter(contest.person("Ada"), FAST)
    gone = contest.enter(contest.person("Bo"), {"small": "crashed", "large": 1})
    type(gone.person).objects.filter(pk=gone.person.pk).update(erased_at=gone.received_at)
    plain = storage.store(cases.package("").to_zip())
    rejudge = rejudging.begin(contest.problem, contest.organiser, package_file=plain)
    contest.end(rejudge.entries.get(), {ada.pk: 1})
    rejudging.apply(rejudge, contest.organiser)
    document = archived(contest)
    assert [row["team"] for row in verified(document)[0]["rows"]] == ["Ada"]
    kept = document["problems"][0]["entries"][1]
    assert (kept["result"], [one["verdict"] for one in kept["replaced_results"]]) == (None, ["crashed"])


def test_a_final_of_many_short_cases_asks_for_more_time_than_it_is_likely_to_take():
    package = cases.package(cases.listed(*({"name": f"n{n}", "seconds": 0.1} for n in range(64))))
    assert measuring.longest_seconds(package, 30, 10) > 31 * 64 * 10 * (0.1 + estimates.RUN_OVERHEAD_SECONDS)


def test_a_job_that_began_before_there_were_cases_is_ranked(event, organiser):
    contest = Contest(event, organiser, cases.package(""))
    entry = contest.send(contest.person("Ada"))
    job = contest.step(entry.judging).run.leader
    problem = contest.problem.package.manifest.model_dump(exclude_unset=True)
    spec = {key: value for key, value in job.spec.items() if key != "gives_feedback"}
    job.store(spec=spec | {"problem": problem})
    contest.end(entry.judging, {entry.pk: 0.25})
    assert verified(archived(contest))[0]["rows"][0]["seconds"] == 0.25


def test_the_board_says_that_a_harness_times_it(event, organiser, client):
    settings = (
        cases.SIZES.replace("[score]", '[score]\nclock = "harness"') + '[harness]\nhand_in = ["solve.c"]'
    )
    contest = Contest(event, organiser, cases.package(settings, {"harness/Makefile": "solve: solve.c\n"}))

    def takes_a_second(_, own):
        for one in own["rounds"]:
            one["process_seconds"] = 1

    enter_with(contest, "Ada", {"small": 1.001e-6, "large": 9.003e-6}, takes_a_second)
    page = text(client.get(contest.url("leaderboard", "sums")))
    assert ("This trusts entries more" in page, "3.002 µs" in page) == (True, True)
    assert runoffs.plan(contest.problem, "final").likely_seconds > 20


def test_feedback_is_for_the_team_and_organisers_alone(contest, client):
    entry = crash_on_the_sample(contest)
    assert entry.judging.run.leader.spec["gives_feedback"]
    for person in (entry.person, contest.organiser):
        page = browser(person).get(entry.get_absolute_url()).text
        assert all(part in page for part in ("main at solve.c:3", "&lt;script&gt;mine", "Not reached"))
    assert api(entry.person, f"submissions/{entry.pk}")["feedback"] == (
        "On the public sample, the program was ended by signal 11.\n\nBacktrace:\nmain at solve.c:3\n\n"
        "Standard error:\n<script>mine</script>\n\nStandard output:\nso far"
    )
    rival = contest.person("Bo")
    assert browser(rival).get(entry.get_absolute_url()).status_code == 404
    assert "feedback" not in api(rival, f"submissions/{entry.pk}")
    assert "solve.c:3" not in json.dumps(archived(contest))
    assert verified(archived(contest))[0]["rows"] == []


def test_a_stored_answers_reference_time_is_from_validation_on_like_nodes(event, organiser):
    contest = Contest(event, organiser, cases.package(STORED, {"year.answer": "1"}))
    assert contest.enter(contest.person("Ada"), 0.5).speedup is None
    report = {"cpu": "Some CPU", "cpus": 2, "rounds": [{"case": "year", "seconds": 2}]}
    validations = contest.problem.versions.get().validations
    validations.create(site=contest.problem.site, has_passed=True, report=report)
    entry = contest.enter(contest.person("Bo"), 0.5)
    assert (entry.speedup, entry.case_results[0].reference_seconds, entry.report["reference"]) == (4, 2, [])
    validations.update(report=report | {"cpu": "An older CPU"})
    assert contest.enter(contest.person("Cy"), 0.5).speedup is None


@pytest.mark.parametrize(
    ("nodes", "asked"), [([], 256), ([0], 256), ([8000, 4000], 256), ([8000, 4280], 3256), ([8000, 0], 3256)]
)
def test_a_job_asks_for_a_warm_data_sets_memory_only_if_the_nodes_have_it(event, organiser, nodes, asked):
    package = cases.package(STORED, {"year.answer": "1"})
    contest = Contest(event, organiser, package)
    health = contest.problem.site.health
    health.nodes = [{"name": f"n{size}", "state": "idle", "cpus": 2, "memory_mb": size} for size in nodes]
    health.save()
    job = contest.step(contest.send(contest.person("Ada")).judging).run.leader
    assert job.memory_mb == asked
    assert job.wall_seconds >= measuring.longest_seconds(cases.package(""), 1, 5) + 300


def test_the_gpu_and_the_page_cache_belong_to_the_platform(event, organiser, client):
    contest = Contest(event, organiser, cases.package(cases.SIZES + "[shape]\ngpus = 1\n"))

    def enter(name, gpu, state):
        def change(report, own):
            report["gpu"] = gpu
            own["rounds"][-1]["page_cache"] = state

        return enter_with(contest, name, FAST, change)

    first = enter("Ada", "1 × H100", "warm")
    assert "GPUs: 1 × H100" in text(client.get(contest.url("leaderboard", "sums")))
    assert "Warm page cache" in text(browser(first.person).get(first.get_absolute_url()))
    other = enter("Bo", "1 × A100", "cold")
    assert not other.verdict
    assert "GPUs: 1 × A100 in place of 1 × H100" in other.judging.fault
    assert "page cache of the case large: cold in place of warm" in other.judging.fault


def test_an_entry_says_that_it_is_on_the_sample(contest):
    entry = contest.send(contest.person("Ada"))
    run = contest.step(entry.judging).run
    run.jobs.update(state=Job.State.RUNNING, progress={"stage": "sample", "done": 0, "total": 1})
    type(run).objects.update(started_at=entry.received_at)
    entry = type(entry).objects.get(pk=entry.pk)
    assert first_verdict.progress(entry) == "Trying the public sample on alpha."
    assert any(event.get("detail") == "The public sample" for event in task_graph.piece(entry).events)


def test_scores_cost_no_query_for_each_team(contest, office):
    pages = [
        *(contest.url("leaderboard", "sums"), contest.url("submissions")),
        contest.url("runoff-start", "sums", "final"),
    ]
    counts = []
    for size in (1, 3):
        for number in range(size):
            contest.enter(contest.person(f"Team {size} {number}"), FAST)
        with CaptureQueriesContext(connection) as queries:
            assert all("GFLOP/s" in office.get(page).text for page in pages)
        counts.append(len(queries))
    assert counts[1] <= counts[0]


def test_the_commands(live_server, contest, monkeypatch, tmp_path, capsys):
    crashed = crash_on_the_sample(contest)
    monkeypatch.setenv("GRIDCHALLENGE_URL", live_server.url)
    monkeypatch.setenv("GRIDCHALLENGE_TOKEN", tokens.create(crashed.person, "test"))
    (folder := tmp_path / "mine").mkdir()
    (folder / "solve.c").write_text(cases.SOLUTION)
    (folder / "Makefile").write_text("solve: solve.c\n")
    (tmp_path / "crashes.c").write_bytes(storage.path(crashed.sha256).read_bytes())

    def run(*arguments, status=0):
        assert main([str(each) for each in arguments]) == status
        return capsys.readouterr().out

    assert "Backtrace:\nmain at solve.c:3" in run("submit", tmp_path / "crashes.c", "--wait", status=1)
    number = json.loads(run("submit", folder, "--json"))["id"]
    contest.end(contest.problem.submissions.get(pk=number).judging, {number: FAST})
    assert [line.split() for line in run("submit", folder, "--wait").splitlines()[-4:]] == [
        ["CASE", "VERDICT", "SECONDS", "GFLOP/s"],
        ["small", "accepted", "0.125", "8"],
        ["large", "accepted", "0.5", "32"],
        ["accepted:", "combined", "0.2500", "s,", "16", "GFLOP/s"],
    ]
    assert run("leaderboard").splitlines()[1].split() == ["1", "Ada", "0.25", "16", "0.8"]
    assert [entry["score"] for entry in json.loads(run("submissions", "--json"))["submissions"]] == [16, None]
