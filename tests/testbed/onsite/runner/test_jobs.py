"""A job from end to end: what it reports, and whose fault it is when it can't."""

import hashlib
import json
import subprocess

import pytest

from tests import zoo
from tests.support import manual
from tests.support.sites.runner import job_files, seed, specimens, verdicts, without_namespaces

pytestmark = pytest.mark.slow

HONEST = specimens("honest")
PROBE = {"job.json": b'{"version": 1, "kind": "probe"}'}


def c_entry(body):
    return {"entry": {"entry.c": zoo.source(f"int main(int argc, char **argv) {{ {body} }}")}}


@pytest.fixture(scope="module")
def ranked(tmp_path_factory):
    """The ranked input for a seed, and its answer, made without the runner."""
    folder = tmp_path_factory.mktemp("objects")
    for name in ("generate", "reference"):
        source = zoo.problem_files()[f"{name}.c"]
        subprocess.run(["gcc", "-xc", "-", "-o", folder / name], input=source, check=True)

    def make(text):
        image = subprocess.check_output([folder / "generate", "ranked"], input=text.encode())
        (folder / "image").write_bytes(image)
        return image, int(subprocess.check_output([folder / "reference", folder / "image"]))

    return make


def test_reports_every_gate_and_round(node, ranked):
    body = "touch_megabytes(50); while (clock() < CLOCKS_PER_SEC / 10); usleep(100000);"
    body += "return answer(argv[1], 0);"
    source = zoo.source(f"#include <time.h>\nint main(int argc, char **argv) {{ {body} }}")
    folder = node.stage(job_files({"a": {"a.c": source}}, rounds=2))
    result = node.run(folder)
    assert (result["version"], result["status"], result["fault"]) == (1, "done", None)
    assert (result["node"], result["cpus"], result["isolation"]) == (
        "alpha",
        node.site.cpus_per_node,
        "sandbox",
    )
    entry = result["entries"]["a"]
    assert entry["gates"] == [{"kind": kind, "verdict": "accepted"} for kind in zoo.GATES]
    expected = [(n + 1, seed(n), hashlib.sha256(ranked(seed(n))[0]).hexdigest()) for n in range(2)]
    for rounds in (entry["rounds"], result["reference"]["rounds"]):
        assert [(one["round"], one["seed"], one["input_sha256"]) for one in rounds] == expected
    for one in entry["rounds"]:
        assert one["seconds"] - 0.09 > one["cpu_seconds"] > 0.09
        assert 50 * 1024 < one["peak_memory_kb"] < 64 * 1024
        assert (one["memory_method"], one["remeasured"]) == ("sampling", 0)
    assert node.read(folder, "progress.json") == {"stage": "done", "done": 1, "total": 1}


def test_wrong_in_one_round_only_is_wrong(node, ranked):
    unlucky = ranked(seed(2))[1]
    entries = c_entry(f'int n = count_objects(argv[1]); return printf("%d", n + (n == {unlucky})) < 0;')
    result = node.judge(entries | HONEST, rounds=4)
    assert verdicts(result) == {"entry": "wrong_answer", "honest": "accepted"}
    assert [one["verdict"] for one in result["entries"]["entry"]["rounds"]] == [
        *["accepted"] * 2,
        "wrong_answer",
    ]
    assert len(result["entries"]["honest"]["rounds"]) == 4


def test_rounds_are_interleaved_in_an_order_that_the_seed_fixes(node):
    def orders(order_seed):
        log = node.shell("mktemp").strip()
        body = 'dprintf(open("%s", O_WRONLY | O_APPEND), "%s"); return answer(argv[1], 0);'
        entries = {label: c_entry(body % (log, label))["entry"] for label in "abc"}
        node.judge(entries, rounds=3, sandbox=False, order_seed=order_seed, edit={"inputs": {"gate": []}})
        turns = node.shell('cat "$1"; rm "$1"', log)
        return [turns[at : at + 3] for at in range(0, len(turns), 3)]

    first = orders(1)
    assert [sorted(one) for one in first] == [list("abc")] * 3
    assert len(set(first)) > 1
    assert first == orders(1) != orders(2)


def test_a_problem_can_fix_the_number_of_cpus(node):
    source = """#include <sched.h>
    int main(int argc, char **argv) {
        cpu_set_t cpus;
        memset(&cpus, 0xff, sizeof cpus);
        sched_setaffinity(0, sizeof cpus, &cpus);
        sched_getaffinity(0, sizeof cpus, &cpus);
        return answer(argv[1], CPU_COUNT(&cpus) != 1 || atoi(getenv("OMP_NUM_THREADS")) != 1);
    }"""
    result = node.judge({"a": {"a.c": zoo.source(source)}}, edit={"shape": {"cpus": 1}})
    assert (result["cpus"], verdicts(result)) == (1, {"a": "accepted"})


