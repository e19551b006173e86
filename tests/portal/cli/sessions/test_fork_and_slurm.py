"""`shell`, `build` and `debug` against real sshd, Slurm, gdb and MPI."""

import json

import pytest

from portal.cli.main import main
from portal.cli.sites import sessions
from testbed.lab import SiteSpec
from testbed.models import Site
from testbed.models.bookings import SiteCalendar
from tests.support import factories, manual
from tests.support.sites import rig
from tests.support.sites.lab import require_sites
from tests.support.sites.workstation import Desk
from tests.support.waiting import until

pytestmark = pytest.mark.slow

AWKWARD = ["a b", "", "it's", '"$HOME"', "--", "*", "two\nlines", "é!\\", "-i"]
ECHO = """\
import json, os, sys
print(json.dumps([os.uname()[1], os.environ["FROM_PREAMBLE"], input(), *sys.argv[1:]]))
"""
RELEASE = ["scontrol", "delete", "reservation=contest"]
ESCAPING = "(trap '' HUP TERM; setsid sleep 900 >/dev/null 2>&1 &); echo started"
PROGRAM = """\
#include <stdio.h>
#include <unistd.h>
int answer;
void report(char *node, char *word) { printf("said %d\\n", answer); fflush(stdout); }
int main(int argc, char **argv) {
  char node[64];
  gethostname(node, sizeof node);
  answer = 21 * argc;
  report(node, argv[1]);
  while (argc == 1) sleep(1);
}
"""
MPI_PROGRAM = """\
#include <mpi.h>
void report(int rank, int total) {}
int main(int argc, char **argv) {
  int rank, mine, total;
  MPI_Init(&argc, &argv);
  MPI_Comm_rank(MPI_COMM_WORLD, &rank);
  mine = 100 + rank;
  MPI_Allreduce(&mine, &total, 1, MPI_INT, MPI_SUM, MPI_COMM_WORLD);
  report(rank, total);
  return MPI_Finalize();
}
"""


@pytest.fixture(scope="module")
def lab(tmp_path_factory):
    specs = SiteSpec("alpha", scheduler="slurm"), SiteSpec("beta")
    require_sites(*specs)
    with rig.running_lab(tmp_path_factory.mktemp("interactive"), *specs) as running:
        yield running


@pytest.fixture
def desk(request, lab, live_server, transactional_db, tmp_path_factory):
    name = getattr(request, "param", "alpha")
    made = Desk(lab, name, factories.event(), live_server.url, tmp_path_factory.mktemp("desk"))
    yield made
    made.wait_until_nothing_is_left()


def gdb(*commands):
    return ["--batch", *(f"--ex={command}" for command in commands)]


def test_a_command_gets_its_arguments_and_input_and_runs_where_the_policy_says(desk):
    for place, host, job in [
        ("scheduler", "alpha-n1", 0),
        ("anywhere", "alpha-n1", 1),
        ("front_end", "alpha", 1),
    ]:
        desk.allow(place)
        said = desk.output("shell", "--", "python3", "-c", ECHO, *AWKWARD, given="typed\n")
        assert json.loads(said) == [host, "yes", "typed", *AWKWARD]
        done = desk.run("shell", "--", "sh", "-c", f'{ESCAPING}; test -n "$SLURM_JOB_ID"; exit $((40 + $?))')
        assert (done.returncode, done.stdout) == (40 + job, "started\n")
    assert desk.run("shell", "--", "sh", "-c", "kill -SEGV $$").returncode == 139
    missing = desk.run("shell", "--", "./nothing")
    assert (missing.returncode, "There is no program ./nothing" in missing.stderr) == (127, True)
    assert "only on its front end" in desk.run("shell", "--job").stderr


def test_a_terminal_on_a_node_in_the_reservation(desk, request):
    reserve = "scontrol create reservation=contest starttime=now duration=30 users=ada nodes=ALL"
    rig.root(desk.lab, "alpha", reserve)
    request.addfinalizer(lambda: until(lambda: not desk.lab.run("alpha", RELEASE).returncode))
    SiteCalendar.objects.update_or_create(site=desk.site, defaults={"named_reservation": "contest"})
    with desk.terminal("shell") as terminal:
        terminal.expect("ada@alpha-n1")
        terminal.type(
            "stty size; echo $FROM_PREAMBLE $SLURM_JOB_RESERVATION; sh -c 'echo sl''eeping; exec sleep 900'\n"
        )
        for text in ("31 97", "yes contest", "sleeping"):
            terminal.expect(text)
        terminal.type("\x03")
        terminal.expect("ada@alpha-n1")
        terminal.type("exit 7\n")
        assert terminal.client.wait(90) == 7


