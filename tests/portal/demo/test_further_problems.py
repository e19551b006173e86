import pytest

from portal.cli.main import main
from portal.contest.judging import placements
from portal.contest.models import Submission, Validation
from portal.demo import further_problems, sample_event
from testbed.models import Site
from testbed.sites import editing


@pytest.fixture
def demo(db, tmp_path):
    sample_event.ensure(tmp_path / "logins.json")
    event, site = sample_event.event(), Site(name="alpha", host="127.0.0.1", host_key="never contacted")
    editing.save(site, None)
    site.events.add(event)
    return event


def entries(name):
    return list(
        Submission.objects.filter(problem__name=name).order_by("team").values_list("team__name", "file_name")
    )


@pytest.mark.parametrize("samples", [True, False])
def test_a_problem_opens_once_it_is_validated_and_gets_its_samples_once(demo, samples):
    sample_event.enter_samples(demo.problems.get())
    assert further_problems.add(["matmul"], demo) == ["matmul"]
    assert further_problems.open_validated(["matmul"], samples=samples) == ["matmul"]
    assert not demo.problems.get(name="matmul").is_open
    Validation.objects.update(has_passed=True)
    for _ in range(2):  # As when the demo starts again.
        assert further_problems.open_validated(further_problems.add(["matmul"], demo), samples=samples) == []
        assert demo.problems.get(name="matmul").is_open
        assert entries("matmul") == [("Sample: plain C", "plain.c"), ("Sample: tuned C", "tuned.c")] * samples
    assert len(entries("objects")) == 3


@pytest.mark.parametrize("is_offered", [True, False])
def test_the_grid_problem_has_every_node_and_its_tuned_sample_takes_every_site(demo, is_offered):
    beta = Site(name="beta", host="127.0.0.1", host_key="never contacted", scheduler="slurm", nodes="a\nb")
    editing.save(beta, None).events.add(demo)
    if is_offered:
        further_problems.offer_grid_problem(demo)
    waiting = further_problems.add(["objects-grid"], demo)
    Validation.objects.update(has_passed=True)
    assert further_problems.open_validated(waiting, samples=True) == []
    problem = demo.problems.get(name="objects-grid", is_open=True)
    assert {site.name: nodes for site, nodes in placements.offered(problem).items()} == {
        "alpha": 1,
        "beta": 2,
    }
    taken = {entry.file_name: len(entry.shape.shares) for entry in problem.submissions.all()}
    assert taken == {"plain.c": 1, "openmp.c": 1, "tuned.c": 2}


def test_a_problem_that_cannot_open_is_explained_and_not_waited_for(demo, capsys):
    waiting = further_problems.add(["particles", "histogram"], demo)
    Validation.objects.update(held=True, fault_message="There is no cmake.")
    assert further_problems.open_validated(waiting, samples=True) == []
    particles, histogram = capsys.readouterr().err.splitlines()
    assert particles == "particles: Version 1 failed validation on alpha. There is no cmake."
    assert "None of this event's sites can run" in histogram
    assert "1 GPU" in histogram
    assert [problem.name for problem in demo.problems.filter(is_open=True)] == ["objects"]


def test_an_unknown_problem_is_refused_before_anything_starts(capsys, tmp_path):
    with pytest.raises(SystemExit):
        main(["demo", "--data", str(tmp_path / "data"), "--problems", "matmul,matmull"])
    assert "no bundled problem is called 'matmull'. There are: gravity," in capsys.readouterr().err
    assert not (tmp_path / "data").exists()
