"""The command and the pages against a whole portal with real sites."""

import json
import signal
import subprocess
import urllib.request
from pathlib import Path

import pytest
from playwright.sync_api import expect

import portal as portal_package
from tests.support import manual
from tests.support.browser import chromium, log_in, look
from tests.support.portal import RunningPortal

pytestmark = pytest.mark.slow
PACKAGE = Path(portal_package.__file__).parent
WAITS = """import sys, time
print("<b>first</b> \\x1b[2J", sys.argv[1:], flush=True)
while True:
    time.sleep(1)
    print("still here", flush=True)
"""
# Lists every file that it can see outside the system's own folders.
LOOKS_AROUND = """import os, sys
for folder, children, names in os.walk("/"):
    if folder == "/":
        children[:] = set(children) - {"usr", "proc", "sys", "dev", "etc", "lib", "lib64", "bin", "sbin"}
    for name in names:
        print(os.path.join(folder, name))
print("processes", sum(name.isdigit() for name in os.listdir("/proc")))
sys.exit(3)
"""
RANKS = """#include <mpi.h>
#include <stdio.h>
#include <stdlib.h>
int main(int argc, char **argv) {
    int rank, sum;
    MPI_Init(&argc, &argv);
    MPI_Comm_rank(MPI_COMM_WORLD, &rank);
    rank += 1;
    MPI_Allreduce(&rank, &sum, 1, MPI_INT, MPI_SUM, MPI_COMM_WORLD);
    if (rank == 1) printf("%d|%s|%s\\n", sum, argv[1], getenv("WORD"));
    return MPI_Finalize();
}
"""


@pytest.fixture(scope="module")
def portal(tmp_path_factory):
    with RunningPortal(
        tmp_path_factory.mktemp("practice"), "demo", "--sites", "2", "--no-samples"
    ) as running:
        login = {"Authorization": f"Bearer {running.demo['organiser']['token']}"}
        limits = f"{running.url}/api/v1/runs/limits", b'{"allows_network": true, "max_seconds": 600}'
        opener = urllib.request.build_opener(urllib.request.ProxyHandler({}))
        opener.open(
            urllib.request.Request(*limits, login | {"Content-Type": "application/json"}, method="PATCH")
        ).close()
        yield running


def save(portal, name, text):
    path = portal.folder / name
    path.parent.mkdir(exist_ok=True)
    path.write_text(text)
    return path


def typed(portal, line):
    login = {"GRIDCHALLENGE_URL": portal.url, "GRIDCHALLENGE_TOKEN": portal.demo["participant"]["token"]}
    return line.run(portal.folder, portal.env | login)


def test_a_run_sees_nothing_of_ranked_runs(portal):
    slow = PACKAGE / "problems/objects/kit/slow.c"
    answer = slow.with_name("sample.answer").read_text()
    assert portal.json("submit", PACKAGE / "problems/objects/reference.c", "--wait")["verdict"] == "accepted"
    board = portal.json("leaderboard")["rows"]
    sample = manual.command("practice.md", "run slow.c")
    save(portal, "slow.c", slow.read_text())
    assert typed(portal, sample) == answer
    save(portal, "solve.c", "#include <stdio.h>\nint main(int n, char **words) { puts(words[1]); }")
    assert typed(portal, manual.command("practice.md", "--input ranked")) == "/input/image.pbm\n"

    # By now the board's site has the problem's private programs in its cache.
    looked = portal.run("run", save(portal, "look.py", LOOKS_AROUND), "--input", "ranked")
    *files, processes = looked.stdout.splitlines()
    assert {name for name in files if not name.startswith("/clock/")} == {
        *("/input/image.pbm", "/program/solve.py", "/tmp/work/solve.py", "/shared/tasks.jsonl"),
    }
    assert (processes, looked.returncode) == ("processes 2", 3)
    mine = [row for row in portal.json("leaderboard")["rows"] if not row["sample"]]
    assert [row["seconds"] for row in mine] == [row["seconds"] for row in board if not row["sample"]]


