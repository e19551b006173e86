"""What an entry's author is told of its run on the public sample."""

from __future__ import annotations

import re
import tempfile
from pathlib import Path

from ..building.builder import BUILD_MEMORY, Builder
from ..faults import SiteFault
from ..host import files
from ..job import KB, MB, Limits
from .inputs import Input
from .problem_programs import ProblemPrograms

MAX_SHOWN = 16 * KB
# The entry can print such lines too, so only what fits in a command's arguments is taken.
FRAME = re.compile(rb"^gridchallenge-frame (/[^\s\0]{1,1023}) (0x[0-9a-f]{1,16})$", re.MULTILINE)
MAX_FRAMES = 30
# No debugger is needed, which few nodes have. This prints the frames that lie in the program's own file.
HANDLER = r"""#define _GNU_SOURCE
#include <dlfcn.h>
#include <execinfo.h>
#include <link.h>
#include <signal.h>
#include <stdio.h>
#include <unistd.h>

static char program[1024], stack[1 << 17];

static void print_frames(int number) {
    void *frames[64];
    int at, count = backtrace(frames, 64);
    for (at = 2; at < count; at++) { /* The first two are this handler and the kernel's call of it. */
        Dl_info info;
        struct link_map *map;
        unsigned long address = (unsigned long)frames[at] - (at > 2); /* A caller's is just past its call. */
        if (dladdr1(frames[at], &info, (void **)&map, RTLD_DL_LINKMAP) && !map->l_name[0])
            dprintf(2, "\ngridchallenge-frame %s 0x%lx\n", program, address - (unsigned long)map->l_addr);
    }
    raise(number);
}

__attribute__((constructor)) static void install(void) {
    static const int numbers[] = {SIGSEGV, SIGBUS, SIGFPE, SIGILL, SIGABRT, SIGTRAP};
    static struct sigaction action;
    stack_t own = {.ss_sp = stack, .ss_size = sizeof stack}; /* The program may have used up its own. */
    void *frame;
    unsigned at;
    if (readlink("/proc/self/exe", program, sizeof program - 1) < 0) return;
    backtrace(&frame, 1); /* The first call loads a library, which a broken heap would not survive. */
    sigaltstack(&own, 0);
    action.sa_handler = print_frames;
    action.sa_flags = SA_ONSTACK | SA_RESETHAND;
    for (at = 0; at < sizeof numbers / sizeof *numbers; at++) sigaction(numbers[at], &action, 0);
}
"""


def shown(printed: bytes) -> str:
    """The start and the end of a long text, where the first and the fatal messages are."""
    if len(printed) > MAX_SHOWN:
        half = MAX_SHOWN // 2
        printed = b"%s\n[%d bytes are left out.]\n%s" % (
            printed[:half],
            len(printed) - MAX_SHOWN,
            printed[-half:],
        )
    return printed.decode(errors="replace").replace("\0", "")


def backtrace(programs: ProblemPrograms, source: Path, sample: Input) -> str:
    """Build the entry in `source` with line numbers, and say where it crashes. Empty if it doesn't again."""
    executor = programs.executor
    folder = Path(tempfile.mkdtemp(dir=executor.work))
    try:
        flags = {"c": ["-O1", "-shared", "-fPIC"], "libraries": ["-ldl"]}
        try:
            handler = Builder(executor, flags, 60, BUILD_MEMORY).own_program("A library", "frames.c", HANDLER)
        except SiteFault:  # Only glibc has these functions, and the verdict doesn't need them.
            return ""
        if not (program := programs.entry_builder.with_flags("-g").entry(source, folder / "built").program):
            return ""
        preload = (handler.folder / "solve").read_bytes()
        outcome = programs.solve(program, programs.problem.untimed, sample, preload=preload).outcome
        if not (frames := FRAME.findall(outcome.errors)[:MAX_FRAMES]):
            return ""
        addresses = [address.decode() for path, address in frames if path == frames[0][0]]
        argv = ["addr2line", "-Cfips", "-e", frames[0][0].decode(errors="replace"), *addresses]
        lines = executor.run(argv, program.folder, Limits(60, BUILD_MEMORY, MB, MB, 16)).output.splitlines()
        return shown(b"\n".join(line for line in lines if not line.startswith((b"_start ", b"?? "))))
    finally:
        files.remove(folder)
