import pytest

from portal.contest.formats.scoring import Scoring
from portal.contest.results import case_plots
from tests.support import cases

MPI = '[shape]\ntype = "mpi"\n'
UNIT = '[score]\nunit = "GB/s"\n'


def plots(listed, times, settings="", reference=None):
    named = [{"name": f"c{index}"} | case for index, case in enumerate(listed)]
    scoring = Scoring.of(cases.package(settings + cases.listed(*named)).manifest)
    rounds = [
        {"case": f"c{index}", "verdict": "accepted" if time else "crashed", "seconds": time}
        for index, time in enumerate(times)
    ]
    known = {f"c{index}": time for index, time in enumerate(reference or [])}
    return {plot.title: plot for plot in case_plots.of(scoring.results(rounds, known), scoring.unit)}


def values(plot, name):
    """Read a line back from a linear scale."""
    (top, label), (_, line) = plot.down[-1], next(one for one in plot.lines if one[1].name == name)
    scale = float(label.rstrip("%")) / (100 - float(top))
    return pytest.approx([(100 - float(y)) * scale for _, y in line.points], rel=0.002)


def test_scores_are_plotted_in_order_of_work_and_a_failed_case_is_left_out():
    sizes = [{"input": str(work), "work": work} for work in (8, 2, 4)]
    (plot,) = plots(sizes, [2, 1, 0], UNIT, reference=[8, 4, 1]).values()
    assert (plot.title, [label for _, label in plot.across]) == ("GB/s by size", ["c1", "c0"])
    assert values(plot, "This entry") == [2, 4]
    assert values(plot, "The reference") == [0.5, 1]


def test_strong_scaling_is_against_the_ideal_and_the_reference():
    found = plots([{"cpus": 1}, {"cpus": 2}, {"cpus": 8}], [8, 4, 2], reference=[1, 1, 1])
    speedup, efficiency = found["Speed-up by CPUs"], found["Efficiency by CPUs"]
    assert [label for _, label in speedup.across] == ["1", "2", "8"]
    assert values(efficiency, "This entry") == [100, 100, 50]
    assert values(efficiency, "The reference") == [100, 50, 12.5]
    entry, _, ideal = (line.path.split("L") for _, line in speedup.lines)
    assert (entry[:2] == ideal[:2], entry[2] == ideal[2]) == (True, False)


def test_threads_and_ranks_on_the_same_cpus_get_a_plot_each():
    found = plots([{"cpus": 1}, {"cpus": 2}, {"cpus": 2, "count": 2}], [4, 2, 4], MPI)
    assert values(found["Efficiency by CPUs, with more threads"], "This entry") == [100, 100]
    assert values(found["Efficiency by CPUs, with more processes"], "This entry") == [100, 50]


def test_weak_scaling_compares_work_per_second():
    found = plots(
        [{"input": str(count), "count": count, "work": count} for count in (1, 4)], [1, 1.25], MPI + UNIT
    )
    assert values(found["Efficiency by processes"], "This entry") == [100, 80]


def test_cases_that_differ_in_nothing_to_plot_get_no_plot():
    assert plots([{"input": "1"}, {"input": "2"}], [1, 2]) == {}
    assert plots([{"cpus": 1}, {"cpus": 2}], [1, 0]) == {}