def test_a_folder_runs_as_its_job_description_says(portal):
    save(portal, "ring/ranks.c", RANKS)
    save(portal, "ring/Makefile", "solve: ranks.c\n\tmpicc -o solve ranks.c\n")
    rsl = "&(executable=x)(jobType=mpi)(count=2)(arguments='-n; a b')(environment=(WORD '$HOME'))"
    save(portal, "ring.rsl", rsl)
    assert typed(portal, manual.command("practice.md", "--job ring.rsl")) == "3|-n; a b|$HOME\n"
    assert typed(portal, manual.command("practice.md", "--type mpi")) == "3|--laps|(null)\n"
    script = "#SBATCH -n 2 -t 1-0\nexport WORD=Łódź\nlaps=7\nsrun ./solve $laps\n"
    (portal.folder / "ring.sh").write_bytes(script.encode("cp1250"))
    options = ["run", "ring", "--no-input", "--job", "ring.sh"]
    assert "--encoding" in portal.run(*options).stderr
    assert portal.run(*options, "--encoding", "cp1250").stdout == "3|7|Łódź\n"
    refused = portal.run("run", "ring", "--type", "mpi", "--count", "200")
    assert refused.returncode == 1
    assert "can't run 200 MPI processes" in refused.stderr


def test_a_run_across_sites(portal):
    names = [site["name"] for site in portal.json("status")["sites"]]
    save(
        portal,
        "solve.py",
        "import os, sys\nprint('rank', os.environ['GRIDCHALLENGE_RANK'], open(sys.argv[1], 'rb').read(2))",
    )
    both, either = manual.section("practice.md", "Across sites")
    assert "] rank 0 b'P4'" in typed(portal, either)
    run = json.loads(typed(portal, manual.Command(f"{both} --json")))
    checked = portal.run(*both.arguments, "--check", "--json")
    assert (checked.returncode, json.loads(checked.stdout)["verdict"]) == (123, "wrong_answer")
    assert {f"[{name}] rank {rank} b'P4'" for rank, name in enumerate(names)} < set(
        run["output"].splitlines()
    )
    assert (run["state"], run["measured"]["sites"]) == ("done", names)
    ranks = run["measured"]["ranks"]
    assert [(one["rank"], one["site"], one["succeeded"]) for one in ranks] == [
        (0, names[0], True),
        (1, names[1], True),
    ]
    assert run["seconds"] == max(one["seconds"] for one in ranks) > 0
    broken = save(portal, "broken.c", "int main(void) { return missing; }")
    unbuilt = portal.run("run", broken, *(f"--site={name}" for name in names))
    assert (unbuilt.returncode, "undeclared" in unbuilt.stdout, "undeclared" in unbuilt.stderr) == (
        126,
        True,
        False,
    )
    with chromium(portal.url) as new_page:
        page = log_in(new_page(), **portal.demo["participant"])
        page.goto(run["url"])
        expect(page.locator("tbody th")).to_have_text(names)
        expect(page.locator("td[data-label=Node]")).to_have_text([one["node"] for one in ranks])
        look(page, "practice-across-sites")
        page.goto(portal.json("runs")["runs"][0]["url"])
        expect(page.locator("#live pre")).to_contain_text("undeclared")
        look(page, "practice-across-sites-unbuilt")


def test_the_exit_status_says_how_it_ended(portal):
    broken = portal.run("run", save(portal, "broken.c", "int main(void) { return missing; }"))
    assert (broken.returncode, broken.stdout) == (126, "")
    assert "undeclared" in broken.stderr
    flood = save(portal, "flood.py", "import time\nprint('x' * 3_000_000, flush=True)\ntime.sleep(100)")
    stopped = portal.run("run", flood, "--seconds", "2", "--json")
    run = json.loads(stopped.stdout)
    assert (stopped.returncode, run["detail"]) == (124, "The program passed the time limit of 2 s.")
    assert run["output"] == "x" * 2**20 + "\n[The output was cut at 1 MB.]\n"


