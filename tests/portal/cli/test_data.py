import os
import tomllib
from pathlib import Path

import pytest

from accounts.people import tokens
from portal.cli.client import Client, Unreachable
from portal.cli.contest import data_sets as command
from portal.cli.main import main
from portal.contest import tasks
from portal.contest.models import DataFile
from portal.contest.organising import problems
from tests.support import data_sets as sums
from tests.support import manual
from tests.support.data_sets import HIDDEN, sha256


@pytest.fixture(autouse=True)
def numbers(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    Path("numbers.txt").write_bytes(HIDDEN)


@pytest.fixture
def problem(live_server, event, organiser, settings, tmp_path, monkeypatch):
    settings.DATA_DIR = tmp_path
    monkeypatch.setenv("GRIDCHALLENGE_URL", live_server.url)
    monkeypatch.setenv("GRIDCHALLENGE_TOKEN", tokens.create(organiser, "test"))
    monkeypatch.setattr(command, "PIECE_BYTES", 1000)
    monkeypatch.setattr(command, "POLL_SECONDS", 0)
    return problems.add(event, sums.package(), organiser)


def test_the_checksum_is_printed_as_problem_toml_wants_it(capsys):
    assert main(manual.command("data-sets.md", "data checksum numbers.txt").arguments) == 0
    assert tomllib.loads(capsys.readouterr().out) == {"sha256": sha256(HIDDEN), "size_mb": 1}
    os.symlink("numbers.txt", "link")
    assert (main(["data", "checksum", "."]), main(["data", "checksum", "absent"])) == (1, 1)
    assert "link is a link" in capsys.readouterr().err


def test_an_upload_outlasts_a_lost_reply_and_goes_on_after_an_interruption(problem, monkeypatch, capsys):
    upload, listing, download = (line.arguments for line in manual.section("data-sets.md", "Uploading"))
    offsets, call = [], Client.call

    def unreliable(self, method, route, upload=None, **query):
        for row in DataFile.objects.all():
            tasks.verify_data(row.pk)
        reply = call(self, method, route, upload, **query)
        if method == "POST":
            offsets.append(int(query["offset"]))
            if failure := {1: Unreachable, 3: KeyboardInterrupt}.get(len(offsets)):
                raise failure
        return reply

    monkeypatch.setattr(Client, "call", unreliable)
    assert (main(upload), main(upload), main(upload)) == (130, 0, 0)
    assert offsets == [0, 0, 1000, 2000, 3000]
    assert (main(listing), main(download)) == (0, 0)
    assert "large  1   hidden  upload  ready" in capsys.readouterr().out
    assert Path("copy.txt").read_bytes() == HIDDEN


@pytest.mark.parametrize(
    ("arguments", "cause"),
    [
        ("upload sums small numbers.txt", f"has the checksum {sha256(HIDDEN)}"),
        ("upload sums large .", "is not a file"),
        ("upload sums other numbers.txt", "It has: small, large."),
        ("download sums large", "not uploaded yet"),
        ("download sums large --out numbers.txt", "numbers.txt exists"),
        ("list ../me", "not a problem's name"),
    ],
)
def test_a_mistake_is_named_before_anything_is_sent(problem, capsys, arguments, cause):
    assert main(["data", *arguments.split()]) == 1
    assert cause in capsys.readouterr().err
    assert not DataFile.objects.exists()


@pytest.mark.parametrize(
    ("start", "status"), [(HIDDEN[:1500], 0), (HIDDEN, 0), (b"wrong", 1)], ids=["half", "whole", "wrong"]
)
def test_a_download_goes_on_from_its_part_and_is_verified(problem, organiser, start, status):
    sums.upload(problem, HIDDEN, organiser)
    Path("large.part").write_bytes(start)
    assert main(["data", "download", "sums", "large"]) == status
    assert {path.name: path.read_bytes() for path in Path().glob("large*")} == (
        {} if status else {"large": HIDDEN}
    )
