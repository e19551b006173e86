"""A tiny problem whose answer is the ranks' numbers in order, and entries that try a shape's edges."""

from portal.contest.formats.problems.packages import skeleton
from tests.support.sites.runner import job_files

MANIFEST = """format = 1
programs = {generator = "generate.py", checker = "check.py", reference = "reference.py"}
inputs = {ranked = "ranked", file_name = "count"}
limits = {seconds = 60, memory_mb = 256, output_kb = 1, processes = 64, scratch_mb = 64, build_seconds = 120}
shape = {}
"""
MARK = "/tmp/spawned"
# What MPI_Comm_spawn sends to the launcher.
SPAWN = f"""import os, sys, time
if os.environ["PMI_RANK"] == "0":
    launcher = int(os.environ["PMI_FD"])
    os.write(launcher, b"mcmd=spawn\\nnprocs=1\\nexecname=/usr/bin/touch\\ntotspawns=1\\nspawnssofar=1\\n"
                       b"arg1={MARK}\\nargcnt=1\\npreput_num=0\\ninfo_num=0\\nendcmd\\n")
    assert b"spawn_result" in os.read(launcher, 1000)
    os.write(launcher, b"cmd=finalize\\n")  # Or the launcher may take the rank's end for a crash.
    assert b"finalize_ack" in os.read(launcher, 1000)
"""
GATHER = """#include <mpi.h>
#include <stdio.h>
int main(int argc, char **argv) {
    int rank, count = 0, all[64];
    MPI_Init(&argc, &argv);
    MPI_Comm_rank(MPI_COMM_WORLD, &rank);
    if (fscanf(fopen(argv[1], "r"), "%d", &count) != 1) return 1;
    MPI_Gather(&rank, 1, MPI_INT, all, 1, MPI_INT, 0, MPI_COMM_WORLD);
    for (int at = 0; !rank && at < count; at++) printf("%d\\n", all[at]);
    return MPI_Finalize();
}
"""
ABORTS = """#include <mpi.h>
int main(int argc, char **argv) {
    int rank;
    MPI_Init(&argc, &argv);
    MPI_Comm_rank(MPI_COMM_WORLD, &rank);
    if (rank == 1) MPI_Abort(MPI_COMM_WORLD, 7);
    return MPI_Barrier(MPI_COMM_WORLD);
}
"""


def script(text):
    """A Python entry that knows its `rank`."""
    return {"a.py": f"import os, sys, time\nrank = int(os.environ['GRIDCHALLENGE_RANK'])\n{text}".encode()}


def job(entries, *, limits=None, **options):
    shape = {key: options.pop(key) for key in ("type", "count", "nodes", "network") if key in options}
    problem = {
        "problem.toml": MANIFEST.encode(),
        "generate.py": f"print({shape['count']})".encode(),
        "reference.py": b"import sys; print(*range(int(open(sys.argv[1]).read())))",
        "check.py": skeleton("any")["check.py"],
    }
    return job_files(entries, problem=problem, edit={"shape": shape, "limits": limits or {}}, **options)