def test_a_job_without_entries_validates_the_problem(node):
    result = node.judge({}, rounds=0)
    assert [gate["kind"] for gate in result["reference"]["gates"]] == ["sample", *zoo.GATES, "ranked"]


@pytest.mark.parametrize(
    ("job", "message"),
    [
        ({"problem": {"check.py": b"raise SystemExit(42)"}}, "checker refused the reference's output"),
        ({"problem": {"check.py": b"1 / 0"}}, "checker exited with status 1"),
        ({"problem": {"reference.c": b"int main() { return 1; }"}}, "reference exited with status 1"),
        ({"problem": {"generate.c": b"nonsense"}}, "generator generate.c did not build"),
        (
            {"edit": {"inputs": {"gate": ["unheard-of"]}}},
            "generator exited with status 2 on the input 'unheard-of'",
        ),
        ({"edit": {"limits": {"output_kb": 0}}}, "reference printed more than"),
        ({"edit": {"programs": {"checker": "absent.py"}}}, "not in the problem's package"),
    ],
)
def test_a_broken_problem_is_the_problems_fault(node, job, message):
    fault = node.fault({}, **job)
    assert fault["kind"] == "problem"
    assert message in fault["message"]


def test_what_a_failing_checker_says_is_kept_out_of_the_message(node):
    fault = node.fault(
        specimens("leaks_input"), problem={"check.py": b"import sys; int(open(sys.argv[3]).read())"}
    )
    assert (fault["kind"], fault["entry"]) == ("problem", "leaks_input")
    assert zoo.LEAK in fault["log"]
    assert zoo.LEAK not in fault["message"]


@pytest.mark.parametrize(
    ("job", "message"),
    [
        ({"version": 2}, "reads version 1"),
        ({"seeds": []}, "no seeds"),
        ({"sandbox": None}, "true or false"),
        ({"problem_hash": "../up"}, "can't name a file"),
        ({"extra_paths": ["/nowhere"]}, "/nowhere"),
        ({"extra_paths": ["/"]}, "can't be shown"),
        ({"machine_lock": "/proc/lock"}, "lock /proc/lock"),
        ({"cache_dir": "/usr/cache"}, "/usr/cache"),
        ({"edit": {"shape": {"type": "multiple", "count": 2, "nodes": 2}}}, "needs 2 nodes"),
        ({"edit": {"shape": {"cpus": 100_000}}}, "needs 100000 CPUs"),
        ({"prefix": ["env", "GRIDCHALLENGE_CGROUP=/tmp"]}, "not a cgroup"),
    ],
)
def test_a_job_that_the_node_cannot_do_is_the_sites_fault(node, job, message):
    fault = node.fault(HONEST, **job)
    assert fault["kind"] == "site"
    assert message in fault["message"]


@pytest.mark.parametrize("content", [b"", b"[]", b"{}", b'{"version": 1, "kind": "ju', b"\xff\xfe\x00"])
def test_an_unreadable_job_still_leaves_a_result(node, content):
    assert node.run(node.stage({"job.json": content}))["fault"]["message"].startswith("job.json ")


def test_the_problems_programs_are_built_once(node):
    def built():
        assert verdicts(node.judge(HONEST, cache_dir="~/own-cache")) == {"honest": "accepted"}
        return node.shell("find own-cache -name built.json -printf '%p %i %T@\\n' | sort").splitlines()

    first = built()
    assert len(first) == 3
    assert built() == first
    node.shell("find own-cache -type f -delete")  # As a purge of old files does.
    assert len(built()) == 3
    node.shell("find own-cache -name solve -delete")
    assert len(built()) == 3


def test_private_folders_stay_hidden_under_an_extra_path(node):
    node.shell("mkdir -m 777 /srv/shared; echo > /srv/shared/library", user="root")
    body = 'return answer(argv[1], access("/srv/shared/library", R_OK));'
    entries = specimens("snoops") | c_entry(body)
    result = node.run(
        node.stage(job_files(entries, extra_paths=["/srv/shared", "/home"]), under="/srv/shared")
    )
    assert set(verdicts(result).values()) == {"accepted"}, result


def test_a_temporary_folder_mounted_noexec_is_not_the_entrys_fault(node):
    node.shell("mkdir /srv/hard; mount -t tmpfs -o noexec hard /srv/hard", user="root")
    assert verdicts(node.judge(HONEST, prefix=["env", "TMPDIR=/srv/hard"])) == {"honest": "accepted"}
    fault = node.fault(HONEST, cache_dir="/srv/hard/cache")
    assert (fault["kind"], "noexec" in fault["message"]) == ("site", True)


def test_a_probe_builds_and_runs(node):
    result = node.run(node.stage(PROBE))
    assert (result["status"], result["probe"]["compiler"][:3]) == ("done", "gcc")
    assert node.run(node.stage(PROBE), ["env", "CC=false"])["fault"]["kind"] == "site"


