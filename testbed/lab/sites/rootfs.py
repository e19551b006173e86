"""Build a site's file system: a small Debian host around this machine's /usr."""

import grp
import os
import pwd
import shutil
import stat
import subprocess
from pathlib import Path

from testbed.lab import state
from testbed.lab.model import LabError
from testbed.lab.sites import config_files

SCRIPTS = Path(__file__).parent / "scripts"
JUDGES_GID = 9_999
BUILT = "var/lib/lab/built"

HOST_FOLDERS = {
    0o755: "dev etc home opt proc run srv sys usr work var/cache var/lib/lab var/lib/dpkg var/log var/mail "
    "var/spool var/log/globus var/lib/globus",
    0o700: "root",
    0o1777: "tmp var/tmp var/lib/globus/gram_job_state",
}
SHARED_FOLDERS = (
    "etc/grid-security etc/security/limits.d etc/ssh/keys etc/ssh/sshd_config.d etc/sudoers.d "
    "usr/local/bin usr/local/etc usr/local/lib usr/local/sbin usr/local/share"
)
# These files describe this machine's identity, accounts, policies and services, which a site must not share.
NOT_COPIED = frozenset(
    """
    .pwd.lock condor/config.d environment fstab grid-security gridchallenge gridengine
    group group- gshadow gshadow- hostname hosts
    hosts.allow hosts.deny machine-id motd munge mysql nologin nsswitch.conf passwd passwd- profile.d
    security/limits.conf security/limits.d shadow shadow- slurm ssh sssd subgid subgid- subuid subuid-
    sudoers sudoers.d
    """.split()  # noqa: SIM905
)
# These files are copied at every start, since they describe /usr, which changes when packages are installed.
FOLLOW_USR = ("alternatives", "ld.so.cache")
SERVICE_ACCOUNTS = ("sshd", "munge", "slurm", "mysql", "condor", "openldap")


def prepare_host(root: Path) -> None:
    """Make the mount points and folders that every front end and node has."""
    for mode, names in HOST_FOLDERS.items():
        for name in names.split():
            if not (root / name).is_dir():
                (root / name).mkdir(parents=True)
                (root / name).chmod(mode)
    for name, target in {"var/run": "/run", "var/lock": "/run/lock"}.items():
        if not (root / name).is_symlink():
            (root / name).symlink_to(target)


def prepare_front_end(root: Path, seed: Path, record: state.SiteRecord) -> None:
    """Build the site on its first start. Later starts keep the site's files as they are."""
    first_start = not (root / BUILT).exists()
    if first_start and root.exists():
        shutil.rmtree(root)
    prepare_host(root)
    _copy_etc(Path(record.system, "etc"), root / "etc")
    if first_start:
        for name in SHARED_FOLDERS.split():
            (root / name).mkdir(parents=True, exist_ok=True)
        copy_seed(seed, root)
        for name, (text, mode) in config_files.files(record).items():
            write(root / name, text, mode)
        _create_accounts(root, record)
        if record.back_ends:
            _let_staff_reach_nodes(root, record)
    for name in ("lab-service", "lab-grid-engine"):
        write(root / "usr/local/sbin" / name, (SCRIPTS / name).read_text(), 0o755)
    if record.spec.gpus:
        for name in ("lab-gpus", "nvidia-smi"):
            write(root / "usr/local/bin" / name, (SCRIPTS / "lab-gpus").read_text(), 0o755)
    write(root / "etc/lab-gpus", f"{record.spec.gpus}\n")
    write(root / "etc/lab-nodes", "".join(f"{name}\n" for name in record.back_ends))
    write(root / "etc/lab-controller", f"{record.controller}\n")
    (root / BUILT).touch()


def copy_seed(seed: Path, root: Path) -> None:
    for path in filter(Path.is_file, seed.rglob("*")):
        is_secret = path.stem.endswith("key") and path.suffix != ".pub"
        write(root / path.relative_to(seed), path.read_text(), 0o600 if is_secret else 0o644)


def prepare_work(root: Path, record: state.SiteRecord) -> None:
    folder = root / state.JUDGE_WORK_DIR.lstrip("/")
    if not folder.exists():
        folder.mkdir(mode=0o700)
        os.chown(folder, record.judge_uid, record.judge_uid)


def prepare_machine_lock(folder: Path) -> Path:
    lock = folder / state.MACHINE_LOCK
    lock.touch()
    os.chown(lock, 0, JUDGES_GID)
    lock.chmod(0o660)
    return lock


def prepare_watchers(folder: Path) -> Path:
    """The agents' sockets inherit the folder's group, so that any site's judge can use them."""
    sockets = folder / state.SITES / ".watchers"
    sockets.mkdir(exist_ok=True)
    os.chown(sockets, 0, JUDGES_GID)
    sockets.chmod(0o2755)
    return sockets


