from hypothesis import given, settings
from hypothesis import strategies as st

from testbed.jobs.blocks.packing import RESERVE_SECONDS, Limits, Room, Run, Space, plan


def runs(count, seconds=100, **fields):
    return [Run(number, seconds, **fields) for number in range(count)]


def sizes(made):
    return [(block.nodes, len(block.offers)) for block in made.blocks]


def test_overallocation_follows_swifts_curve():
    assert [Limits().overallocated(seconds) for seconds in (1, 100, 1000, 100_000)] == [9, 914, 4310, 100_000]


def test_a_lone_run_is_a_job_of_its_own_unless_nodes_come_in_groups():
    assert plan(runs(1), [], Limits(), Room(1)).own_jobs == runs(1)
    assert sizes(plan(runs(1), [], Limits(max_nodes=8, node_granularity=4), Room(1))) == [(4, 1)]


def test_blocks_grow_with_the_work_up_to_the_slots_and_the_sites_nodes():
    limits = Limits(max_nodes=5, node_granularity=2, workers_per_node=4)
    assert sizes(plan(runs(40), [], limits, Room(2))) == [(4, 40)] * 2
    assert sizes(plan(runs(40), [], limits, Room(9, nodes=7))) == [(4, 40), (2, 40)]
    assert sizes(plan(runs(8, timed=False), [], limits, Room(9))) == [(2, 8)]


def test_a_block_near_its_end_gets_only_what_fits_and_a_new_one_the_rest():
    waiting = [Run(0, 10), Run(1, 500), Run(2, 500)]
    old, new = plan(waiting, [Space(7, 1, 100, 0)], Limits(), Room(1)).blocks
    assert (old.offers, new.offers, new.seconds) == (waiting[:1], waiting, 3229 + RESERVE_SECONDS)


def test_nothing_passes_a_run_that_waits_for_a_slot():
    waiting = [Run(0, 10), Run(1, 10, packable=False), Run(2, 10)]
    made = plan(waiting, [Space(7, 1, 1000, 0)], Limits(), Room(0))
    assert (made.blocks[0].offers, made.wants_slot) == (waiting[:1], True)


def test_a_block_shrinks_to_end_before_a_booking():
    room = Room(1, seconds_free=lambda nodes: 400 if nodes <= 2 else 0)
    (block,) = plan(runs(9), [], Limits(max_nodes=4), room).blocks
    assert (block.nodes, block.seconds) == (2, 400)


@settings(derandomize=True, max_examples=200, deadline=None)
@given(
    st.lists(
        st.tuples(
            st.integers(1, 5000), st.integers(1, 9), st.booleans(), st.booleans(), st.sampled_from("ab")
        ),
        max_size=20,
    ),
    st.builds(Limits, st.integers(1, 9), st.integers(1, 4), st.integers(1, 4), st.integers(120, 9000)),
    st.builds(Room, st.integers(0, 5), st.integers(0, 50_000), st.integers(1, 20)),
)
def test_no_plan_passes_a_limit(rows, limits, room):
    waiting = [Run(number, wall, memory, 1, *rest) for number, (wall, memory, *rest) in enumerate(rows)]
    made = plan(waiting, [], limits, room)
    assert len(made.blocks) + len(made.own_jobs) <= room.slots
    asked = sum(block.nodes * block.seconds for block in made.blocks)
    assert asked + sum(run.wall_seconds for run in made.own_jobs) <= room.node_seconds
    for block in made.blocks:
        assert block.nodes <= min(limits.max_nodes, room.nodes)
        assert block.nodes % limits.node_granularity == 0
        assert block.seconds <= limits.max_seconds
        assert block.offers
        assert not set(block.offers) & set(made.own_jobs)
        assert all(run.packable and run.wall_seconds < block.seconds for run in block.offers)
    if room.slots and any(run.wall_seconds <= room.node_seconds for run in waiting):
        assert made.blocks or made.own_jobs
