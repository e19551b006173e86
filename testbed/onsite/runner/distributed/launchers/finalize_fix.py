"""Keep a correct MPI program from hanging in MPI_Finalize, where it would be blamed for the time limit.

In MPICH 4.0 over UCX, a rank that has closed its connections waits for the launcher's barrier and stops
serving UCX, though over TCP another rank needs its answer to close its own. This library is
preloaded into the ranks, and serves UCX during that wait. Without UCX it does nothing.
Upstream removed the barrier in https://github.com/pmodels/mpich/pull/6596.
"""

from __future__ import annotations

from ...building.builder import BUILD_MEMORY, Builder
from ...sandbox.executor import Executor

INPUT_NAME = ".mpi/finalize-fix.so"
SOURCE = """#define _GNU_SOURCE
#include <dlfcn.h>
#include <poll.h>
#include <sched.h>
#include <stdlib.h>
#include <sys/types.h>

enum { MOST = 64 };
static void *workers[MOST];
static int count, launcher = -1;

/* By handle, as Python loads MPI where RTLD_NEXT doesn't look. */
static void *ucx(const char *name) {
    void *library = dlopen("libucp.so.0", RTLD_LAZY | RTLD_NOLOAD);
    return dlsym(library ? library : RTLD_NEXT, name);
}

int ucp_worker_create(void *context, const void *settings, void **worker) {
    int (*real)(void *, const void *, void **) = ucx("ucp_worker_create");
    int status = real(context, settings, worker);
    if (!status && count < MOST) workers[count++] = *worker;
    return status;
}

void *ucp_disconnect_nb(void *endpoint) {
    void *(*real)(void *) = ucx("ucp_disconnect_nb");
    if (getenv("PMI_FD")) launcher = atoi(getenv("PMI_FD"));
    return real(endpoint);
}

void ucp_worker_destroy(void *worker) {
    void (*real)(void *) = ucx("ucp_worker_destroy");
    count = 0;
    real(worker);
}

ssize_t read(int descriptor, void *buffer, size_t size) {
    static ssize_t (*real)(int, void *, size_t);
    if (!real) real = dlsym(RTLD_NEXT, "read");
    if (count && descriptor == launcher) {
        unsigned (*progress)(void *) = ucx("ucp_worker_progress");
        struct pollfd waiting = {descriptor, POLLIN, 0};
        int at;
        while (!poll(&waiting, 1, 0)) {
            for (at = 0; at < count; at++) progress(workers[at]);
            sched_yield();
        }
    }
    return real(descriptor, buffer, size);
}
"""


def library(executor: Executor) -> bytes:
    """The compiled library, which is built once in a job."""
    kept = executor.work / "finalize-fix.so"
    if not kept.exists():
        builder = Builder(
            executor, {"c": ["-O2", "-shared", "-fPIC"], "libraries": ["-ldl"]}, 60, BUILD_MEMORY
        )
        (builder.own_program("A small C library", "fix.c", SOURCE).folder / "solve").rename(kept)
    return kept.read_bytes()