def test_checking_sanitizing_and_profiling(portal):
    save(portal, "slow.c", (PACKAGE / "problems/objects/kit/slow.c").read_text())
    line = manual.command("practice.md", "--check --sanitize")
    assert "gave the right answer" in typed(portal, manual.Command(f"{line} 2>&1"))
    save(portal, "solve.c", (PACKAGE / "problems/objects/samples/plain.c").read_text())
    assert "WITH CALLS" in typed(
        portal, manual.Command(f"{manual.command('practice.md', 'ranked --profile')} 2>&1")
    )
    profiled = portal.json("runs", portal.json("runs")["runs"][0]["id"])
    assert profiled["profile"]["samples"] == sum(one["samples"] for one in profiled["profile"]["stacks"]) > 0
    wrong = portal.run("run", save(portal, "wrong.py", "print(-1)"), "--check")
    assert (wrong.returncode, "gave a wrong answer" in wrong.stderr) == (123, True)
    with chromium(portal.url) as new_page:
        page = log_in(new_page(), **portal.demo["participant"])
        page.goto(profiled["url"])
        expect(page.locator("tbody code").first).to_have_text(profiled["profile"]["functions"][0]["name"])
        expect(page.get_by_role("img", name="Flame graph")).to_be_visible()
        look(page, "practice-profile")
        page.goto(portal.json("runs")["runs"][0]["url"])
        look(page, "practice-wrong")
        page.get_by_role("link", name="Start one like it").click()
        expect(page.get_by_label("Check the output")).to_be_checked()


def test_output_is_live_and_a_ranked_run_waits_until_ctrl_c_cancels(portal):
    login = {"GRIDCHALLENGE_URL": portal.url, "GRIDCHALLENGE_TOKEN": portal.demo["participant"]["token"]}
    argv = [*portal.command, "run", save(portal, "waits.py", WAITS), "--no-input"]
    with subprocess.Popen(
        argv,
        env=portal.env | login,
        stdout=subprocess.PIPE,
        text=True,
        preexec_fn=lambda: signal.signal(signal.SIGINT, signal.SIG_DFL),
    ) as command:
        assert command.stdout.readline() == "<b>first</b>  []\n"
        broken = save(portal, "ranked.c", "int main(void) { return unknown; }")
        portal.json("submit", broken)
        assert [command.stdout.readline() for _ in range(4)] == ["still here\n"] * 4
        assert portal.json("submissions")["submissions"][0]["verdict"] is None
        command.send_signal(signal.SIGINT)
        assert command.wait(60) == 130
    assert portal.json("submit", broken, "--wait", status=1)["verdict"] == "build_failed"
    latest = portal.json("runs")["runs"][0]
    ended = json.loads(portal.run("runs", latest["id"], "--json").stdout)
    assert (ended["state"], ended["uses_quota"], ended["output"][:12]) == ("cancelled", True, "<b>first</b>")


def test_the_pages(portal):
    event = portal.json("leaderboard")["event"]
    with chromium(portal.url) as new_page:
        page = log_in(new_page(), **portal.demo["participant"])
        page.goto(f"/events/{event}/practice/")
        page.get_by_role("link", name="Start a run").click()
        page.get_by_label("Your code").set_input_files(save(portal, "waits.py", WAITS))
        page.get_by_text("Processes, limits and arguments").click()
        page.get_by_label("Arguments").fill("'a b' c")
        look(page, "practice-start")
        page.get_by_role("button", name="Run it").click()
        expect(page.locator("samp")).to_contain_text("<b>first</b>")
        expect(page.locator("samp")).to_contain_text("['/input/image.pbm', 'a b', 'c']")
        look(page, "practice-running")

        # The sample waits for that run's node, so its page is open before its first task.
        waiting, page = page, page.context.new_page()
        page.goto(f"/events/{event}/free/entry/")
        page.get_by_label("Title").fill("Tiled Cholesky")
        page.get_by_label("Abstract").fill("Tasks wait only for the tiles that they read.")
        page.get_by_role("button", name="Save the entry").click()
        run = portal.json("run", PACKAGE / "static/monitor/cholesky.py", "--no-input", "--detach")
        page.goto(f"/events/{event}/practice/{run['id']}/")
        expect(page.locator("task-graph")).to_contain_text("Live · 0 of 0 tasks done")
        waiting.get_by_role("button", name="Cancel the run").click()
        expect(page.locator("task-graph")).to_contain_text("Finished · 35 of 35 tasks done")
        waiting.get_by_role("link", name="Start one like it").click()
        expect(waiting.get_by_label("Arguments")).to_have_value("'a b' c")

        page.get_by_role("button", name="Attach it").click(timeout=120_000)
        look(page, "practice-done")
        page.goto(f"/events/{event}/free/entry/")
        page.get_by_text("1 process on 1 node").first.click()
        look(page, "practice-evidence")
        page.goto(f"/events/{event}/practice/")
        expect(page.get_by_text("evidence", exact=True)).to_be_visible()
        look(page, "practice-list")
