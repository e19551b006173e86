"""Choosing a sandbox, and the stand-ins for bubblewrap. The zoo and test_jobs.py run them on a site."""

import os
import re
from pathlib import Path

import pytest

from testbed.onsite.runner.faults import SiteFault
from testbed.onsite.runner.job import MB, Limits
from testbed.onsite.runner.sandbox import apptainer, confirm, kinds, namespaces
from testbed.onsite.runner.sandbox.executor import Executor

PROFILE = Path(__file__).parents[4] / kinds.PROFILE


@pytest.mark.parametrize(
    ("setting", "value", "request_"),
    [
        ("user.max_mnt_namespaces", "0", "set user.max_mnt_namespaces = 15000 with sysctl"),
        ("kernel.unprivileged_userns_clone", "0", "set kernel.unprivileged_userns_clone = 1 with sysctl"),
        ("kernel.apparmor_restrict_unprivileged_userns", "1", "profile deploy/apparmor/gridchallenge-bwrap"),
        ("kernel.apparmor_restrict_unprivileged_userns", "0", "The node said: refused."),
        ("user.max_net_namespaces", "0", "The node said: refused."),
    ],
)
def test_the_fault_asks_for_what_is_in_the_way(monkeypatch, tmp_path, setting, value, request_):
    path = tmp_path.joinpath(*setting.split("."))
    path.parent.mkdir()
    path.write_text(f"{value}\n")
    monkeypatch.setattr(kinds, "SETTINGS", tmp_path)
    refusing = kinds.Kind("bubblewrap", ("/bin/sh", "-c", "echo refused; exit 1"), frozenset())
    monkeypatch.setattr(kinds, "_candidates", lambda _: [refusing])
    with pytest.raises(SiteFault, match=re.escape(request_)):
        kinds.choose([], tmp_path)


def test_the_profile_is_for_the_bubblewrap_that_the_runner_looks_for():
    assert f"profile gridchallenge-bwrap {kinds.PROFILED_BWRAP} " in PROFILE.read_text()


@pytest.mark.slow
def test_without_bubblewrap_software_is_read_only_and_secrets_are_covered(
    system_toolchain, monkeypatch, tmp_path
):
    for name in ("software/secret/key", "software/secret/tool/file"):
        (tmp_path / name).parent.mkdir(parents=True)
        (tmp_path / name).touch()
    software, answer = tmp_path / "software", tmp_path / "answer"
    monkeypatch.setenv("PATH", "/nowhere")
    shown = [str(software), str(software / "secret/tool")]
    executor = Executor(tmp_path / "work", sandbox=True, extra_paths=shown, private=[software / "secret"])
    script = f"""PATH=/usr/bin:/bin; cd {software}; find . -type f; cat /input/given >"$ANSWER"
    touch new secret/new secret/tool/new /new /dev/new /input/given 2>&1 | grep -c Read-only
    grep -c 'Cap.*0000000000000000' /proc/self/status; ls /proc/self/fd | wc -l"""
    options = {"inputs": {"given": b"42"}, "shared": {"ANSWER": answer}}
    outcome = executor.run(
        ["/bin/sh", "-c", script], executor.empty_folder(), Limits(30, 64 * MB, MB, MB, 16), **options
    )
    assert executor.isolation.kind == "builtin"
    assert outcome.output.split() == [b"./secret/tool/file", b"6", b"5", b"4"], outcome.errors
    assert answer.read_bytes() == b"42"


def test_apptainers_image_has_a_place_for_each_bind(tmp_path):
    arguments = (
        "--ro-bind /usr /usr --tmpfs /usr/lib --ro-bind /etc/passwd /usr/lib/a/b --symlink usr/bin /bin"
    )
    binds = apptainer._lay_out(str(tmp_path / "root"), namespaces.parse(arguments.split())[0])
    cover = tmp_path / "root-cover-0"
    assert binds[0] == ("/usr", "/usr", False)
    assert binds[-2:] == [(str(cover), "/usr/lib", False), ("/etc/passwd", "/usr/lib/a/b", False)]
    assert (cover / "a/b").is_file()
    assert os.readlink(tmp_path / "root/bin") == "usr/bin"


def test_the_node_itself_does_not_pass_for_a_container():
    outside = {"/proc/self/ns/ipc": os.readlink("/proc/self/ns/ipc")}
    found = " ".join(confirm.flaws({}, outside, os.stat("/dev/shm").st_dev))
    for flaw in ("it shares ipc:", "not process 1", "no tmpfs of its own", "it shows /sys"):
        assert flaw in found
