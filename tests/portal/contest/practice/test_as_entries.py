"""Practice runs of a problem with a harness, cases and data sets."""

import hashlib
import io
import json
import tarfile
import zipfile

import pytest
from django.utils import timezone

from accounts.errors import Refused
from portal.contest.formats.problems import packages
from portal.contest.models import DataCopy, DataFile, Problem, storage
from portal.contest.models.practice import PracticeRun
from portal.contest.organising import problems
from portal.contest.practice import jobs, profiles, runs
from portal.contest.practice import output as practice_output
from portal.contest.practice.requests import Request
from portal.workflows import personal_data
from testbed.lab import SiteSpec
from testbed.models import Health, Job
from tests.support.free_routine import file, new_team
from tests.support.practice import RAN, RESULT, end, step
from tests.support.sites import rig

PUBLIC, HIDDEN = (hashlib.sha256(text).hexdigest() for text in (b"20\n", b"31337\n"))
MANIFEST = f"""format = 1
name = "doubling"
title = "Doubling"
programs = {{ generator = "generate.c", checker = "check.c", reference = "reference.c" }}
inputs = {{ stdin = true, output_file = "twice.txt" }}
harness = {{ hand_in = ["twice.c"] }}
score = {{ clock = "harness" }}
environment = {{ WORD = "theirs" }}
limits = {{ seconds = 100, memory_mb = 200 }}
shape = {{ cpus = 1 }}

[[case]]
name = "open"
data = "open"
cpus = 2
seconds = 90
memory_mb = 300

[[case]]
name = "closed"
data = "closed"

[[data]]
name = "open"
sha256 = "{PUBLIC}"
size_mb = 1
public = true
generate = "echo"
seed = "20"
answer = "open.answer"

[[data]]
name = "closed"
sha256 = "{HIDDEN}"
size_mb = 1
generate = "echo"
seed = "31337"
answer = "closed.answer"
"""
HEADERS = "#include <pthread.h>\n#include <stdio.h>\n#include <stdlib.h>\n#include <time.h>\n"
HARNESS = """int twice(int);
int main(int count, char **words) {
    int number;
    if (scanf("%d", &number) != 1) return 1;
    fprintf(fopen(words[1], "w"), "%d\\n", twice(number));
    fputs("0.000002", fopen(getenv("GRIDCHALLENGE_CLOCK"), "w"));
}"""
CHECKER = """int main(int count, char **words) {
    int answer = 0, output = -1;
    if (fscanf(fopen(words[2], "r"), "%d", &answer) + fscanf(fopen(words[3], "r"), "%d", &output) == 2
        && answer == output) return 0;
    printf("<b>Off by %d</b>%s", output - answer, getenv("SHIFT") || count > 4 ? " and misled" : "");
    return 42;
}"""
GENERATOR = """int main(int count, char **words) {
    char seed[99];
    puts(*words[1] == 'e' && scanf("%98s", seed) ? seed : "4");
}"""
REFERENCE = 'int twice(int n) { puts("private words"); return 2 * n + !!getenv("SHIFT"); }'
FILES = {
    "problem.toml": MANIFEST,
    "statement.md": "Double it.",
    "generate.c": HEADERS + GENERATOR,
    "check.c": HEADERS + CHECKER,
    "reference.c": HEADERS + REFERENCE,
    "open.answer": "40\n",
    "closed.answer": "62674\n",
    "kit/sample.txt": "4\n",
    "kit/sample.answer": "8\n",
    "harness/main.c": HEADERS + HARNESS,
    "harness/Makefile": "solve:\n\t$(CC) -O2 -pthread -o solve main.c twice.c\n",
}
RIGHT = "int twice(int n) { return 2 * n; }"
LOOKS_AROUND = r"""int twice(int n) {
    return 2 * n + system("echo $WORD $OMP_NUM_THREADS; find / -path /usr -prune -o -path /proc -prune"
        " -o -path /sys -prune -o -path /etc -prune -o -path /clock -prune"
        " -o -path /dev -prune -o -type f -print");
}"""
OVERFLOWS = """int twice(int n) {
    volatile int *cells = malloc(n * sizeof *cells);
    return cells[n];
}"""
RACES = """int total, is_added;
void *add(void *n) { total += *(int *)n; __atomic_store_n(&is_added, 1, __ATOMIC_RELAXED); return 0; }
int twice(int n) {
    pthread_t other;
    pthread_create(&other, 0, add, &n);
    while (!__atomic_load_n(&is_added, __ATOMIC_RELAXED)) {}
    total += n;
    pthread_join(other, 0);
    return total;
}"""
SPINS = """volatile int sum;
__attribute__((noipa)) static void spin(void) { for (int i = 0; i < 1000000; i++) sum += 1; }
int twice(int n) {
    while (clock() < CLOCKS_PER_SEC / 5) spin();
    syscall(SYS_perf_event_open, 0, 0, -1, -1, 0);
    return 2 * n + (errno != ENOSYS);
}"""


