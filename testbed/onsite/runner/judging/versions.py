"""The versions of a node's compilers, by which a board compares like with like."""

from __future__ import annotations

from contextlib import suppress

from ..building.builder import Builder
from ..building.recipes import BUILD_FILES, USUAL, languages_of
from ..distributed import launchers
from ..faults import SiteFault
from ..job import Job


def toolchain(job: Job, builder: Builder) -> dict[str, str]:
    """The versions of what the job's entries may have been built with.

    The C compiler is always listed, so that any two jobs have something to compare.
    """
    names = [path.name for path in (job.folder / "entries").rglob("*")]
    languages = {"c", *languages_of(names)}
    if builder.harness or any(name in BUILD_FILES for name in names):
        languages.update(USUAL)
    found = {}
    for language in languages:
        with suppress(SiteFault):  # A site needn't have a compiler that no entry uses.
            found[language] = builder.version(language)
    if job.shape.type == "mpi":
        found["mpi"] = launchers.version(builder.executor)
        if job.shape.nodes > 1 and job.mpi_launcher == launchers.SRUN_PMIX:  # It keeps more out of the time.
            found["mpi"] += ", by srun"
    return found
