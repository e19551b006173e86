"""The front-end program, sent through a real shell as the client sends it. Only SSH is left out."""

import ast
import io
import subprocess
import sys
import tarfile
import zipfile
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import pytest

from testbed.connection import client, site_ssh, untrusted, zipapps
from testbed.models import Site
from testbed.onsite import frontend
from tests.support.sites import rig


@pytest.fixture
def site(tmp_path, monkeypatch):
    monkeypatch.setattr(site_ssh, "run", rig.running_here(tmp_path))
    return Site(work_dir=str(tmp_path / "it's $work"), python=sys.executable)


def do(site, name, **arguments):
    return client.call(site, [{"do": name, **arguments}], seconds=120)[0]


def start(site, submit, find="true", **more):
    with tarfile.open(fileobj=(bundle := io.BytesIO()), mode="w:gz") as archive:
        archive.addfile(tarfile.TarInfo("entries/a/main.c"))
    job = {"key": "k", "job": {"machine_lock": None}, "script": "", "runner": "/dev/null", **more}
    return do(
        site, "start", **job, submit=["sh", "-c", submit], find=["sh", "-c", find], data=bundle.getvalue()
    )


def test_it_is_written_for_python_39():
    assert ast.parse(Path(frontend.__file__).read_text(), feature_version=(3, 9)).body


def test_a_jobs_runner_is_compiled_and_works_with_another_pythons_bytecode(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    Path("runner.pyz").write_bytes(zipapps.build("runner"))
    Path(f"runner.pyz.{sys.implementation.cache_tag}").touch()  # All that a power cut left of the last copy.
    with zipfile.ZipFile(frontend._compiled("runner.pyz")) as own, zipfile.ZipFile("other.pyz", "w") as other:
        for name in own.namelist():
            other.writestr(name, b"\0\0" + own.read(name)[2:] if name.endswith(".pyc") else own.read(name))
    code = "import sys; sys.path[:0] = sys.argv[1:]; import runner.__main__ as main; print(main.__file__)"
    for path, suffix in ((own.filename, ".pyc"), ("other.pyz", ".py")):
        assert subprocess.check_output([sys.executable, "-Ic", code, path], text=True).endswith(f"{suffix}\n")


def test_a_noisy_preamble_sets_the_environment_and_takes_no_input(site):
    site.preamble = f"echo; echo '{frontend.MARKER}[]'\r\ncat\r\nexport FLAVOUR=mint\r\n"
    assert do(site, "command", argv=["printenv", "FLAVOUR"])["stdout"] == "mint\n"
    assert Path(site.work_dir).stat().st_mode & 0o777 == 0o700


def test_output_that_quotes_the_marker_is_only_output(site):
    text = f"\n{frontend.MARKER}[]"
    assert do(site, "command", argv=["printf", "%s", text])["stdout"] == text


@pytest.mark.parametrize(
    ("fields", "message"),
    [({"python": "python0"}, "python0"), ({"work_dir": "/dev/null/work"}, "can't be used")],
)
def test_a_site_that_cannot_run_it_says_why(site, fields, message):
    vars(site).update(fields)
    with pytest.raises(client.FrontEndError, match=message):
        do(site, "facts")


@pytest.mark.parametrize(
    ("argv", "seconds", "message"),
    [
        (["no-such-program"], 60, "No such file"),
        (["sleep", "99"], 0.2, "did not answer"),
        (["yes"], 60, "over 2 MB"),
    ],
)
def test_a_command_that_is_missing_late_or_endless(site, argv, seconds, message):
    answer = do(site, "command", argv=argv, seconds=seconds)
    assert answer["status"] is None
    assert message in answer["stderr"]


def test_a_failed_step_does_not_stop_the_next(site):
    steps = [{"do": "put", "path": path, "data": bytes(range(256))} for path in ("no/folder", "file")]
    assert ["error" in answer for answer in client.call(site, steps, seconds=120)] == [True, False]
    assert Path(site.work_dir, "file").read_bytes() == bytes(range(256))


def test_starting_a_job_several_times_at_once_submits_it_once(site):
    with ThreadPoolExecutor() as pool:
        found = list(pool.map(lambda _: start(site, "echo >> ../../count; echo $$")["stdout"], range(3)))
    assert len(set(found)) == 1
    assert Path(site.work_dir, "count").read_text() == "\n"


def test_an_unanswered_submission_is_repeated_only_if_the_scheduler_lacks_it(site):
    assert start(site, "exit 1")["status"] == 1
    assert start(site, "echo 2", find="echo down >&2; false") == {"error": "down"}
    assert start(site, "echo 2", find="echo 1")["stdout"] == "1\n"
    assert start(site, "echo 2")["stdout"] == "2\n"


def test_a_record_of_submission_that_a_power_cut_emptied_counts_as_none(site):
    start(site, "echo 1")
    Path(site.work_dir, "runs/k/submitted.json").write_bytes(b"")
    assert start(site, "echo 2", find="echo 1")["stdout"] == "1\n"


def test_a_job_can_restore_the_front_ends_toolchain_whatever_it_is_called(site):
    site.preamble = "export CC=\"it's \\$(id)\" CPATH='/a b' LIBRARY_PATH=/same; unset FC"
    start(site, "true", paths=["CPATH", "LIBRARY_PATH", "LD_RUN_PATH"], variables=["CC", "FC"])
    script = f'source runs/k/{frontend.TOOLCHAIN_FILE}; echo "$CC|$FC|$CPATH|$LIBRARY_PATH"'
    on_node = {"CC": "gcc", "FC": "own", "CPATH": "/node", "LIBRARY_PATH": "/same"}
    seen = subprocess.check_output(["/bin/bash", "-c", script], cwd=site.work_dir, env=on_node, text=True)
    assert seen == "it's $(id)|own|/a b:/node|/same\n"


def test_the_start_of_a_file_that_is_too_large_is_never_taken_for_all_of_it(site):
    start(site, "true")
    for name in ("result.json", "job.log"):
        Path(site.work_dir, "runs/k", name).write_bytes(b"{}" + b" " * frontend.MAX_RESULT + b"the end")
    answer = do(site, "collect", key="k")
    assert (answer["result"], answer["log"].strip()) == (None, "the end")


def test_a_job_is_removed_even_if_it_locked_its_folders(site):
    start(site, "mkdir -p a/b; chmod 0 a/b a")
    assert do(site, "remove", key="k") == do(site, "remove", key="k") == {}
    assert not any(Path(site.work_dir, "runs").iterdir())


@pytest.mark.parametrize("reply", [b"", b"{}", b"[1]", b"[{}, {}]", b"[" * 100_000, b"\xff"], ids=range(6))
def test_a_reply_of_the_wrong_shape_is_no_reply(reply):
    assert untrusted.parse(reply, 1) is None


def test_what_a_database_cannot_store_is_taken_out():
    assert untrusted.parse(rb'[{"a\u0000": [NaN, 1e999, "\ud800"]}]', 1) == [{"a": [None, None, "?"]}]
