"""An organiser's own problems, from upload to a ranked entry, on a real site."""

import pytest

from accounts.core import work
from portal.contest.formats.problems import packages
from portal.contest.judging import rejudging, validating
from portal.contest.models import Rejudge, Submission, Validation
from testbed.lab import SiteSpec
from testbed.models import Job
from tests.support import factories, summing
from tests.support.free_routine import Actor, file, new_team
from tests.support.sites import rig

SKELETON = packages.skeleton("distinct")
# tests/portal/problems has it at full size.
SKELETON["generate.py"] = SKELETON["generate.py"].replace(b"(500_000, 1_000_000)", b"(5000, 10_000)")
SECOND_EDITION = {
    "problem.toml": SKELETON["problem.toml"].replace(b"Counting distinct", b"Tallying distinct")
}


@pytest.fixture(scope="module")
def lab(tmp_path_factory):
    with rig.running_lab(tmp_path_factory.mktemp("problems"), SiteSpec("alpha"), SiteSpec("beta")) as lab:
        yield lab


@pytest.fixture
def site(lab, worker, event):
    return rig.assume_healthy(rig.enrol(lab, "alpha", event))


def archive(changes=None):
    return file("distinct.zip", packages.zip_files(SKELETON | (changes or {})))


def validated(worker):
    worker.run_until(lambda: not any(each.is_running for each in Validation.objects.all()))
    return Validation.objects.first()


def ranked(worker, team, name, file_name, source):
    team.post("problem", name, file=file(file_name, source))
    entry = worker.run_until(lambda: Submission.objects.exclude(verdict="").first())
    assert entry.verdict == "accepted", entry.report
    assert "Alice Example" in Actor(team.event).read("leaderboard", name)
    return entry


@pytest.mark.slow
def test_a_problem_in_fragments_passes_validation_with_no_time(worker, site, boss):
    boss.post("setup-problems", package=file("summing.zip", packages.zip_files(summing.files())))
    validation = validated(worker)
    assert (validation.has_passed, validation.reference_seconds) == (True, None), validation.fault_message
    assert "agrees with the generator" in boss.read("setup-problem", "summing")


@pytest.mark.slow
def test_gravity_is_uploaded_validated_opened_and_ranked(worker, site, event, boss):
    gravity = packages.bundled()["gravity"]
    assert "Validating" in boss.post("setup-problems", package=file("gravity.zip", gravity.to_zip()))
    assert "is being validated on alpha" in boss.post("setup-problem-open", "gravity")
    assert not event.problems.get(name="gravity").is_open
    validation = validated(worker)
    assert validation.has_passed, validation.fault
    assert Job.objects.get(spec__kind="judge").spec["entries"] == []
    page = boss.read("setup-problem", "gravity")
    assert "sample, alone, pair, distant, heavy, ranked" in page
    assert len(validation.report["rounds"]) == 5
    assert "The problem is open" in boss.post("setup-problem-open", "gravity")
    ranked(worker, new_team(event, "Alice Example"), "gravity", "fast.c", gravity.samples()["openmp.c"])


@pytest.mark.slow
def test_the_skeleton_opens_and_later_moves_only_through_a_rejudge(lab, worker, site, event, boss):
    boss.post("setup-problems", package=archive())
    assert validated(worker).has_passed
    boss.post("setup-problem-open", "distinct")
    entry = ranked(worker, new_team(event, "Alice Example"), "distinct", "mine.c", SKELETON["reference.c"])
    boss.post("setup-problem-close", "distinct")
    assert "has entries, so it stays" in boss.post("setup-problem-remove", "distinct")

    beta = rig.assume_healthy(rig.enrol(lab, "beta", event))
    boss.post("setup-problem", "distinct", package=archive(SECOND_EDITION))
    boss.post("setup-problem-validate", "distinct", version=2, site=beta.pk)
    assert "has not passed" in boss.post("setup-problem-switch", "distinct", Validation.objects.first().pk)
    boss.post("setup-problem-switch", "distinct", validated(worker).pk)
    rejudge, problems = Rejudge.objects.get(), event.problems.values_list("title", "site__name")
    assert problems.get(name="distinct") == ("Counting distinct numbers", "alpha")
    worker.run_until(lambda: not rejudge.entries.filter(verdict="").exists())
    rejudging.apply(rejudge, boss.person)
    assert problems.get(name="distinct") == ("Tallying distinct numbers", "beta")
    entry.refresh_from_db()
    assert (entry.verdict, entry.report["site"]) == ("accepted", "beta")
    assert "The problem is open" in boss.post("setup-problem-open", "distinct")


