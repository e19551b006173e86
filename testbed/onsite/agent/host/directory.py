"""Whether the site's directory service is answering. While it isn't, NSS calls every name and uid free."""

from __future__ import annotations

import glob
import os
import re

from ..core import files, system
from ..core.errors import SiteError
from ..core.policy import FILE, Policy

SECONDS = 20
LOCAL = {"files", "compat", "db", "cache", "altfiles", "usrfiles", "extrausers", "systemd", "mymachines"}


def sources() -> list[str]:
    """Return the NSS sources of accounts that may be on another machine."""
    text = (files.read("/etc/nsswitch.conf") or files.read("/usr/etc/nsswitch.conf")).decode("latin-1")
    lines = dict(re.findall(r"(?m)^[ \t]*(\w+):([^#\n]*)", re.sub(r"\[.*?\]", " ", text)))
    listed = lines.get("passwd", "").split()
    if "compat" in listed and re.search(rb"(?m)^\+", files.read("/etc/passwd")):
        listed += lines.get("passwd_compat", "nis").split()
    # Red Hat lists sss whether or not it is set up.
    has_sssd = os.path.exists("/etc/sssd/sssd.conf") or glob.glob("/etc/sssd/conf.d/*.conf")
    return [source for source in listed if source not in LOCAL and (source != "sss" or has_sssd)]


def fault(policy: Policy) -> str:
    """Return why a failed look-up of a user can't be trusted right now, or an empty string."""
    remote = sources()
    known = [policy.directory_user] if policy.directory_user else []
    try:
        # These two answer from a cache while their servers are down, so finding a user proves nothing.
        if "sss" in remote:
            _require_sssd_online(policy)
        if "winbind" in remote:
            system.check(["wbinfo", "--ping-dc"], seconds=SECONDS)
        asked = [source for source in remote if known or source not in ("sss", "winbind")]
        lookups = [["getent", "-s", source, "passwd", *known] for source in asked]
        for argv in lookups or [["getent", "passwd", name] for name in known]:
            ran = system.run(argv, seconds=SECONDS)
            if not (ran.ok and ran.output):
                seen = f"didn't finish. {ran.errors}" if ran.was_stopped else "prints nothing."
                raise SiteError(
                    f"`{' '.join(argv)}` {seen} If it is up but doesn't list its users, "
                    f"set directory_user in {FILE} to any account that is in it."
                )
        if remote and os.path.exists("/var/run/nscd/socket"):  # nscd caches the misses of an outage.
            for table in ("passwd", "group"):
                system.run(["nscd", "-i", table], seconds=SECONDS)
    except SiteError as error:
        return f"The directory service doesn't answer: {error}"
    return ""


def _require_sssd_online(policy: Policy) -> None:
    domains = policy.sssd_domains or _sssctl("domain-list").split()
    if not domains:
        raise SiteError("SSSD lists no domain.")
    # SSSD finds out that a server has gone only when it has to ask, so ask for a name that it can't know.
    unknown = [f"gridchallenge-{os.urandom(6).hex()}@{domain}" for domain in domains]
    if system.run(["getent", "-s", "sss", "passwd", *unknown], seconds=SECONDS).was_stopped:
        raise SiteError(f"SSSD took over {SECONDS} s to look a name up.")
    for domain in domains:
        if "Online status: Online" not in _sssctl("domain-status", "--online", domain):
            raise SiteError(
                f"SSSD's domain {domain} is offline. If it always is, and has no uid in uid_range, "
                f"list the others under sssd_domains in {FILE}."
            )


def _sssctl(*arguments: str) -> str:
    try:
        return system.check(["sssctl", *arguments], seconds=SECONDS)
    except SiteError as error:
        raise SiteError(
            "SSSD couldn't be asked whether it is online, which takes the packages sssd-tools and sssd-dbus. "
            f"{error}"
        ) from None