def package(manifest=MANIFEST):
    files = {name: text.encode() for name, text in (FILES | {"problem.toml": manifest}).items()}
    return packages.read_package(io.BytesIO(packages.zip_files(files)))


def start(team, code=RIGHT, **wishes):
    problem, upload = Problem.objects.get(name="doubling"), io.BytesIO((HEADERS + code).encode())
    return runs.start(team.person, team.event, "mine.c", upload, Request(**wishes), problem)


@pytest.fixture
def doubling(team):
    digest = storage.store(package().to_zip())
    return Problem.objects.create(event=team.event, name="doubling", package_file=digest, is_open=True)


@pytest.mark.parametrize(
    ("wishes", "cause"),
    [
        ({"case": "closed"}, "'closed' is hidden.*sample, data:open"),
        ({"case": "nothing"}, "no case 'nothing'. It has: open, closed"),
        ({"input_kind": "data:closed"}, "no public input"),
        ({"input_kind": "echo"}, "no public input"),
        ({"input_kind": "data:open", "sites": ["alpha", "beta"]}, "can't have a data set"),
        ({"check": True, "type": "multiple", "count": 2}, "has a harness"),
        ({"gpus": 2}, "asks for 2 GPUs on each node.*is none"),
        ({"instrument": "valgrind"}, "Choose from: address, thread, profile"),
    ],
)
def test_what_is_hidden_or_impossible_is_refused(team, doubling, wishes, cause):
    with pytest.raises(Refused, match=cause):
        start(team, **wishes)


def test_a_check_needs_a_problem(team):
    with pytest.raises(Refused, match="needs a problem"):
        runs.start(team.person, team.event, "solve.c", io.BytesIO(RIGHT.encode()), Request(check=True))


def test_a_hidden_case_lends_its_shape_and_limits_and_nothing_private_is_sent(team, doubling):
    team.post("practice-start", file=file("mine.c", RIGHT.encode()), input="doubling/sample/closed")
    run = step(PracticeRun.objects.get())
    assert (run.case_name, run.time_limit, run.memory_mb) == ("closed", 100, 200)
    with tarfile.open(run.run.bundle_path) as bundle:
        assert {name for name in bundle.getnames() if "/." not in name} == {
            *("kit/sample.txt", "kit/sample.answer", "entries/program/twice.c"),
            *("problem/harness/main.c", "problem/harness/Makefile"),
        }
    sent = json.dumps(run.run.leader.spec)
    assert (HIDDEN in sent, "31337" in sent) == (False, False)


def test_a_case_brings_its_gpus(team, doubling):
    doubling.package_file = storage.store(package(MANIFEST.replace("cpus = 2", "gpus = 1")).to_zip())
    doubling.save()
    Health.objects.filter(site__name="beta").update(nodes=[{"name": "n1", "cpus": 8, "gpus": 1}])
    job = step(start(team, case="open")).run.leader
    assert (job.site.name, job.spec["shape"]["gpus"]) == ("beta", 1)


def test_a_run_waits_until_an_uploaded_data_set_is_on_its_site(team, doubling):
    uploaded = MANIFEST.replace('generate = "echo"\nseed = "20"\n', "")
    doubling.package_file = storage.store(package(uploaded).to_zip())
    doubling.save()
    with pytest.raises(Refused, match="hasn't uploaded the data set open"):
        start(team, case="open")
    stored = DataFile.objects.create(sha256=PUBLIC, size=3).path
    stored.parent.mkdir(parents=True, exist_ok=True)
    stored.write_text("20\n")
    run = step(start(team, case="open"))
    assert (run.run, "Sending the data set open" in jobs.progress(run)) == (None, True)
    DataCopy.objects.update(placed_at=timezone.now())
    purged = {"status": "fault", "fault": {"message": "It is gone.", "code": "data_missing"}}
    run = end(run, result=purged)
    assert Job.objects.get(is_test=False).spec == {}  # Erasure would no longer find it.
    assert (run.run, run.is_finished, DataCopy.objects.get().placed_at) == (None, False, None)