def test_jobs_on_one_machine_take_turns(node):
    lock = node.site.machine_lock
    first = node.stage(job_files(specimens("sleeps"), machine_lock=lock, edit={"limits": {"seconds": 50}}))
    second = node.stage(job_files(HONEST, machine_lock=lock))
    holder = node.start(first)
    node.wait(f"grep -q gates {first}/progress.json")
    waiter = node.start(second)
    node.wait(f"grep -qE -- '-> FLOCK +ADVISORY +WRITE {waiter} ' /proc/locks")
    assert node.read(second, "progress.json")["stage"] == "waiting"
    node.shell(f"kill {holder}")
    assert verdicts(node.result(second)) == {"honest": "accepted"}


@pytest.fixture
def sleeping(node):
    """Start a job, and wait until its entry is running."""

    def start(**job):
        entries = c_entry('syscall(SYS_prctl, 15, "sleeper"); return sleep(FOREVER_SECONDS);')
        folder = node.stage(job_files(entries, edit={"limits": {"seconds": 50}}, **job))
        runner = node.start(folder, ["env", f"TMPDIR={folder}"])
        node.wait("pgrep -x sleeper")
        return folder, runner

    return start


@pytest.mark.parametrize("sandbox", [True, False])
def test_a_stopped_runner_says_so_and_leaves_nothing(node, sleeping, sandbox):
    folder, runner = sleeping(sandbox=sandbox)
    node.shell(f"kill {runner}")
    fault = node.result(folder)["fault"]
    assert (fault["kind"], fault["message"]) == ("site", "The runner was stopped by SIGTERM.")
    node.shell("timeout 30 sh -c 'while pgrep -x sleeper; do sleep 0.05; done'")
    assert node.shell(f"ls -A {folder}").split() == [
        "entries",
        "job.json",
        "problem",
        "progress.json",
        "result.json",
    ]


def test_an_entry_dies_with_a_killed_runner(node, sleeping):
    _, runner = sleeping()
    node.shell(f"kill -KILL {runner}")
    node.shell("timeout 30 sh -c 'while pgrep -x sleeper; do sleep 0.05; done'")
    assert "sleeper" not in node.programs()


def test_a_killed_clock_is_a_fault_that_names_the_entry(node, sleeping):
    folder, runner = sleeping()
    node.shell(f"kill -KILL $(pgrep -P $(pgrep -P {runner}))")
    fault = node.result(folder)["fault"]
    assert (fault["kind"], fault["entry"]) == ("clock_lost", "entry")


def check_sandbox(node, *prefix):
    done = node.call(*prefix, *node.runner, "sandbox-check")
    report = json.loads(done.stdout)
    assert done.returncode == (not report["ok"])
    return report


def test_the_sandbox_check_passes_on_a_site(node):
    node.shell('cd "$1"; cp runner.pyz runner-0.pyz', node.site.work_dir)  # As the portal leaves it.
    said = node.shell(manual.command("measurement.md", "sandbox-check").given({"WORK": node.site.work_dir}))
    assert json.loads(said) == {
        "ok": True,
        "code": "",
        "message": "The sandbox works.",
        "sandbox_kind": "bubblewrap",
    }


def test_the_sandbox_check_has_a_code_for_a_wrong_extra_path(node):
    report = json.loads(node.call(*node.runner, "sandbox-check", "/no/such/folder").stdout)
    assert (report["ok"], report["code"]) == (False, "extra_paths")


@pytest.mark.parametrize("kind", ["user", "pid"])
def test_the_sandbox_check_names_the_setting_that_refuses_namespaces(node, kind):
    report = check_sandbox(node, *without_namespaces(kind))
    assert (report["ok"], report["code"]) == (False, "sandbox")
    assert f"administrator to set user.max_{kind}_namespaces = 15000 with" in report["message"]


def test_the_sandbox_check_quotes_the_node_when_the_setting_is_out_of_sight(node):
    report = check_sandbox(node, "bwrap", "--unshare-user", "--disable-userns", "--dev-bind", "/", "/")
    assert not report["ok"]
    assert "user.max_user_namespaces" in report["message"]
    assert "The node said: bwrap: " in report["message"]


def test_the_guards_hold_with_the_options_of_bubblewrap_0_4(node):
    prefix = node.bubblewrap_without("--size", "--disable-userns", "--clearenv", "--perms")
    names = ("forges_clock", "fills_scratch", "rewrites_input", "snoops")
    result = node.judge(specimens(*names), prefix=prefix)
    assert result["sandbox_kind"] == "bubblewrap"
    assert verdicts(result) == {name: zoo.BY_NAME[name].verdict for name in names}


def test_the_runner_makes_the_namespaces_itself_if_bubblewrap_is_too_old(node):
    assert check_sandbox(node, *node.bubblewrap_without("--as-pid-1"))["sandbox_kind"] == "builtin"


def test_bubblewrap_does_without_a_network_namespace(node):
    assert check_sandbox(node, *without_namespaces("net"))["sandbox_kind"] == "bubblewrap+filter"