def test_a_breakpoint_on_a_private_node_behind_a_jump_host(desk):
    site = desk.site
    jump = {"jump_host": site.host, "jump_port": site.port, "jump_host_key": site.host_key}
    Site.objects.update(host="10.77.0.1", port=22, **jump)
    (desk.folder / "main.c").write_text(PROGRAM)
    built = desk.run("build", "--debug")
    assert "gcc -O2 -march=native -fopenmp -g -O0 -o solve main.c -lm" in built.stderr
    steps = gdb("break report", "continue", "print answer", "print node", "print word", "continue")
    done = desk.run("debug", *steps, "--", "./solve", "it's $a *")
    for text in (
        "Breakpoint 1, report",
        "$1 = 42",
        '"alpha-n1"',
        '"it\'s $a *"',
        "exited normally",
        "printf(",
    ):
        assert text in done.stdout, done.stderr
    assert "said 42" in done.stderr

    with desk.terminal("debug", "--", "./solve") as terminal:
        terminal.expect("(gdb)")
        terminal.type("continue\n")
        terminal.expect("said 21")
        terminal.type("\x03")
        terminal.expect("SIGINT")
        terminal.expect("(gdb)")
        terminal.type("print answer\n")
        terminal.expect("$1 = 21")
        terminal.type("continue\n")
        terminal.expect("Continuing")
    # Leaving the block kills the client, and the fixture checks that nothing is left.


def test_the_manual_s_commands_down_to_one_mpi_rank(desk):
    shell, build, run, debug, build_mpi, debug_rank = manual.section(
        "interactive.md", "Interactive use and debugging"
    )
    reader = manual.reader(desk.folder.parent, desk.key, desk.env)

    def output(line, typed=""):
        return line.run(desk.folder, reader, typed=typed)

    assert output(shell, "uname -n\n") == "alpha-n1\n"
    (source := desk.folder / "main.c").write_text(PROGRAM)
    output(build)
    assert output(run) == "said 42\n"
    assert '"image.pbm"' in output(debug, "break report\ncontinue\n")
    source.write_text(MPI_PROGRAM)
    output(build_mpi)
    said = output(debug_rank, "break report\ncontinue\ncontinue\n")
    assert "report (rank=1, total=201)" in said
    assert "exited normally" in said


@pytest.mark.parametrize("place", ["scheduler", "anywhere"])
def test_a_killed_client_leaves_nothing(desk, place):
    desk.allow(place)
    with desk.started("shell", "--", "sh", "-c", f"{ESCAPING}; sleep 900") as client:
        assert client.stdout.readline() == b"started\n"
        until(lambda: desk.processes().count("sleep") == 2)
        if place == "scheduler":
            with desk.started("shell", "--cpus=2", "--", "true"):
                until(lambda: sorted(desk.jobs()) == ["PENDING", "RUNNING"])
            until(lambda: desk.jobs() == ["RUNNING"])
    desk.wait_until_nothing_is_left()
    with desk.terminal("shell") as terminal:
        terminal.expect("ada@alpha-n1")
        terminal.type(f"{ESCAPING}\n")
        until(lambda: "sleep" in desk.processes())


@pytest.mark.parametrize("desk", ["beta"], indirect=True)
def test_a_fork_site_limits_time_and_priority_and_pins_its_key(desk):
    assert desk.output("shell", "--", "nice") == "19\n"
    late = desk.run("shell", "--minutes=0.01", "--", "sleep", "900")
    assert (late.returncode, "time limit" in late.stderr) == (124, True)
    assert "limits a session to 60 min" in desk.run("shell", "--minutes=61").stderr
    Site.objects.update(host_key=factories.ssh_key())
    refused = desk.run("shell", "--", "true")
    assert (refused.returncode, "Host key verification failed" in refused.stderr) == (255, True)


def test_a_build_mirrors_the_folder(desk):
    desk.allow("front_end")
    assert "no Makefile and no source file" in desk.run("build").stderr
    files = {
        "Makefile": "solve:\n\ttouch made && install 'a b.sh' solve\n",
        "a b.sh": "true\n",
        ".secret": "",
    }
    for name, text in files.items():
        (desk.folder / name).write_text(text)
    desk.output("build", "--dir=mirror")
    (desk.folder / "a b.sh").unlink()
    assert desk.run("build", "--dir=mirror").returncode != 0
    listing = desk.output("shell", "--dir=mirror", "--", "ls", "-A")
    assert sorted(listing.split()) == [".gridchallenge-sent.json", "Makefile", "made"]


def test_a_silent_connection_gives_its_node_back(desk, monkeypatch, capfd):
    monkeypatch.setattr(sessions, "SILENCE_SECONDS", 2)  # Less than the gap between ssh's keep-alives.
    for name in ("GRIDCHALLENGE_URL", "GRIDCHALLENGE_TOKEN"):
        monkeypatch.setenv(name, desk.env[name])
    assert main(["shell", "alpha", "-i", str(desk.key), "--minutes=2", "--", "sleep", "900"]) == 129
    assert "fallen silent" in capfd.readouterr().err