def test_a_data_set_that_is_hidden_while_a_run_waits_is_not_given(team, doubling):
    run = start(team, case="open")
    doubling.package_file = storage.store(package(MANIFEST.replace("public = true", "")).to_zip())
    doubling.save()
    run = step(run)
    assert (run.state, run.run, run.uses_quota) == ("fault", None, False)
    assert "no public input 'data:open'" in run.detail


def test_a_sites_fault_is_not_in_the_download_of_personal_data(team, doubling):
    run = end(start(team), state=Job.State.LOST, message="The data set at /srv/closed isn't hidden.")
    assert "/srv/closed" in run.fault
    personal_data.write(team.person, written := io.BytesIO())
    held = zipfile.ZipFile(written).read("data.json")
    assert (b"contest.practicerun" in held, b"/srv/closed" in held) == (True, False)


def test_the_page_shows_a_checkers_message_and_a_profiles_names_as_text(team, doubling):
    stacks = [{"frames": ["main", "f<int>"], "samples": 3}, {"frames": ["main"], "samples": 1}]
    findings = {"verdict": "wrong_answer", "checker": "<b>No</b>", "profile": {"stacks": stacks}}
    report = RAN | findings | {"state": "failed"}
    run = end(start(team, check=True, instrument="profile"), result=RESULT | {"practice": report})
    page = team.get("practice-run", run.pk).text
    assert all(text in page for text in ("Wrong answer", "&lt;b&gt;No", "<title>f&lt;int&gt;: 75.0%"))
    summary = profiles.of(run)
    assert summary.functions == [profiles.Function("f<int>", 75, 75), profiles.Function("main", 25, 100)]
    assert summary.rows == [(profiles.Box("main", 0, 0, 100), 24), (profiles.Box("f<int>", 1, 0, 75), 0)]


@pytest.mark.slow
def test_on_a_site(tmp_path, worker, event, organiser):
    def ran(code, **wishes):
        rows = PracticeRun.objects.filter(pk=start(team, code, **wishes).pk).exclude(finished_at=None)
        run = worker.run_until(rows.first)
        assert not run.fault
        return run, practice_output.output(run).decode()

    with rig.running_lab(tmp_path, SiteSpec("alpha")) as lab:
        site = rig.assume_healthy(rig.enrol(lab, "alpha", event))
        event.problems.all().delete()
        version, team = problems.upload(event, package(), organiser), new_team(event, "Alice Example")
        # This leaves the hidden data set and the private programs on the site.
        validation = worker.run_until(version.validations.exclude(has_passed=False, held=False).first)
        assert validation.has_passed, validation.fault_message
        assert HIDDEN in rig.root(lab, "alpha", f"ls {lab.sites()[0].work_dir}/cache/data")
        event.problems.update(is_open=True, site=site)

        run, output = ran(LOOKS_AROUND, case="open", check=True)
        assert (run.state, run.verdict, run.seconds, run.time_limit) == ("done", "accepted", 2e-6, 90)
        assert run.measured["process_seconds"] > run.seconds
        assert set(output.splitlines()) == {
            *("theirs 2", "/input/input.txt", "/shared/.clock", "/shared/twice.txt", "/shared/tasks.jsonl"),
            *(f"/program/{name}" for name in ("Makefile", "main.c", "twice.c", "solve")),
            *("", "[twice.txt has 3 bytes:]", "40"),
        }

        # The reference would agree with this program if it got the team's variable.
        run, output = ran(
            RIGHT.replace("* n", "* n + 1"), check=True, environment={"SHIFT": "1"}, arguments="a"
        )
        assert (run.state, run.verdict, run.checker_message) == ("failed", "wrong_answer", "<b>Off by 1</b>")
        assert output == "\n[twice.txt has 2 bytes:]\n9\n"

        run, output = ran(OVERFLOWS, instrument="address")
        assert (run.state, "heap-buffer-overflow" in output, "twice.c:7" in output) == ("failed", True, True)
        run, output = ran(RACES, instrument="thread")
        assert (run.state, "data race" in output, "twice.c:6" in output) == ("failed", True, True)

        # Its answer is right only if the sandbox still refuses perf_event_open.
        more_headers = "#include <errno.h>\n#include <sys/syscall.h>\n#include <unistd.h>\n"
        run, _ = ran(more_headers + SPINS, instrument="profile", check=True)
        summary = profiles.of(run)
        assert (run.verdict, summary.note, summary.functions[0].name) == ("accepted", "", "spin")
        assert any(stack.frames == ["main", "twice", "spin"] for stack in summary.stacks)
        assert not any("Py" in name or "bwrap" in name for stack in summary.stacks for name in stack.frames)
