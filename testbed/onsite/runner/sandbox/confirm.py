"""Check from inside that an Apptainer container is a whole sandbox, and then start the command.

A site's apptainer.conf can add mounts and drop namespaces, with no more than a warning.
"""

import marshal
import os
import sys

OWN_MOUNTS = ("/proc/", "/dev/", "/etc/hostname/", "/etc/resolv.conf/", "/.singularity.d/")


def flaws(binds: dict[str, bool], outside: dict[str, str], shared_memory: int) -> list[str]:
    found = [f"it shares {name}" for link, name in outside.items() if os.readlink(link) == name]
    if os.getpid() != 1:
        found.append("its command is not process 1")
    with open("/proc/self/mountinfo", "rb") as file:
        rows = [line.split(b" ") for line in file]
    kinds = {os.fsdecode(row[4].decode("unicode_escape").encode("latin-1")): row[-3] for row in rows}
    if kinds.get("/dev/shm") != b"tmpfs" or os.stat("/dev/shm").st_dev == shared_memory:
        found.append("it has no tmpfs of its own at /dev/shm")
    binds = {os.path.realpath(target): is_writable for target, is_writable in binds.items()}
    found += [f"it lacks {target}" for target in binds if target not in kinds and os.path.exists(target)]
    for place in kinds:
        if f"{place}/".startswith(OWN_MOUNTS) or not os.access(place, os.R_OK):
            continue
        if place != "/" and place not in binds:
            if os.path.ismount(place):  # Otherwise it is covered.
                found.append(f"it shows {place}")
        elif not (binds.get(place) or os.statvfs(place).f_flag & os.ST_RDONLY):
            found.append(f"{place} is writable in it")
    return found


def main() -> None:
    with open(f"{os.path.dirname(__file__)}/plan", "rb") as file:
        plan = marshal.load(file)
    if found := flaws(plan["binds"], plan["outside"], plan["shared_memory"]):
        sys.exit(f"sandbox: Apptainer's container won't do, as {', '.join(found[:5])}")
    os.makedirs(plan["scratch"])
    os.symlink("/input", f"{plan['scratch']}/../input")  # A run on several nodes goes by relative paths.
    os.chdir(plan["folder"])
    os.execve(plan["command"][0], plan["command"], plan["environment"])


if __name__ == "__main__":
    main()
