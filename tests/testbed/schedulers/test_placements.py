from testbed.schedulers import placements
from testbed.schedulers.placements import Placement


def test_slurm_without_accounting_starts_with_its_defaults():
    partitions = "PartitionName=gpu Default=NO\nPartitionName=old State=DOWN\nPartitionName=all Default=YES\n"
    assert placements.of_slurm([partitions, "", "gpu|gpu:2\n", ""]) == [
        Placement(),
        Placement("all"),
        Placement("gpu"),
    ]


def test_an_association_may_be_for_one_partition_and_allowed_through_its_parent():
    partitions = "PartitionName=a AllowAccounts=science\nPartitionName=b AllowAccounts=science\n"
    assert placements.of_slurm([partitions, "physics|b|normal\n", "", ""]) == [
        Placement("b", "physics", "normal")
    ]


def test_pbs_offers_no_queue_that_refuses_direct_jobs():
    queues = {
        "short": "queue_type = Execution\n    resources_max.walltime = 00:30:00",
        "inner": "from_route_only = True",
        "R12": "queue_type = Execution",
        "route": "queue_type = Route",
    }
    listing = "".join(f"Queue: {name}\n    {about}\n\n" for name, about in queues.items())
    found = [(one.queue, one.is_roomy) for one in placements.of_pbs([listing])]
    assert found == [("", True), ("route", True), ("short", False)]


def test_grid_engine_tries_its_projects_before_its_queues():
    assert placements.of_grid_engine(["all.q\n", "lab\n"])[:3] == [
        Placement(),
        Placement(project="lab"),
        Placement("all.q"),
    ]
