import pytest

from accounts.people import tokens
from portal.cli.main import main
from portal.contest.models import Judging
from tests.support.contest import Contest


@pytest.mark.parametrize(("outcome", "status"), [(0.125, 0), ("wrong_answer", 1), (None, 1)])
def test_waiting_succeeds_only_for_an_accepted_entry(
    live_server, event, organiser, monkeypatch, tmp_path, outcome, status
):
    contest = Contest(event, organiser)
    ada = contest.person("Ada")
    if outcome:
        contest.enter(ada, outcome, content=b"int main;")
    else:
        Judging.objects.filter(submission=contest.send(ada, b"int main;")).update(held=True)
    monkeypatch.setenv("GRIDCHALLENGE_URL", live_server.url)
    monkeypatch.setenv("GRIDCHALLENGE_TOKEN", tokens.create(ada, "test"))
    (again := tmp_path / "again.c").write_bytes(b"int main;")
    assert main(["submit", str(again)]) == 0
    for flags in (["--wait"], ["--wait", "--json"]):
        assert main(["submit", str(again), *flags]) == status
