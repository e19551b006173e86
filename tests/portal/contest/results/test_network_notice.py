from portal.contest.formats.problems.packages import bundled
from tests.support import smaller_packages
from tests.support.contest import Contest, result


def test_the_board_says_when_a_problem_lets_runs_use_the_network(event, organiser, client):
    package = smaller_packages.edited(
        bundled()["objects"], "problem.toml", r"\[shape\]", "[shape]\nnetwork = true"
    )
    contest = Contest(event, organiser, package)
    entry = contest.send(contest.person("Ada"))
    job = contest.step(entry.judging).run.leader
    contest.end(entry.judging, result=result(job, {entry.pk: 0.1}) | {"isolation": "network"})
    board = client.get(contest.url("leaderboard", "objects")).text
    assert "Weaker isolation" in board
    assert '<span class="tag">network</span>' in board
    assert "without a sandbox" not in board