@pytest.mark.slow
@pytest.mark.parametrize(
    ("changes", "causes"),
    [
        (
            {"reference.c": b"int main(void) { return missing_name; }"},
            ["reference.c did not build", "missing_name"],
        ),
        ({"check.py": b"raise SystemExit(42)"}, ["The checker refused the reference's output"]),
        ({"generate.py": b"import no_such_module"}, ["The generator", "no_such_module"]),
    ],
    ids=["reference", "checker", "generator"],
)
def test_a_broken_package_is_refused_with_its_cause(worker, site, event, boss, changes, causes):
    boss.post("setup-problems", package=archive(changes))
    assert validated(worker).held
    page = boss.post("setup-problem-open", "distinct")
    for cause in [*causes, "Version 1 failed validation on alpha"]:
        assert cause in page
    assert not event.problems.get(name="distinct").is_open
    assert "Validating" in boss.post("setup-problem-validate", "distinct", version=1, site=site.pk)
    boss.post("setup-problem-remove", "distinct")
    assert Job.objects.filter(spec__kind="judge").count() == 1


@pytest.mark.slow
def test_an_open_problem_keeps_its_version_until_the_next_is_validated_and_chosen(worker, site, event, boss):
    boss.post("setup-problems", package=archive())
    validated(worker)
    boss.post("setup-problem-open", "distinct")
    boss.post("setup-problems", package=archive(SECOND_EDITION))
    validation = validated(worker)
    assert "Counting distinct" in Actor(event).read("problem", "distinct")
    assert "is now in use" in boss.post("setup-problem-switch", "distinct", validation.pk)
    assert "Tallying distinct" in Actor(event).read("problem", "distinct")
    assert not Rejudge.objects.exists()


def test_a_sites_fault_is_tried_again_and_then_fails_the_validation(event, boss):
    event.sites.add(rig.record(host_key=factories.ssh_key()))
    boss.post("setup-problems", package=archive())

    def run_a_job(**outcome):
        validating.advance(work.Lease(Validation.objects.get()))
        rig.end_job(Validation.objects.get().run.leader, **outcome)
        validating.advance(work.Lease(Validation.objects.get()))
        return boss.read("setup-problem", "distinct")

    page = run_a_job(state="lost", message="The node went down.")
    assert "Validating" in page
    assert "The node went down." in page
    run_a_job(state="lost")
    assert "The disk failed." in run_a_job(state="lost", message="The disk failed.")
    assert "failed validation" in boss.post("setup-problem-open", "distinct")


def test_without_a_site_a_bundled_problem_is_added_but_cannot_open(event, boss):
    assert "no connected site" in boss.post("setup-bundled", "gravity")
    assert "has to be validated" in boss.post("setup-problem-open", "gravity")
    assert "Open “Gravitational potentials”" in boss.read("event")
    boss.post("setup-problem-remove", "gravity")
    assert [problem.name for problem in event.problems.all()] == ["objects"]


def test_a_closed_problem_shows_to_organisers_only(event, boss):
    team, problem = new_team(event, "Alice Example"), event.problems.get()
    boss.post("setup-problem-close", "objects")
    for route in ("problem", "starter-kit", "leaderboard"):
        assert [actor.get(route, "objects").status_code for actor in (boss, team, Actor(event))] == [
            200,
            404,
            404,
        ]
    page = team.read("event")
    assert problem.title not in page
    assert problem.get_absolute_url() not in page
    team.post("problem", "objects", file=file("a.c", b"int main(void) {}"))
    team.post("setup-problem-open", "objects")
    assert not Submission.objects.exists()
    assert team.get("problem", "objects").status_code == 404
    boss.post("setup-problem-open", "objects")
    assert problem.title in team.read("event")


def test_versions_are_kept_once_each_for_organisers_alone(event, boss):
    windows = {f"distinct/{name}": content for name, content in SKELETON.items()}
    windows["distinct/reference.c"] = SKELETON["reference.c"].replace(b"\n", b"\r\n")
    assert "version 1 of distinct" in boss.post("setup-problems", package=archive())
    assert "version 1 of" in boss.post("setup-problems", package=file("d.zip", packages.zip_files(windows)))
    assert "version 2 of" in boss.post("setup-problem", "distinct", package=archive(SECOND_EDITION))
    assert event.problems.get(name="distinct").title == "Tallying distinct numbers"
    assert b"".join(boss.get("setup-problem-version", "distinct", 1).streaming_content) == archive().read()
    assert new_team(event, "Alice Example").get("setup-problem-version", "objects", 1).status_code == 403


def test_what_is_no_package_is_refused_at_upload(event, boss):
    assert "not a zip or tar" in boss.post("setup-problems", package=file("statement.md"))
    assert "field is required" in boss.post("setup-problems")
    manifest = {"problem.toml": SKELETON["problem.toml"].replace(b'"check.py"', b'"chek.py"')}
    assert "chek.py" in boss.post("setup-problems", package=archive(manifest))
    assert "called distinct, not objects" in boss.post("setup-problem", "objects", package=archive())
    assert event.problems.get().versions.count() == 1
