"""The judge's rounds on a made-up node, whose speed changes without a trace in any process."""

import json
from collections import Counter
from types import SimpleNamespace
from unittest.mock import Mock

import pytest

from testbed.onsite.runner.building.builder import Build, Program
from testbed.onsite.runner.faults import Disturbed
from testbed.onsite.runner.job import read_job
from testbed.onsite.runner.judging import judge
from testbed.onsite.runner.judging.inputs import Input
from testbed.onsite.runner.judging.measurements import Measurement
from testbed.onsite.runner.judging.problem_programs import Solution
from testbed.onsite.runner.judging.ready import Solved
from testbed.onsite.runner.sandbox import disturbance
from testbed.onsite.runner.sandbox.executor import Outcome
from tests.support.sites import shaped_problem


@pytest.fixture
def run(tmp_path, monkeypatch):
    """Every program takes a second, but `slow` has the seconds until a round's input is used again."""

    def run(slow, usual=1, *, fragments=0):
        asked = shaped_problem.job({"a": {}}, count=1, seeds=list("12345"), remeasure=5, tolerates_load=False)
        fields = json.loads(asked["job.json"])
        fields["problem"]["inputs"]["fragments"] = bool(fragments)
        (tmp_path / "job.json").write_text(json.dumps(fields))
        job, ran, now = read_job(tmp_path), Counter(), SimpleNamespace(seed=None, seconds=usual)

        def given(seed):
            return Input("ranked", b"", seed, seed, fragments=fragments)

        def solve(program, case, given):
            if given.seed != now.seed:
                now.seed, now.seconds = given.seed, slow.pop(given.seed, usual)
            ran[program.argv[0]] += 1
            return Solution(Outcome(seconds=now.seconds, stopped="time" * (now.seconds > 60)), b"")

        def find(key):
            now.seed = None
            return None if fragments else Solved(given(key[2]), b"", [Measurement(Outcome(seconds=1))])

        programs = Mock(job=job, problem=job.problem, reference=Program(tmp_path, ["reference"]), solve=solve)
        programs.entry_builder.entries.return_value = {"a": Build(Program(tmp_path, ["./solve"]))}
        programs.check.return_value, programs.input_of = (True, b""), lambda _, seed: given(seed)
        programs.dealer = SimpleNamespace(deal=lambda given, *_: given, pace=lambda: now.seconds)
        monkeypatch.setattr(judge, "ProblemPrograms", lambda *_: programs)
        monkeypatch.setattr(judge, "ReadySet", lambda *_: Mock(find=find))
        monkeypatch.setattr(judge, "toolchain", lambda *_: {})
        monkeypatch.setattr(disturbance, "await_quiet", lambda *_: 0)
        result = judge.Judge(job, job.problem, Mock(sites=None), Mock()).run()
        return result["entries"]["a"]["rounds"], result["reference"]["rounds"], ran

    return run


def column(rounds, name):
    return [one[name] for one in sorted(rounds, key=lambda one: one["round"])]


def test_on_a_steady_node_the_reference_runs_once(run):
    _, reference, ran = run({}, 1.02)
    assert (column(reference, "seconds"), ran) == ([1.02, 1, 1, 1, 1], {"reference": 1, "./solve": 5})


@pytest.mark.parametrize("speed", [0.7, 0.95, 1.05, 1.2])
def test_the_earlier_times_of_a_node_with_another_speed_are_not_used(run, speed):
    rounds, reference, _ = run({}, speed)
    assert column(reference, "seconds") == column(rounds, "seconds") == [speed] * 5


@pytest.mark.parametrize("fragments", [0, 3])
@pytest.mark.parametrize("slow", ["1", "2", "5", "12", "24"])
def test_a_slow_round_never_counts(run, slow, fragments):
    rounds, reference, _ = run(dict.fromkeys(slow, 1.5), fragments=fragments)
    assert column(rounds, "seconds") == [1] * 5
    assert column(reference, "seconds") == [1] * 5 * (not fragments)
    assert column(rounds, "discarded_seconds") == [[1.5] * (seed in slow) for seed in "12345"]


@pytest.mark.parametrize(
    ("slow", "usual", "fragments"), [({"1": 99}, 1, 3), ({"3": 99}, 1, 0), ({"3": 99}, 1, 3), ({}, 1.3, 0)]
)
def test_a_time_limit_on_a_slow_node_or_a_node_that_stays_slow_ends_the_job(run, slow, usual, fragments):
    with pytest.raises(Disturbed):
        run(dict(slow), usual, fragments=fragments)
