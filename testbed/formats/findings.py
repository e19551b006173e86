"""What a site's discovery has found. It is stored as JSON between the steps."""

import dataclasses

from pydantic import BaseModel

from testbed.formats.job_results import Needs
from testbed.schedulers.placements import Placement


class Obstacle(BaseModel):
    title: str
    seen: str
    request: str = ""  # To send to the site's administrator as it stands.


class Toolchain(BaseModel):
    """Modules that load together, and whose compilers built a program on the front end."""

    modules: list[str] = []
    lines: list[str] = []  # For the preamble.
    compiler: str = ""
    has_mpi: bool = False

    @property
    def key(self) -> str:
        return " ".join(self.modules) or "none"

    @property
    def label(self) -> str:
        has = f"{self.compiler}, {'with' if self.has_mpi else 'no'} MPI"
        return f"{', '.join(self.modules) or 'No further module'}: {has}"


class Python(BaseModel):
    path: str
    version: str
    module: str = ""


@dataclasses.dataclass
class Choice:
    """What to try next. None and the empty string keep the site's setting."""

    placement: Placement | None = None
    toolchain: Toolchain | None = None
    python: str = ""
    work_dir: str = ""
    mpi_launcher: str | None = None


class Findings(BaseModel):
    placements: list[Placement] = []  # Those that the scheduler accepts, the best first.
    toolchains: list[Toolchain] = []
    pythons: list[Python] = []
    work_dirs: list[str] = []
    sandbox_modules: list[str] = []  # To load only if no sandbox works without them.
    obstacles: list[Obstacle] = []

    choice: Choice | None = None
    toolchain: Toolchain | None = None  # The one that is in the preamble.
    # The lines that discovery has put in each of the site's settings. It never removes any other.
    written: dict[str, list[str]] = {}
    needs: Needs = Needs()
    declined: list[str] = []  # Paths, variables and launchers that are offered no more.
    failed: list[str] = []  # The Pythons, work folders and launchers with which a job has failed.
