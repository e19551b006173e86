"""Make the sandbox with a site's setuid Apptainer, on a node that refuses user namespaces.

This is a program of its own. Given Apptainer's path and then bubblewrap's options, it lays out a folder as
the container's image, and starts `confirm.py` in it. That checks the container and starts the command.
"""

import marshal
import os
import shutil
import signal
import sys

from . import namespaces

# Apptainer's own /tmp has the site's size, 64 MB by default. Its /dev/shm is as large as a run may need.
SCRATCH = "/dev/shm/.root/tmp"
START = "/.start"
OPTIONS = ("--contain", "--cleanenv", "--no-eval", "--pid", "--ipc", "--no-init", "--pwd", "/")
NOT_MOUNTED = "bind-paths,cwd,home,hostfs,sys,tmp"
Bind = tuple[str, str, bool]  # The source, the target, and whether it is writable.


def main() -> None:
    apptainer, *arguments = sys.argv[1:]
    steps, command = namespaces.parse(arguments)
    given, here = dict(steps), os.path.dirname(__file__)
    image = f"{here}/image"  # An executor has one run at a time.
    shutil.rmtree(image, ignore_errors=True)
    try:
        binds = _lay_out(f"{image}/root", steps)
    except (OSError, ValueError) as error:
        sys.exit(f"sandbox: {error}")
    kinds = ["ipc", "pid", *([] if "--share-net" in given else ["net"])]
    plan = {
        "command": command,
        "environment": dict(os.environ),
        "folder": given.get("--chdir", ["/"])[0],
        "scratch": SCRATCH,
        "binds": {target: is_writable for _, target, is_writable in binds},
        "outside": {f"/proc/self/ns/{kind}": os.readlink(f"/proc/self/ns/{kind}") for kind in kinds},
        "shared_memory": os.stat("/dev/shm").st_dev,
    }
    os.mkdir(f"{image}/root{START}")
    shutil.copy(f"{here}/confirm.pyc", f"{image}/root{START}")
    with open(f"{image}/root{START}/plan", "wb") as file:
        marshal.dump(plan, file)
    options = [*OPTIONS, "--no-mount", NOT_MOUNTED]
    options += ["--net", "--network", "none"] if "net" in kinds else []
    options += ["--hostname", *given["--hostname"]] if "--hostname" in given else []
    for source, target, is_writable in binds:
        options += ["--bind", f"{source}:{target}:{'rw' if is_writable else 'ro'}"]
    inside = [os.path.realpath(sys.executable), "-IS", f"{START}/confirm.pyc"]
    _run([apptainer, "--quiet", "exec", *options, f"{image}/root", *inside], image)


def _lay_out(root: str, steps: list[namespaces.Step]) -> list[Bind]:
    """Make the image, with a place for each bind."""
    binds: list[Bind] = []
    covers: dict[str, str] = {}  # The empty folders that hide the judge's, by what they hide.

    def place(target: str) -> str:
        cover = max((path for path in covers if target.startswith(f"{path}/")), key=len, default="")
        path = covers.get(cover, root) + target.removeprefix(cover)
        os.makedirs(os.path.dirname(path), exist_ok=True)
        return path

    for name in ("dev", "proc"):
        os.mkdir(place(f"/{name}"))
    os.symlink(SCRATCH, place("/tmp"))
    mounted = [path for path in namespaces.mount_points("/proc") if os.access(path, os.R_OK)]
    for option, values in steps:
        source, target = (values[0], values[-1]) if values else ("", "")
        if "bind" in option and os.path.exists(source):
            if target.startswith("/tmp/") or any(sign in source + target for sign in ",:"):
                raise ValueError(f"Apptainer can't show {source}: it is in /tmp, or has a comma or a colon")
            if os.path.isdir(source):
                os.makedirs(place(target), exist_ok=True)
            else:
                open(place(target), "a").close()
            binds.append((source, target, not option.startswith("--ro-")))
            if option.startswith("--ro-"):  # Apptainer leaves what is mounted inside it writable.
                real = os.path.realpath(source)
                inner = sorted({path for path in mounted if path.startswith(f"{real}/")})
                binds += [(path, target + path.removeprefix(real), False) for path in inner]
        elif option == "--tmpfs" and target not in ("/tmp", "/dev/shm"):
            binds = [bind for bind in binds if not f"{bind[1]}/".startswith(f"{target}/")]
            covers[target] = f"{root}-cover-{len(covers)}"
            os.mkdir(covers[target])
            binds.append((covers[target], target, False))
        elif option == "--dir":
            os.makedirs(place(target), exist_ok=True)
        elif option == "--symlink":
            os.symlink(source, place(target))
        elif option == "--file":
            with open(int(source), "rb") as content, open(place(target), "wb") as copy:
                shutil.copyfileobj(content, copy)
    return binds


def _run(command: list[str], home: str) -> None:
    """Apptainer would pass SIGTERM to the clock, which ignores it. So stay, and kill Apptainer instead."""
    namespaces.prctl(namespaces.PR_SET_PDEATHSIG, signal.SIGTERM)
    environment = {"PATH": os.environ.get("PATH", os.defpath), "APPTAINER_CONFIGDIR": home}
    signal.pthread_sigmask(signal.SIG_BLOCK, [signal.SIGTERM])
    child = os.posix_spawn(command[0], command, environment, setsid=True, setsigmask=[])
    signal.signal(signal.SIGTERM, lambda *_: os.kill(child, signal.SIGKILL))
    signal.pthread_sigmask(signal.SIG_UNBLOCK, [signal.SIGTERM])
    status = os.waitstatus_to_exitcode(os.waitpid(child, 0)[1])
    sys.exit(status if status >= 0 else 128 - status)
