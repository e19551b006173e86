"""Participants' busy programs. Each counts in a file as it goes, so a test can see whether it is running."""

import contextlib
import inspect
import time

from testbed.onsite.runner.host import quiet
from tests.support.sites.lab import sh
from tests.support.waiting import until

SOURCE = r"""
#include <fcntl.h>
#include <string.h>
#include <sys/mman.h>
#include <time.h>
#include <unistd.h>
int main(int argc, char **argv) {
    int file = open(argv[1], O_RDWR | O_CREAT, 0644);
    if (ftruncate(file, 16)) return 1;
    volatile long *count = mmap(0, 16, PROT_READ | PROT_WRITE, MAP_SHARED, file, 0), *stop = count + 1;
    time_t end = time(0) + 200;
    const char *mode = argc > 2 ? argv[2] : "";
    if (!strcmp(mode, "brief")) {
        while (clock() < CLOCKS_PER_SEC / 100) ++*count;
    } else if (!strcmp(mode, "forks")) {
        while (!*stop && time(0) < end && !fork()) ++*count;
    } else {
        #pragma omp parallel num_threads(2)
        while (!*stop && time(0) < end) ++*count;
    }
    return 0;
}
"""
BUILD = "cc -O1 -fopenmp -x c -o /usr/local/bin/spin -"
HOLD = """
import time
with pause_requested():
    open("/tmp/held", "w").close()
    time.sleep(200)
"""


class Counters:
    """`sh` runs a script as root on the machine where the programs are."""

    def __init__(self, sh):
        self.sh = sh

    def read(self, names):
        paths = " ".join(f"/tmp/{name}.count" for name in names)
        script = f"for path in {paths}; do od -An -td8 -N8 $path 2>/dev/null | grep . || echo 0; done"
        return dict(zip(names, map(int, self.sh(script).split()), strict=True))

    def moving(self, *names, seconds=0.4):
        before = self.read(names)
        time.sleep(seconds)
        return {name for name, count in self.read(names).items() if count != before[name]}

    def await_moving(self, *names):
        before = self.read(names)
        until(lambda: all(count != before[name] for name, count in self.read(names).items()), 30)

    def await_still(self, *names):
        until(lambda: all(self.read(names).values()) and not self.moving(*names), 30)

    def stop(self, *names):
        for name in names:
            self.sh(f"printf 1 | dd of=/tmp/{name}.count bs=1 seek=8 conv=notrunc,nocreat 2>/dev/null")


def detached(command):
    return f"setsid {command} </dev/null >/dev/null 2>&1 &"


@contextlib.contextmanager
def timed_run(lab, site, user="judge", **where):
    """Ask for quiet with the runner's own code, and end as a job that is killed does."""
    lab.put(site, "/usr/local/lib/hold.py", (inspect.getsource(quiet) + HOLD).encode())
    sh(lab, site, "rm -f /tmp/held", **where)
    sh(lab, site, detached("python3 /usr/local/lib/hold.py"), user=user, **where)
    until(lambda: sh(lab, site, "find /tmp -maxdepth 1 -name held", **where))
    yield
    sh(lab, site, f"pkill -KILL -u {user} -f 'hold[.]py'", **where)
