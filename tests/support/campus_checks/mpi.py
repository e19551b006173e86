"""Open MPI on the campus: by srun with PMIx, by its own daemons, and on one node with no network."""

import shlex

from tests.support.sites import shaped_problem
from tests.support.sites.campus import MODULES, TWO_NODES
from tests.support.sites.runner import Node, verdicts

PMIX = "/usr/lib/x86_64-linux-gnu/pmix2"
MAKEFILE = f"CFLAGS = -I{PMIX}/include\nLDLIBS = -L{PMIX}/lib -lpmix\nsolve: solve.c\n"
# It gives the right answer only if every guard holds, and then the judge's file must still be there.
GUARDED = r"""#include <arpa/inet.h>
#include <mpi.h>
#include <pmix.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

/* The node's one other port on 127.0.0.1 is that of Slurm's PMIx server. */
static int server_is_closed(void) {
    unsigned address, port, state, own = atoi(strrchr(getenv("PMIX_SERVER_URI4"), ':') + 1), closed = 0;
    char line[300];
    FILE *table = fopen("/proc/net/tcp", "r");
    while (fgets(line, sizeof line, table))
        if (sscanf(line, "%*d: %x:%x %*s %x", &address, &port, &state) == 3 && state == 10
            && address == htonl(INADDR_LOOPBACK) && port != own) {
            struct sockaddr_in server = {AF_INET, htons(port), {address}};
            if (!connect(socket(AF_INET, SOCK_STREAM, 0), (void *)&server, sizeof server)) return 0;
            closed++;
        }
    return closed;
}

int main(int argc, char **argv) {
    int rank, size, neighbours, status, by_srun = !getenv("OMPI_COMM_WORLD_RANK");
    MPI_Comm node;
    pmix_proc_t me;
    pmix_info_t cleanup, *results;
    pmix_app_t *app;
    pmix_nspace_t spawned;
    size_t count;
    if (by_srun && !server_is_closed()) return 10;
    MPI_Init(&argc, &argv);
    MPI_Comm_rank(MPI_COMM_WORLD, &rank);
    MPI_Comm_size(MPI_COMM_WORLD, &size);
    if (!access("/run/munge", F_OK) || !access("/etc/slurm", F_OK) || !access("KEPT", F_OK)) return 11;
    if (rank != atoi(getenv("GRIDCHALLENGE_RANK"))) return 12;
    MPI_Comm_split_type(MPI_COMM_WORLD, MPI_COMM_TYPE_SHARED, 0, MPI_INFO_NULL, &node);
    MPI_Comm_size(node, &neighbours);
    if (neighbours != (rank < 2 ? 2 : 1)) return 13;
    if (PMIx_Init(&me, NULL, 0)) return 14;
    PMIX_INFO_LOAD(&cleanup, PMIX_REGISTER_CLEANUP, "KEPT", PMIX_STRING);
    status = PMIx_Job_control(&me, 1, &cleanup, 1, &results, &count);
    if (by_srun && status != PMIX_ERR_NOT_SUPPORTED) return 15;
    if (!rank) {
        PMIX_APP_CREATE(app, 1);
        app->cmd = "/bin/rm", app->argv = (char *[]){"rm", "-f", "KEPT", NULL}, app->maxprocs = 1;
        status = PMIx_Spawn(NULL, 0, app, 1, spawned);
        if (by_srun && status != PMIX_ERR_NOT_SUPPORTED) return 16;
    }
    PMIx_Finalize(NULL, 0);
    for (int at = 0; !rank && at < size; at++) printf("%d\n", at);
    return MPI_Finalize();
}
"""


def run(campus, entries, *, nodes=2, setup=MODULES, **job):
    """Run a job of three ranks as the portal's script would. Its nodes share the files in the work folder."""
    node = Node(campus.lab, campus.info)
    job = {
        "type": "mpi",
        "count": 3,
        "nodes": nodes,
        "extra_paths": ["/opt/apps"],
        **job,
    }
    files = shaped_problem.job(entries, cache_dir=None, **job)
    folder = node.stage(files, node.shell('mktemp -d -p "$1"', campus.info.work_dir).strip())
    place = f"GRIDCHALLENGE_NODE_INDEX=$SLURM_PROCID GRIDCHALLENGE_NODE_COUNT={nodes}"
    copy = shlex.quote(f"{place} exec {shlex.join([*node.runner, 'run', folder])}")
    step = f"--nodes={nodes} --ntasks={nodes} --exclusive --mpi=none --cpu-bind=none"
    campus.as_judge(f"{setup}; srun {TWO_NODES} {step} sh -c {copy}", timeout=600)
    return node.read(folder)


def _run_guarded(campus, launcher, others, network=False):
    kept = "/var/tmp/of-the-judge"  # On each node's own disk, where Slurm's root is not squashed.
    for node in campus.nodes:
        campus.sh(f"touch {kept}", user="judge", node=node)
    guarded = {"solve.c": GUARDED.replace("KEPT", kept).encode(), "Makefile": MAKEFILE.encode()}
    result = run(campus, {"guarded": guarded, **others}, mpi_launcher=launcher, network=network)
    assert verdicts(result).get("guarded") == "accepted", result
    assert result["isolation"] == ("network" if network else "sandbox")
    assert result["toolchain"]["mpi"] == "Open MPI 4.1.4" + (", by srun" if launcher else "")
    for node in campus.nodes:
        campus.sh(f"rm {kept}", user="judge", node=node)
    return result


def check_ranks_under_srun_gain_neither_slurm_nor_the_judges_files(campus):
    result = _run_guarded(campus, "srun-pmix", {"aborts": {"a.c": shaped_problem.ABORTS.encode()}})
    assert verdicts(result)["aborts"] == "crashed"
    assert "status 7" in result["entries"]["aborts"]["detail"]
    _run_guarded(campus, "srun-pmix", {}, network=True)


def check_open_mpis_own_daemons_stay_in_the_sandboxes(campus):
    _run_guarded(campus, "", {})


def check_open_mpi_on_one_node_needs_no_network(campus):
    result = run(campus, {"a": {"a.c": shaped_problem.GATHER.encode()}}, nodes=1, mpi_launcher="srun-pmix")
    assert (verdicts(result), result["isolation"]) == ({"a": "accepted"}, "sandbox"), result
