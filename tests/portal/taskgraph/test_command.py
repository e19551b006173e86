"""`gridchallenge monitor`, over a participant's own key to a lab site."""

import json
import os
import subprocess
import sys
import urllib.error
import urllib.request

import pytest

from accounts.people import tokens
from portal.cli.main import main
from portal.taskgraph.local_server import SAMPLE
from testbed.lab import SiteSpec
from testbed.models import SiteAccount
from tests.support import factories, manual
from tests.support.portal import COMMAND
from tests.support.sites import rig
from tests.support.waiting import until

FILE = "-my $(tasks) 'one'.jsonl"


def get(url):
    with urllib.request.build_opener(urllib.request.ProxyHandler({})).open(url, timeout=60) as response:
        return response.read().decode()


@pytest.mark.slow
def test_it_follows_a_file_and_leaves_nothing_when_killed(live_server, worker, event, tmp_path):
    with rig.running_lab(tmp_path, SiteSpec("alpha")) as lab:
        rig.assume_healthy(rig.enrol(lab, "alpha", event, judge_only=False))
        person = factories.participant(event, key=factories.ssh_key(tmp_path / "key"))
        worker.run_until(lambda: SiteAccount.objects.filter(state="ready").exists())
        account = rig.root(lab, "alpha", "getent passwd | tail -n 1 | cut -d: -f1").strip()
        environment = os.environ | {
            "GRIDCHALLENGE_URL": live_server.url,
            "GRIDCHALLENGE_TOKEN": tokens.create(person, "test"),
            "TMPDIR": str(tmp_path),
        }
        argv = [sys.executable, "-m", "portal.cli", "monitor", f"alpha:~/{FILE}", "--json", "-i"]

        def is_following():
            return lab.run("alpha", ["pgrep", "-u", account, "-f", "tail -c"]).returncode == 0

        with subprocess.Popen([*argv, tmp_path / "key"], env=environment, stdout=subprocess.PIPE) as command:
            try:
                url = json.loads(command.stdout.readline())["url"]
                until(lambda: "No such file" in json.loads(get(f"{url}feed"))["notice"])
                program = ["env", f"GRIDCHALLENGE_TASKS={FILE}", "python3", "-", "3", "10"]
                assert lab.run("alpha", program, user=account, input=SAMPLE.read_bytes()).returncode == 0
                until(lambda: {"end": True} in json.loads(get(f"{url}feed"))["events"])
                assert get(f"{url}feed").count('"done"') == 10
                assert "&#x27;one&#x27;" in get(url)
                with pytest.raises(urllib.error.HTTPError, match="404"):
                    get(f"{url[:-3]}/feed")
                assert is_following()
            finally:
                command.kill()
        until(lambda: not is_following())

        configure, watch, work = manual.section("task-graphs.md", "Try it")
        reader = manual.reader(tmp_path, tmp_path / "key", environment)
        configure.run(tmp_path, reader)
        with subprocess.Popen([*COMMAND, *watch.arguments], env=reader, stdout=subprocess.PIPE) as command:
            try:
                url = [command.stdout.readline() for _ in range(2)][1].decode().strip()
                assert "The largest error is 0." in work.run(tmp_path, reader)
                until(lambda: get(f"{url}feed").count('"done"') == 35)
            finally:
                command.kill()

        factories.ssh_key(tmp_path / "other")
        refused = subprocess.run(
            [*argv, tmp_path / "other"], env=environment, capture_output=True, timeout=200
        )
        assert (refused.returncode, b"Permission denied" in refused.stderr) == (1, True)


def test_it_prints_the_sample_and_explains_a_bad_place(capsys):
    assert main(["monitor", "--sample"]) == 0
    assert capsys.readouterr().out == SAMPLE.read_text()
    assert main(["monitor", "tasks.jsonl"]) == 1
    assert "as in alpha:work/tasks.jsonl" in capsys.readouterr().err


@pytest.mark.parametrize("follows", [False, True])
def test_it_shows_a_local_file_with_no_portal(tmp_path, follows):
    file = tmp_path / "run 10:30.jsonl"
    file.write_text('{"task": 1}\n{"task": 2}')
    argv = [*COMMAND, "monitor", file, "--json", *(["--follow"] if follows else [])]
    with subprocess.Popen(argv, stdout=subprocess.PIPE) as command:
        try:
            url = json.loads(command.stdout.readline())["url"]
            piece = json.loads(get(f"{url}feed"))
            assert (len(piece["events"]), piece["finished"]) == ((1, False) if follows else (2, True))
            file.write_text("")
            assert "started again" in json.loads(get(f"{url}feed?offset={piece['offset']}"))["error"]
        finally:
            command.kill()