def _copy_etc(source: Path, etc: Path) -> None:
    for entry in os.scandir(source):
        if entry.name in FOLLOW_USR or not os.path.lexists(etc / entry.name):
            _copy_public(entry, str(etc / entry.name), f"{source}/")


def _copy_public(entry: os.DirEntry[str], target: str, source: str) -> None:
    """Copy what any user can read, so that none of this machine's secrets reach a site."""
    if entry.path.removeprefix(source) in NOT_COPIED:
        return
    try:
        mode = entry.stat(follow_symlinks=False).st_mode
        if stat.S_ISDIR(mode) and mode & stat.S_IROTH and mode & stat.S_IXOTH:
            os.makedirs(target, exist_ok=True)
            for child in os.scandir(entry.path):
                _copy_public(child, f"{target}/{child.name}", source)
            return
        if os.path.islink(target):
            os.unlink(target)
        if stat.S_ISLNK(mode):
            os.symlink(os.readlink(entry.path), target)
        elif stat.S_ISREG(mode) and mode & stat.S_IROTH:
            shutil.copyfile(entry.path, target)
            os.chmod(target, mode & 0o755)
    except (FileNotFoundError, FileExistsError, PermissionError):
        pass  # A package is being installed, or a security module hides the file.


def write(path: Path, text: str, mode: int = 0o644) -> None:
    path.parent.mkdir(parents=True, exist_ok=True)
    path.unlink(missing_ok=True)  # A link copied from /etc may lead out of the site.
    path.write_text(text)
    path.chmod(mode)


def _create_accounts(root: Path, record: state.SiteRecord) -> None:
    """Keep the accounts that packages expect, and none of this machine's people."""
    users = {
        user.pw_name: (user.pw_uid, user.pw_gid, user.pw_dir, user.pw_shell)
        for user in pwd.getpwall()
        if 0 < user.pw_uid < 100 or user.pw_name == "nobody"
    }
    groups = {group.gr_name: group.gr_gid for group in grp.getgrall() if group.gr_gid <= 100}
    groups |= {"nogroup": 65534, "judges": JUDGES_GID}
    users = {"root": (0, 0, "/root", "/bin/bash")} | users
    for number, name in enumerate(SERVICE_ACCOUNTS, start=901):
        users[name], groups[name] = (number, number, "/nonexistent", "/usr/sbin/nologin"), number
    staff = [state.JUDGE, *([state.GRID_CLIENT] if record.spec.gatekeeper else [])]
    for number, name in enumerate(staff, start=record.judge_uid):
        if not record.spec.campus:  # There, people are in the directory.
            users[name], groups[name] = (number, number, f"/home/{name}", "/bin/bash"), number
        (root / "home" / name).mkdir(mode=0o700)
        os.chown(root / "home" / name, number, number)
    members = {name: state.JUDGE if name == "judges" else "" for name in groups}
    passwd = [f"{name}:x:{uid}:{gid}::{home}:{shell}\n" for name, (uid, gid, home, shell) in users.items()]
    write(root / "etc/passwd", "".join(passwd))
    write(root / "etc/shadow", "".join(f"{name}:*:19000:0:99999:7:::\n" for name in users), 0o640)
    write(root / "etc/group", "".join(f"{name}:x:{gid}:{members[name]}\n" for name, gid in groups.items()))
    write(root / "etc/gshadow", "".join(f"{name}:*::{members[name]}\n" for name in groups), 0o640)
    for name in ("shadow", "gshadow"):
        os.chown(root / "etc" / name, 0, groups.get("shadow", 0))


def _let_staff_reach_nodes(root: Path, record: state.SiteRecord) -> None:
    """Give root and the judge keys that only the back-end nodes accept."""
    for user, uid, home in (("root", 0, "root"), (state.JUDGE, record.judge_uid, f"home/{state.JUDGE}")):
        key = root / home / ".ssh/id_ed25519"
        key.parent.mkdir(mode=0o700)
        line = generate_key(key)
        write(root / "etc/ssh/node-keys" / user, line + "\n")
        for path in (key.parent, key, key.with_suffix(".pub")):
            os.chown(path, uid, uid)


def generate_key(path: Path) -> str:
    """Write an Ed25519 key pair, and return the public key."""
    command = ["/usr/bin/ssh-keygen", "-q", "-t", "ed25519", "-N", "", "-C", "lab", "-f", str(path)]
    result = subprocess.run(command, stdin=subprocess.DEVNULL, capture_output=True, text=True, timeout=60)
    if result.returncode:
        raise LabError(f"ssh-keygen failed: {result.stderr.strip()}")
    return state.public_key(Path(f"{path}.pub"))
