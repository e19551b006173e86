"""A site's result is checked against what the job asked for."""

import copy
import functools

import pytest

from testbed.formats import job_specs
from testbed.formats.job_specs import DamagedResult, JudgeSpec

SPEC = JudgeSpec(problem={}, problem_hash="h", entries=[{"label": "7"}], seeds=["a"], gate_seed="g")
ROUND = {"verdict": "accepted", "seconds": 0.5, "clean": True, "peak_memory_kb": 9}
NODE = {"status": "done", "node": "n1", "cpu": "Some CPU", "cpus": 2, "isolation": "sandbox"}
ENTRY = {"verdict": "accepted", "detail": "", "rounds": [ROUND]}
WHOLE = NODE | {"entries": {"7": ENTRY}, "reference": {"rounds": [dict(ROUND)]}}


def test_a_spec_reads_back_and_an_entrys_report_is_kept_whole():
    assert job_specs.read(SPEC.stored()) == SPEC
    assert SPEC.read_result(WHOLE).entries["7"].stored() == ENTRY


@pytest.mark.parametrize(
    "stored",
    [
        {"kind": "probe"},
        {"kind": "probe", "types": ["mpi"]},
        {"kind": "probe", "types": ["mpi"], "shape": {"type": "multiple", "count": 2, "nodes": 2}},
    ],
)
def test_the_test_jobs_that_0_1_0_stored_read_back(stored):
    assert job_specs.read(stored).stored() == stored


@pytest.mark.parametrize(
    ("place", "value", "cause"),
    [
        (["status"], "fine", "result.json: "),
        (["status"], "fault", "fault: Field required"),
        (["cpus"], None, "cpus: "),
        (["entries"], {}, "entry 7 has no verdict"),
        (["entries", "7", "verdict"], "splendid", "entries.7.verdict: "),
        (["entries", "7", "rounds"], [], "entry 7 lacks a time"),
        (["entries", "7", "rounds", 0, "seconds"], 0, "entry 7 lacks a time"),
        (["entries", "7", "rounds", 0, "seconds"], -1, "entries.7.rounds.0.seconds: "),
        (["reference", "rounds"], [], "the reference lacks a time"),
    ],
)
def test_a_damaged_result_is_refused_with_its_cause(place, value, cause):
    result = copy.deepcopy(WHOLE)
    functools.reduce(lambda part, key: part[key], place[:-1], result)[place[-1]] = value
    with pytest.raises(DamagedResult, match=cause):
        SPEC.read_result(result)


def test_each_case_needs_its_rounds_but_a_stored_answer_needs_no_reference():
    cases = [{"name": "made", "data": ""}, {"name": "kept", "data": "big"}]
    spec = SPEC.model_copy(update={"problem": {"case": cases, "data": [{"name": "big", "answer": "a"}]}})
    made, kept = ({**ROUND, "case": case["name"]} for case in cases)
    whole = NODE | {"entries": {"7": ENTRY | {"rounds": [made, kept]}}, "reference": {"rounds": [made]}}
    assert spec.read_result(whole).entries["7"].verdict == "accepted"
    with pytest.raises(DamagedResult, match="entry 7 lacks a time"):
        spec.read_result(whole | {"entries": {"7": ENTRY | {"rounds": [made, made]}}})
    with pytest.raises(DamagedResult, match="the reference lacks a time"):
        spec.model_copy(update={"entries": []}).read_result(whole)


def test_a_validation_needs_the_references_times_and_a_practice_run_its_outcome():
    with pytest.raises(DamagedResult, match="the reference lacks a time"):
        SPEC.model_copy(update={"entries": []}).read_result(NODE)
    with pytest.raises(DamagedResult, match="how the program ended"):
        job_specs.PracticeSpec.model_construct().read_result(NODE)
