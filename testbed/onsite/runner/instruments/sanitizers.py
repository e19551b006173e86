"""Builds that stop at a bad address, undefined behaviour or a data race, and print the source lines."""

from __future__ import annotations

import platform
import stat
from dataclasses import dataclass

from ..building.builder import BUILD_MEMORY, Build, Builder, Program
from ..faults import SiteFault
from ..host import files
from ..job import MB, Limits
from ..sandbox.executor import Executor

WITH_LINES = ("-g", "-fno-omit-frame-pointer")


@dataclass(frozen=True)
class Sanitizer:
    flags: tuple[str, ...]
    environment: dict[str, str]
    symbol: bytes  # Every file that was compiled with it calls this.

    def why_absent(self, build: Build, executor: Executor) -> str:
        """Why a build has no sanitizer, unless the cause is a mistake in its code."""
        if not build.program:
            try:
                builder = Builder(executor, {}, 60, BUILD_MEMORY).with_flags(*self.flags)
                builder.own_program("A test", "empty.c", "int main(void) { return 0; }\n")
            except SiteFault:
                return "This site's compiler can't build with that sanitizer. Try another site."
            return ""
        tree = files.read_tree(build.program.folder)
        if any(stat.S_ISREG(mode) and self.symbol in content for _, mode, content in tree):
            return ""
        # A run without the sanitizer would report nothing, and so seem to be sound.
        return (
            "The build left the sanitizer out. It is for C, C++ and Fortran, "
            "and a Makefile should compile with $(CC), $(CXX) or $(FC)."
        )


SANITIZERS = {
    "address": Sanitizer(
        ("-fsanitize=address,undefined", "-fno-sanitize-recover=undefined", *WITH_LINES),
        # A program that ends at once needn't free its memory.
        {"ASAN_OPTIONS": "detect_leaks=0:handle_abort=1", "UBSAN_OPTIONS": "print_stacktrace=1"},
        b"__asan_init",
    ),
    "thread": Sanitizer(("-fsanitize=thread", *WITH_LINES), {}, b"__tsan_init"),
}


def at_fixed_addresses(program: Program, executor: Executor) -> Program:
    """Before GCC 14, a sanitizer can fail to start on a kernel that spreads random addresses widely."""
    prefix = ["setarch", platform.machine(), "-R"]
    trial = executor.run([*prefix, "true"], executor.empty_folder(), Limits(60, BUILD_MEMORY, MB, MB, 16))
    return Program(program.folder, [*prefix, *program.argv]) if trial.succeeded else program
