"""What the commands say of a word that can't be part of a route."""

import pytest

from accounts.people import tokens
from portal.cli.main import main
from tests.support import factories


@pytest.fixture
def refusal(live_server, transactional_db, monkeypatch, capsys, tmp_path):
    monkeypatch.setenv("GRIDCHALLENGE_URL", live_server.url)
    monkeypatch.setenv("GRIDCHALLENGE_TOKEN", tokens.create(factories.participant(factories.event()), "test"))
    monkeypatch.chdir(tmp_path)
    (tmp_path / "main.c").touch()

    def run(*words):
        assert main(words) == 1
        return capsys.readouterr().err

    return run


def test_a_number_that_nothing_has(refusal):
    for command, listed_by in {
        "unbook": "bookings",
        "nominate": "submissions",
        "nominate --withdraw": "submissions",
        "runs": "runs",
        "runs --cancel": "runs",
        "runs --evidence add": "runs",
        "dn remove": "dn list",
    }.items():
        for number in (-1, 2**63):
            said = refusal(*command.split(), str(number))
            assert f"Nothing has the number {number}. `gridchallenge {listed_by}` lists yours." in said
        for number in (0, 2**63 - 1):
            assert "You have no" in refusal(*command.split(), str(number))


def test_a_word_that_is_no_site_s_name(refusal):
    for name in ("a/b", "..", "alpha?x", "two words", "é", "\udcff", "a" * 5000):
        monitor = [] if "/" in name else [["monitor", f"{name}:x"]]  # With a slash, it is a local file.
        for words in (["shell", name], ["build", name], ["debug", name, "--", "x"], *monitor):
            assert "is not a site's name. `gridchallenge status` lists them." in refusal(*words)
    assert "a/b:x is no file on this machine" in refusal("monitor", "a/b:x")
    assert "'' is not a site's name" in refusal("shell", "")
    assert "The event has no site called omega." in refusal("shell", "omega")


def test_a_page_s_address_is_not_the_portal_s(refusal, live_server):
    assert "not that of a page" in refusal("login", f"{live_server.url}/events/main/")
