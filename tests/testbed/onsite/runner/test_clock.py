"""The clock's figures for programs whose use of the CPU and of memory is known."""

import contextlib
import mmap
import os
import subprocess
import sys
import time

import pytest

from testbed.onsite.runner.clock import procfs
from testbed.onsite.runner.clock.memory import MAX_SECONDS_OVER
from testbed.onsite.runner.faults import SiteFault
from testbed.onsite.runner.job import MB, Limits
from testbed.onsite.runner.sandbox.executor import Executor

pytestmark = pytest.mark.usefixtures("system_toolchain")
SPIN = """
import mmap, os, signal, time
def spin(seconds):
    end = time.thread_time() + seconds
    while time.thread_time() < end:
        pass
"""


@pytest.fixture(params=[True, False], ids=["sandbox", "plain"])
def run(request, tmp_path):
    """Runs Python on one CPU."""
    executor = Executor(tmp_path / "work", sandbox=request.param, extra_paths=[], private=[], cpus=1)
    (tmp_path / "program").mkdir()

    def run(code, seconds=30, **options):
        argv = [os.path.realpath(sys.executable), "-IS", "-c", SPIN + code]
        return executor.run(argv, tmp_path / "program", Limits(seconds, 64 * MB, MB, MB, 32), **options)

    return run


@pytest.fixture
def rival():
    with subprocess.Popen(
        ["timeout", "60", "sh", "-c", "while :; do :; done"], preexec_fn=_on_first_cpu
    ) as one:
        yield
        one.terminate()


def _on_first_cpu():
    os.sched_setaffinity(0, [min(os.sched_getaffinity(0))])


def test_time_off_the_cpu_is_waiting_when_another_program_has_it(run, rival):
    outcome = run("spin(0.2)")
    assert outcome.succeeded
    assert outcome.wait_seconds > 0.05
    assert outcome.cpu_seconds + outcome.wait_seconds == pytest.approx(outcome.seconds, rel=0.25)


def test_sleeping_is_not_waiting(run):
    outcome = run("time.sleep(0.3)")
    assert outcome.seconds - outcome.wait_seconds >= 0.3


def test_children_that_the_program_collects_itself_are_counted(run):
    outcome = run("children = os.fork(), os.fork(); spin(0.1)\nfor child in children: child and os.wait()")
    assert outcome.wait_seconds > 0.4  # Four processes on one CPU each wait 0.3 s.


def test_a_run_that_is_stopped_has_its_figures(run, rival):
    outcome = run("os.fork(); spin(60)", seconds=1)
    assert outcome.stopped == "time"
    assert outcome.cpu_seconds > 0.02
    assert outcome.cpu_seconds + outcome.wait_seconds > outcome.seconds


def test_children_that_nobody_collects_are_counted(run):
    outcome = run(
        "signal.signal(signal.SIGCHLD, signal.SIG_IGN); reader, writer = os.pipe()\n"
        "if os.fork(): os.close(writer); os.read(reader, 1); time.sleep(0.1)\n"
        "else: spin(0.3); time.sleep(0.5)"  # It stays until the clock has sampled it.
    )
    assert outcome.cpu_seconds > 0.2


@contextlib.contextmanager
def shared_by_another(megabytes):
    """Gives a sink that, at the program's first output, takes shared memory outside the sandbox."""
    with mmap.mmap(-1, megabytes * MB) as memory:

        def take(_chunk):
            while memory.tell() < len(memory):
                memory.write(bytes(MB))

        yield take


def test_shared_memory_that_another_program_takes_is_never_a_verdict(run):
    code = "kept = mmap.mmap(-1, 4096); print(flush=True); time.sleep(20)"
    with shared_by_another(200) as take, pytest.raises(SiteFault, match="Another program filled"):
        run(code, live=take)


def test_shared_memory_that_comes_and_goes_is_never_a_verdict_on_a_program_near_its_limit(run):
    def come_and_go(_chunk):
        began = time.monotonic()
        held.enter_context(shared_by_another(14))(b"")
        time.sleep(0.06)
        # If the test was held up, the clock may be stopping the program, and would charge it for what goes.
        if time.monotonic() - began < 0.9 * MAX_SECONDS_OVER:
            held.close()

    code = "kept = mmap.mmap(-1, 4096), b'x' * (48 << 20); print(flush=True); time.sleep(1.5)"
    with contextlib.ExitStack() as held, contextlib.suppress(SiteFault):  # For memory that has stayed.
        assert run(code, live=come_and_go).succeeded


def test_another_programs_shared_memory_is_nothing_to_a_program_that_has_none(run):
    with shared_by_another(200) as take:
        outcome = run("print(flush=True); time.sleep(1)", live=take)
    assert outcome.succeeded
    assert outcome.peak_memory < 32 * MB


def test_an_older_kernels_list_of_mappings_gives_the_same_share():
    with mmap.mmap(-1, 20 * MB) as memory:
        memory.write(bytes(20 * MB))
        process = procfs.Process(os.getpid())
        assert process._proportional_shared() == pytest.approx(process.proportional()[1], abs=2 * MB)
        assert process.proportional()[1] >= 20 * MB


def test_llvms_openmp_runs_on_fixed_cpus_and_stays_on_them(tmp_path):
    (tmp_path / "program").mkdir()
    source = """#define _GNU_SOURCE
    #include <sched.h>
    #include <stdio.h>
    int main(void) {
        #pragma omp parallel num_threads(2)
        {
            cpu_set_t cpus;
            for (int cpu = 0; cpu < CPU_SETSIZE; cpu++) CPU_SET(cpu, &cpus);
            sched_setaffinity(0, sizeof cpus, &cpus);
            sched_getaffinity(0, sizeof cpus, &cpus);
            printf("%d", CPU_COUNT(&cpus));
        }
    }"""
    build = "gcc -fopenmp -c -xc - -o solve.o && gcc solve.o -l:libomp.so.5 -o solve"
    subprocess.run(build, shell=True, cwd=tmp_path / "program", input=source, text=True, check=True)
    executor = Executor(tmp_path / "work", sandbox=True, extra_paths=[], private=[], cpus=1)
    limits = Limits(30, 256 * MB, MB, MB, 32)
    outcome = executor.run(["./solve"], tmp_path / "program", limits, environment={"OMP_PROC_BIND": "true"})
    assert (outcome.status, outcome.output) == (0, b"11"), outcome.errors
