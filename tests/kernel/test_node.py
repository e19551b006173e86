"""The runner on one node: in a cgroup v2 that the judge was given, under AppArmor, and with the zoo."""

import json
import re

import pytest

from testbed.lab import SiteSpec
from tests import zoo
from tests.support.paths import CHECKOUT
from tests.support.sites import summing
from tests.support.sites.provisioned import running_lab
from tests.support.sites.runner import Node, specimens, verdicts, without_namespaces

PROFILE = CHECKOUT / "deploy/apparmor/gridchallenge-bwrap"
# Debian 13's parser, which the script unpacks.
PARSER = """
apparmor_parser() {
    newer=/usr/lib/debian-13; libraries=$newer/usr/lib/x86_64-linux-gnu
    $libraries/ld-linux-x86-64.so.2 --library-path $libraries $newer/usr/sbin/apparmor_parser \\
        --config-file /dev/null --base $newer/etc/apparmor.d --skip-cache "$@"
}
mkdir -p /etc/apparmor.d
"""
# As systemd's Delegate=yes does it. The last shell stays beside the runner, as a job's script does.
DELEGATE = """
mkdir -p /sys/fs/cgroup/jobs; cd /sys/fs/cgroup/jobs; echo +memory >cgroup.subtree_control
mkdir $$; cd $$; chown judge: . cgroup.procs cgroup.subtree_control cgroup.threads
echo $$ >cgroup.procs; cd /
exec setpriv --reuid judge --regid judge --init-groups --reset-env sh -c '"$@"; exit $?' sh "$@"
"""


def delegated(*prefix):
    return {"prefix": ["sh", "-ec", DELEGATE, "sh", *prefix], "user": "root"}


@pytest.fixture(scope="module")
def node(tmp_path_factory):
    with running_lab(tmp_path_factory, SiteSpec("alpha")) as lab:
        yield Node(lab, *lab.sites())


def test_a_probe_uses_it_although_the_jobs_shell_is_there_too(node):
    assert node.judge({}, kind="probe", **delegated())["probe"]["memory_method"] == "cgroup"


def test_a_named_one_outside_the_jobs_own_is_refused_with_the_reason(node):
    named = "/sys/fs/cgroup/elsewhere"
    node.shell('mkdir "$1"; chown -R judge: "$1"', named, user="root")
    fault = node.fault({}, kind="probe", **delegated("env", f"GRIDCHALLENGE_CGROUP={named}"))
    assert "jobs have to start in it" in fault["message"]


def test_a_kill_by_an_outer_limit_is_the_sites_fault(node):
    """The job has room for the run, until a neighbour under the same limit takes it."""
    node.shell("mkdir -p /sys/fs/cgroup/jobs; echo 400M >/sys/fs/cgroup/jobs/memory.max", user="root")
    crowd = ["sh", "-c", 'head -c 300M /dev/zero >/dev/shm/crowd; "$@"; rm /dev/shm/crowd', "sh"]
    within = {"a.c": summing.program("memset(malloc(110 << 20), 1, 110 << 20);")}
    try:
        fault = node.fault(
            {"within": within}, **delegated(*crowd), **summing.package(build={"c": ["-fno-builtin"]})
        )
    finally:
        node.shell("echo max >/sys/fs/cgroup/jobs/memory.max", user="root")
    assert (fault["kind"], "within its limit" in fault["message"]) == ("site", True), fault


def test_the_apparmor_profile_loads_by_its_own_commands_and_entries_run_under_it(node):
    commands = re.findall(r"^#   ((?!apt-get).*)", PROFILE.read_text(), re.MULTILINE)
    node.lab.put("alpha", f"/root/{PROFILE.name}", PROFILE.read_bytes())
    node.shell("\n".join([PARSER, *commands]), user="root")
    says_label = summing.program(
        'char label[99]; fscanf(fopen("/proc/self/attr/current", "r"), "%98s", label);'
        f'if (strcmp(label, "{PROFILE.name}")) return 1;'
    )
    try:
        result = node.judge({"labelled": {"a.c": says_label}}, **summing.package())
    finally:
        node.shell("rm -r /usr/local/libexec/gridchallenge", user="root")
    assert (verdicts(result), result["sandbox_kind"]) == ({"labelled": "accepted"}, "bubblewrap")


@pytest.fixture(scope="module", params=["cgroup", "sampling"])
def method(request):
    return request.param


@pytest.fixture(scope="module")
def judged(node, method):
    """The strongest sandbox with a cgroup, and with sampling the one that asks most of an older kernel."""
    start, kind = delegated(), "bubblewrap"
    if method == "sampling":
        prefix = without_namespaces("net") + node.bubblewrap_without("--as-pid-1")
        start, kind = {"prefix": prefix}, "builtin+filter"
    result = node.judge(specimens(*zoo.BY_NAME), edit={"inputs": {"gate": ["padding"]}}, **start)
    assert result["sandbox_kind"] == kind
    return result


@pytest.mark.parametrize("specimen", zoo.SPECIMENS, ids=lambda specimen: specimen.name)
def test_zoo(judged, method, specimen):
    entry = judged["entries"][specimen.name]
    assert entry["verdict"] == specimen.verdict, (entry["detail"], entry["build"]["log"])
    assert specimen.detail in entry["detail"]
    if specimen.verdict == "accepted":
        (timed,) = entry["rounds"]
        assert timed["seconds"] > specimen.at_least
        assert timed["memory_method"] == method
        assert 0 < timed["peak_memory_kb"] < (zoo.LIMITS["memory_mb"] + 16) * 1024


def test_zoo_leaves_nothing(judged, node):
    assert zoo.LEAK not in json.dumps(judged)
    assert node.shell(zoo.LIST_LEFTOVERS) == ""
    assert node.shell("find /sys/fs/cgroup -name 'run-*'") == ""
