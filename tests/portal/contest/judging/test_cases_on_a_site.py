"""A problem with cases, a harness's clock and a stored answer, from upload to `verify` on a real site."""

import hashlib
import io

import pytest

from portal.contest.boards import standing
from portal.contest.formats import cutting, results_archive
from portal.contest.formats.points import Scheme
from portal.contest.judging import runoffs, submissions
from portal.contest.models import Runoff, Submission, Validation
from portal.contest.organising import problems
from portal.contest.results import archiving
from portal.contest.rules import points
from portal.contest.rules.visibility import Audience
from portal.demo import lab_sites
from testbed.lab import Lab, SiteSpec
from tests.support import cases, factories

pytestmark = pytest.mark.slow
# The harness reports what the entry says that it cost, so that no rank depends on the machine.
HARNESS = r"""#include <stdio.h>
#include <stdlib.h>
extern const double microseconds;
long add(const long *numbers, int count);
int main(int argc, char **argv) {
    FILE *file = fopen(argv[1], "r");
    long numbers[100];
    int count = 0;
    while (fscanf(file, "%ld", numbers + count) == 1) count++;
    printf("%ld\n", add(numbers, count));
    fprintf(fopen(getenv("GRIDCHALLENGE_CLOCK"), "w"), "%.9f\n", microseconds * count / 1e6);
}
"""
GENERATOR = cases.GENERATOR.replace(
    "    for (int count", "    if (*argv[1] == 'f') return puts(\"7\") < 0;\n    for (int count"
)
SETTINGS = f"""
[score]
unit = "numbers/s"
clock = "harness"

[rounds]
final = 3

[harness]
hand_in = ["add.c"]
build = ["sh", "-c", "$CC main.c add.c -o solve"]

[[data]]
name = "seven"
sha256 = "{hashlib.sha256(b"7" + bytes([10])).hexdigest()}"
size_mb = 1
generate = "fixed"
answer = "seven.answer"
""" + cases.listed({"name": "nine", "input": "9", "work": 9}, {"name": "one", "data": "seven", "work": 1})


def program(microseconds, first=""):
    return f"""#include <stdio.h>
const double microseconds = {microseconds};
long add(const long *numbers, int count) {{
    {first}
    return count ? *numbers + add(numbers + 1, count - 1) : 0;
}}
"""


@pytest.fixture
def lab(tmp_path):
    lab = Lab(tmp_path / "lab")
    yield lab
    lab.destroy()


def test_from_upload_to_verify(worker, lab, event, organiser, monkeypatch):
    (lab_site,) = lab.up([SiteSpec("alpha")])
    lab_sites.enrol(lab, lab_site, event, judge_only=True)
    files = {
        "harness/main.c": HARNESS,
        "reference.c": program(2),
        "generate.c": GENERATOR,
        "seven.answer": "7",
    }
    version = problems.upload(event, cases.package(SETTINGS, files), organiser)
    worker.run_until(lambda: not Validation.objects.get().is_running, 600)
    validation, problem = Validation.objects.get(), event.problems.get(versions=version)
    assert validation.has_passed, validation.fault
    assert (validation.case_seconds, validation.reference_seconds) == ({"nine": 18e-6, "one": 2e-6}, 6e-6)
    problems.open_(problem, organiser)

    sources = {
        "Right": program(0.5),
        "Partly": program(1, 'if (count == 9) return fputs("a hidden input", stderr);'),
        "Crashes": program(1, 'fputs("about to crash", stderr); *(volatile int *)0 = 0;'),
    }
    for name, source in sources.items():
        submissions.receive(
            factories.participant(event, name), problem, "mine.c", io.BytesIO(source.encode())
        )
    worker.run_until(lambda: not Submission.objects.filter(verdict="", judging__held=False).exists(), 600)
    right, partly, crashes = (Submission.objects.get(team__name=name) for name in sources)
    assert (right.seconds, right.score, right.speedup) == (1.5e-6, 2e6, 4), right.judging.fault
    assert (right.feedback.stdout, right.case_results[1].page_cache) == ("42\n", "warm")
    assert [(one.verdict, one.seconds) for one in partly.case_results] == [
        ("wrong_answer", None),
        ("accepted", 1e-6),
    ]
    rules = [
        {"form": "right", "per": "case", "points": 2},
        {"form": "proportional", "per": "case", "points": 7},
    ]
    points.change(problem, Scheme(rules=rules), organiser)
    totals = standing.of(Audience.of(None, event)).tally.totals
    assert [totals[entry.team_id] for entry in (right, partly, crashes)] == [18, 9, 0]
    assert "a hidden input" not in str(partly.report)
    assert ("about to crash" in crashes.feedback.stderr, "add.c:4" in crashes.feedback.backtrace) == (
        True,
        True,
    )

    monkeypatch.setattr(cutting, "FILL", 0)  # Each round is then a job of its own.
    final = Runoff.objects.filter(pk=runoffs.start(problem, "final", organiser).pk)
    worker.run_until(lambda: final.get().state == "done" or final.get().held, 600)
    assert not final.get().held, runoffs.progress(final.get()).troubled[0].fault
    jobs = [piece.run.leader for piece in final.get().pieces.order_by("rounds_before")]
    assert [list(job.report.reference.yardstick) for job in jobs] == [["nine"]] * 3
    assert [one["round"] for one in final.get().entries.get().rounds] == [1, 1, 2, 2, 3, 3]
    assert all(right.report[part]["rounds"] > 0 for part in ("spent", "reference_spent"))
    archive = archiving.archive(Audience.of(organiser, event))
    board = results_archive.verify(io.BytesIO(archive.content))["boards"][-1]
    assert (board["stage"], board["unit"]) == ("final", "numbers/s")
    assert [(row["team"], row["seconds"], row["score"]) for row in board["rows"]] == [("Right", 1.5e-6, 2e6)]
