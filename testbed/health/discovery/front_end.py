"""Finds a front end's Pythons, and the folders that could be the work folder."""

import re
import shlex

from testbed.formats.findings import Python
from testbed.health.discovery import modules, shell
from testbed.models import Site

PATH = r"/[\w.+@/-]{1,200}"
PYTHONS = ("python3", *(f"python3.{minor}" for minor in range(16, 8, -1)), "/usr/libexec/platform-python")
SHOW_PYTHON = (
    "import sys, ctypes, zlib; sys.version_info >= (3, 9) and "
    "print('python:%d.%d.%d %s' % (*sys.version_info[:3], sys.argv[1]))"
)
DEFAULT_WORK_DIR = str(Site._meta.get_field("work_dir").default)
FOLDERS = """me=$(id -un)
for folder in "$HOME" "$WORK" "$SCRATCH" /{work,scratch,lustre,gpfs,beegfs}{,/scratch,/work,/users}/"$me"; do
  [ -O "$folder" ] && [ -w "$folder" ] && echo "folder:$(stat -f -c %T "$folder") $folder"
done
echo "home:$HOME"
"""
LOCAL_DISKS = ("ext2/ext3", "xfs", "btrfs", "zfs", "tmpfs", "overlayfs")
# systemd-logind can end all of an account's processes when its last session does.
REAPER = """if grep -qsiE '^ *KillUserProcesses *= *(yes|true|on|1)' /etc/systemd/logind.conf{,.d/*.conf}
then [ -e "/var/lib/systemd/linger/$(id -un)" ] || echo reaper:logind; fi"""


def pythons(site: Site) -> list[Python]:
    """Those that are new enough after the site's preamble: its own, those on the PATH, then modules'."""
    printed, listed = shell.run_each(site, [_try([site.python, *PYTHONS]), modules.LIST])
    found, before = _read(printed), modules.Listing.read(listed)
    names = before.named(modules.PYTHON, newest=3)[:6]
    scripts = [f"{modules.load(name)}{modules.LOADED}\n{_try(['python3'])}" for name in names]
    on_path = {one.path for one in found if one.path != site.python}
    for name, printed in zip(names, shell.run_each(site, scripts), strict=True):
        loaded = modules.loaded_in(printed)
        kept = [one for one in before.loaded if not modules.is_named(one, modules.PYTHON)]
        module = modules.in_full(name, loaded)
        if set(kept) <= set(loaded) and module and module not in before.loaded:
            found += [one for one in _read(printed, module) if one.path not in on_path]
    return list({one.path: one for one in found}.values())


def work_dirs(printed: str) -> list[str]:
    """Read what FOLDERS printed. A local disk may still be exported to the nodes, so it only comes later."""
    rows = [line.rpartition(" ") for line in shell.values(printed, "folder")]
    rows.sort(key=lambda row: row[0] in LOCAL_DISKS)
    home = shell.value(printed, "home")
    return [
        DEFAULT_WORK_DIR if folder == home else f"{folder.rstrip('/')}/{DEFAULT_WORK_DIR}"
        for folder in dict.fromkeys(folder for _, _, folder in rows)
        if folder == home or re.fullmatch(PATH, folder)
    ][:10]


def _try(names: list[str]) -> str:
    return (
        f'for name in {shlex.join(names)}; do path=$(type -P "$name") && '
        f'"$path" -I -c {shlex.quote(SHOW_PYTHON)} "$path"; done'
    )


def _read(printed: str, module: str = "") -> list[Python]:
    rows = (re.fullmatch(rf"([0-9.]{{1,12}}) ({PATH})", line) for line in shell.values(printed, "python"))
    return list({row[2]: Python(path=row[2], version=row[1], module=module) for row in rows if row}.values())[
        :10
    ]
