"""How each adapter asks for GPUs, and reads what a node has."""

import os
import subprocess

import pytest

from testbed.schedulers import launching
from testbed.schedulers.adapter import CommandOutput, JobDescription, SessionRequest
from testbed.schedulers.registry import ADAPTERS, render
from testbed.schedulers.shapes import Shape

QUEUE = "Queue: batch\n    enabled = True\n    started = True\n"


def nodes(scheduler, *texts):
    found = ADAPTERS[scheduler].parse_cluster_state([CommandOutput(0, text, "") for text in texts], "").nodes
    return [(node.gpus, node.memory_mb) for node in found]


def submitted(scheduler, gpus, **options):
    made = render(scheduler, JobDescription("gc-1", 60, shape=Shape(gpus=gpus), **options))
    return f"{made.script} {' '.join(made.command)}"


@pytest.mark.parametrize(
    ("scheduler", "words"),
    [
        ("slurm", "gpu:2 "),
        ("pbs", ":ngpus=2 "),
        ("pbs", " nodes=1:ppn=1:gpus=2 "),
        ("sge", " -l gpu=2 "),
        ("condor", "request_gpus = 2"),
    ],
)
def test_jobs_and_sessions_ask_for_gpus_only_if_they_need_them(scheduler, words):
    def session(gpus):
        return ADAPTERS[scheduler].session_commands(SessionRequest(60, 60, gpus=gpus)).start

    assert words in submitted(scheduler, 2)
    assert words in session(2)
    assert "gpu" not in submitted(scheduler, 0) + session(0)


@pytest.mark.parametrize(
    ("directive", "gres"),
    [
        ("#SBATCH --gres=gpu:a100:1", "gpu:a100:2"),
        ("--gres 'gpu:4,tmpfs:10G'", "tmpfs:10G,gpu:2"),
        ("--gres=gpu:2080ti", "gpu:2080ti:2"),
        ("--gres-flags=enforce-binding # not --gres=gpu:old:1", "gpu:2"),
    ],
)
def test_slurm_keeps_the_rest_of_the_sites_gres(directive, gres):
    assert f" --gres={gres} --chdir" in submitted("slurm", 2, directives=(directive,))


def test_slurms_nodes():
    listed = ["(null)", "gpu:4", "gpu:a100:4(S:0,1),gpu:1g.5gb:2(S:1),mps:200", "gpu", "gpumem:no_consume:8G"]
    listing = "".join(f"n{at}|batch*|up|NO|idle|8|1031000|{gres}|none\n" for at, gres in enumerate(listed))
    assert nodes("slurm", listing) == [(gpus, 1031000) for gpus in (0, 4, 6, 1, 0)]


def test_the_nodes_of_both_families_of_pbs():
    about = [
        "resources_available.ngpus = 4\n  resources_available.mem = 2097152kb",
        "gpus = 2",
        "resources_available.mem = 3gb",
    ]
    listing = "".join(f"n{at}\n  state = free\n  {lines}\n" for at, lines in enumerate(about))
    assert nodes("pbs", QUEUE + listing) == [(4, 2048), (2, 0), (0, 3072)]


def test_htcondors_nodes():
    machines = "a|2.0|4|undefined|yes| Unclaimed\nb|2.0|undefined|1031000|yes| Unclaimed\n"
    assert nodes("condor", machines) == [(4, 0), (0, 1031000)]


def test_other_nodes_are_not_told_the_first_nodes_gpus(tmp_path):
    job = JobDescription("gc-1", 60, shape=Shape("multiple", 2, 2, gpus=1))
    command = 'echo "$GRIDCHALLENGE_NODE_INDEX $CUDA_VISIBLE_DEVICES $MODULE"'
    lines = launching.on_listed_hosts(job, command, "echo a b", "env -i CUDA_VISIBLE_DEVICES=GPU-b")
    given = {"PATH": os.defpath, "CUDA_VISIBLE_DEVICES": "GPU-a", "MODULE": "kept"}
    said = subprocess.check_output(["bash", "-c", "\n".join(lines)], env=given, cwd=tmp_path, text=True)
    assert sorted(said.splitlines()) == ["0 GPU-a kept", "1 GPU-b kept"]
