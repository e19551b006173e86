"""Choose a lab's privilege, and run the supervisor with it."""

import os
import subprocess
import sys
from pathlib import Path

from testbed.lab import detection, state
from testbed.lab.model import SYSTEM_PATH, LabError

# The supervisor needs only the standard library and this package, wherever that is installed.
BOOTSTRAP = (
    "import sys; sys.path.append(sys.argv.pop(1)); from testbed.lab.daemon.supervisor import main; main()"
)
DESCRIPTIONS = {
    "root": "as root",
    "sudo": "with sudo",
    "rootless": "with subordinate uids",
    "plain": "as one plain sshd",
}


def choose_privilege(folder: Path, sudo: bool, earlier: state.Privilege | None) -> state.Privilege:
    """A lab's files belong to the uids of its first start, so every later start needs the same privilege."""
    found = detection.detect()
    if found.mode == "none":
        raise LabError(found.reason)
    may_sudo = os.geteuid() != 0 and detection.forced_mode() in (None, "root")
    if earlier is None:
        return "sudo" if sudo and may_sudo else found.mode
    if earlier in ("plain", found.mode) or (earlier == "sudo" and (may_sudo or found.mode == "root")):
        return earlier
    raise LabError(
        f"The lab in {folder} was made {DESCRIPTIONS[earlier]}, and can't start that way now. {found.reason}"
    )


def run_supervisor(privilege: state.Privilege, *arguments: str) -> None:
    prefix: list[str] = []
    if privilege == "rootless":
        prefix = detection.AS_SUBORDINATE_ROOT
    elif privilege == "sudo" and os.geteuid() != 0:
        prefix = ["sudo", "--prompt=Password of %p, for sudo to run the lab: ", "--"]
    packages = str(Path(__file__).parents[3])
    command = [*prefix, sys.executable, "-I", "-S", "-B", "-c", BOOTSTRAP, packages, *arguments]
    try:
        # No deadline: sudo may be waiting for a person, on the terminal.
        result = subprocess.run(
            command,
            env=os.environ | {"PATH": SYSTEM_PATH},
            stdin=subprocess.DEVNULL,
            stdout=subprocess.DEVNULL,
            stderr=subprocess.PIPE,
        )
    except OSError as error:
        raise LabError(f"Can't run {command[0]}: {error.strerror}.") from error
    if result.returncode:
        said = result.stderr.decode(errors="replace").strip()
        raise LabError(f"Can't run the lab {DESCRIPTIONS[privilege]}: {said}")
