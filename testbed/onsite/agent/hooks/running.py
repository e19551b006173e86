"""The `hook` command."""

from __future__ import annotations

from ..core.errors import SiteError
from ..core.policy import FILE, SHIPPED_HOOKS, Policy
from ..host import passwd
from . import file_server, ldap, slurm


def run(policy: Policy, hook: str, name: str, uid: int, home: str, expires: str) -> None:
    if not policy.values[SHIPPED_HOOKS[hook]]:
        raise SiteError(f"Set {SHIPPED_HOOKS[hook]} in {FILE} first.")
    if hook == "create_account":
        ldap.Person(policy, name, uid).create(home, expires)
    elif hook == "resume_account":
        ldap.Person(policy, name, uid).resume(expires)
    elif hook == "suspend_account":
        ldap.Person(policy, name, uid).suspend()
    elif hook == "remove_account":
        ldap.Person(policy, name, uid).remove()
    elif hook == "create_home":
        _, gid = passwd.Database().ids(name) or (uid, uid)
        file_server.run(policy, file_server.CREATE, home, uid, gid)
    elif hook == "remove_home":
        file_server.run(policy, file_server.REMOVE, home, uid, uid)
    elif hook == "add_accounting":
        slurm.add(policy, name)
    else:
        slurm.remove(policy, name)
