"""The site's policy file. The site owns it, and no request can change or bypass it."""

from __future__ import annotations

import configparser
import datetime
import os
import re
import shlex
from collections.abc import Callable
from typing import Any

from . import system
from .errors import SiteError

VERBS = ("hello", "plan", "apply", "selftest", "usage", "reserve", "quiet", "teardown")
PROGRAM = "/usr/local/sbin/gridchallenge-agent"
FILE = "/etc/gridchallenge/policy.ini"
PAUSE_FILE = "/etc/gridchallenge/pause"
SCHEDULERS = ("none", "slurm", "gridengine", "condor", "pbs")
HOOKS = (
    *("create_account", "suspend_account", "resume_account", "remove_account"),
    *("create_home", "remove_home", "add_accounting", "remove_accounting", "push", "on_node"),
)
# The hooks that come with the agent, and the option that turns each on.
SHIPPED_HOOKS = {
    **dict.fromkeys(("create_account", "suspend_account", "resume_account", "remove_account"), "ldap_uri"),
    **dict.fromkeys(("create_home", "remove_home"), "home_server"),
    **dict.fromkeys(("add_accounting", "remove_accounting"), "slurm_account"),
}
SSH_HOOK = "ssh -o BatchMode=yes -o ConnectTimeout=5 {node} sh"
ANYWHERE = "192.0.2.1"  # An address that no site has. It is only matched with rules, never contacted.
DEFAULTS = {
    "verbs": " ".join(VERBS),
    "prefix": "gc-",
    "uid_range": "70000-79999",
    "max_accounts": "1000",
    "end_date": "",
    "vetoed": "",
    "max_jobs": "",
    "max_node_hours": "",
    "max_process_cap": "4096",
    "max_reserved_nodes": "0",
    "max_reservation_minutes": "240",
    "max_reservations": "50",
    "reservation_partitions": "",
    "homes": "/home",
    "shell": "/bin/bash",
    "allowed_groups": "",
    "keys_file": ".ssh/authorized_keys",
    "sshd_config": "/etc/ssh/sshd_config",
    "grid_mapfile": "/etc/grid-security/grid-mapfile",
    "openssl": "auto",
    "directory_user": "",
    "sssd_domains": "",
    "scheduler": "none",
    "nodes": "",
    "scratch": "/tmp /var/tmp /dev/shm",
    "recheck_minutes": "60",
    "login_nodes": "",
    "login_from": "",
    "ldap_uri": "",
    "ldap_base": "",
    "ldap_bind_dn": "",
    "ldap_password_file": "",
    "ldap_tls": "",
    "ldap_people": "",
    "ldap_group_base": "",
    "ldap_groups": "",
    "home_server": "",
    "slurm_account": "",
    "slurm_qos": "",
}


class Policy:
    def __init__(self, text: str) -> None:
        sections = _sections(text)
        self.values = values = {**DEFAULTS, **sections["policy"]}
        self.verbs: list[str] = self._read("verbs", _verbs, f"some of: {' '.join(VERBS)}")
        self.prefix = self._match(
            "prefix", r"[a-z][a-z0-9_-]{0,15}", "up to 16 of a-z 0-9 _ -, a letter first"
        )
        self.uids: range = self._read("uid_range", _uids, "FIRST-LAST, from 1000 up and without 65534-65535")
        self.max_accounts = self._count("max_accounts")
        self.end_date: datetime.date | None = self._read("end_date", _date, "a date such as 2030-03-31")
        self.vetoed = set(_words(values["vetoed"].lower()))
        jobs = self._match("max_jobs", r"[0-9]*", "a whole number")
        hours = self._match("max_node_hours", r"([0-9]+(\.[0-9]+)?)?", "a number")
        self.max_jobs = int(jobs) if jobs else None
        self.max_node_hours = float(hours) if hours else None
        self.max_process_cap = self._count("max_process_cap")
        self.max_reserved_nodes = self._count("max_reserved_nodes")
        self.max_reservation_minutes = self._count("max_reservation_minutes")
        self.max_reservations = self._count("max_reservations")
        self.reservation_partitions = _words(values["reservation_partitions"])
        self.homes = self._match("homes", r"/[^:\n]+", "an absolute path").rstrip("/")
        self.shell = self._match("shell", r"/[^:\n]+", "an absolute path")
        self.allowed_groups = set(_words(values["allowed_groups"]))
        self.keys_file = self._match(
            "keys_file", r"/[^%\s]*%u[^%\s]*|\.?[\w-]+/[\w.-]+", "an absolute path with %u, or FOLDER/FILE"
        )
        self.sshd_config = self._match("sshd_config", r"/.+", "an absolute path")
        mapfile = self._match("grid_mapfile", r"/.+|none|", "an absolute path or none")
        self.grid_mapfile = mapfile if mapfile.startswith("/") else None
        self.openssl = self._match("openssl", r"auto|1\.1|3", "auto, 1.1 or 3")
        self.directory_user = values["directory_user"]
        self.sssd_domains = _words(values["sssd_domains"])
        self.scheduler = self._match("scheduler", "|".join(SCHEDULERS), f"one of: {' '.join(SCHEDULERS)}")
        self.nodes = _words(self._match("nodes", r"[\w.,\s-]*", "host names, each written out"))
        self.scratch = self._match("scratch", r"(/\S+(\s+/\S+)*)?", "absolute paths").split()
        self.recheck_seconds = 60 * self._count("recheck_minutes")
        listed = _words(self._match("login_nodes", r"(\w[\w.-]*([,\s]+|$))*", "host names, each written out"))
        self.login_nodes = [name for name in listed if not is_this_machine(name)]  # The others.
        self.login_from = self._match("login_from", r"[0-9a-fA-F.:]*", "one IP address") or ANYWHERE
        self.ldap_groups = _words(self._match("ldap_groups", r"[\w.,\s-]*", "names of groups"))
        self.hooks = self._shipped_hooks()
        self.hooks |= {name: _command(name, line) for name, line in sections["hooks"].items() if line}
        self.environment = sections["environment"]

    @property
    def paused(self) -> bool:
        return os.path.lexists(PAUSE_FILE)

    def denial(self, name: str) -> str:
        """Return why this account may not be active, if there is a reason."""
        if name in self.vetoed:
            return "The site has vetoed this account."
        if self.end_date and datetime.date.today() > self.end_date:  # noqa: DTZ011 - the site's own calendar
            return f"The site's end date, {self.end_date}, has passed."
        return ""

    def command(self, hook: str, **values: object) -> list[str]:
        """Fill in a hook's placeholders. It is already split into words, so a value stays in its word."""
        return [
            re.sub(r"\{(\w+)\}", lambda found: str(values.get(found[1], found[0])), word)
            for word in self.hooks[hook]
        ]

    def run_hook(self, hook: str, **values: object) -> bool:
        """Run a hook if the site has set it, and say whether it has."""
        if hook not in self.hooks:
            return False
        values = {"shell": self.shell, "expires": self.end_date or "never", **values}
        try:
            system.check(self.command(hook, **values), seconds=120)
        except SiteError as error:
            raise SiteError(f"The site's {hook} hook: {error}") from None
        return True

    def _shipped_hooks(self) -> dict[str, list[str]]:
        if self._match("ldap_uri", r"(ldap[si]?://\S*)?", "ldaps://HOST or ldap://HOST"):
            self._match("ldap_base", r".+=.+", "a DN such as dc=example,dc=org")
            self._match("ldap_bind_dn", r".+=.+", "the DN that may add accounts")
            self._match("ldap_password_file", r"/.+", "the absolute path of a file that only root can read")
        self._match("ldap_tls", r"yes|no|", "yes or no")
        self._match("home_server", r"(\w[\w.-]*(:/.*)?)?", "HOST, or HOST:FOLDER")
        self._match("slurm_account", r"[\w.-]*", "one account's name")
        self._match("slurm_qos", r"[\w.,-]*", "names with commas between them")
        hooks = {
            hook: [PROGRAM, "hook", hook, "{name}", "{uid}", "{home}", "{expires}"]
            for hook, option in SHIPPED_HOOKS.items()
            if self.values[option]
        }
        return hooks | ({"on_node": SSH_HOOK.split()} if self.login_nodes else {})

    def _read(self, option: str, convert: Callable[[str], Any], expected: str) -> Any:
        try:
            return convert(self.values[option])
        except ValueError:
            raise SiteError(f"{FILE}: {option} is {self.values[option]!r}; expected {expected}.") from None

    def _count(self, option: str) -> int:
        return int(self._match(option, r"[0-9]+", "a whole number"))

    def _match(self, option: str, pattern: str, expected: str) -> str:
        self._read(option, lambda value: _check(re.fullmatch(pattern, value, re.ASCII)), expected)
        return self.values[option]


def load() -> Policy:
    """Read the policy, and give its environment to every program that we start."""
    policy = Policy(read_text())
    os.environ.update(policy.environment)
    return policy


def read_text() -> str:
    with open(FILE, encoding="utf-8-sig", errors="replace") as file:
        status = os.fstat(file.fileno())
        if status.st_uid != 0 or status.st_mode & 0o022:
            raise SiteError(
                f"{FILE} names programs that run as root, so only root may own it or write to it."
            )
        return file.read()


def is_this_machine(name: str) -> bool:
    return name.partition(".")[0] in (os.uname().nodename.partition(".")[0], "localhost")


def _sections(text: str) -> dict[str, dict[str, str]]:
    parser = configparser.ConfigParser(interpolation=None, inline_comment_prefixes=("#",), default_section="")
    parser.optionxform = str  # type: ignore[assignment,method-assign]  # Variables keep their case.
    try:
        parser.read_string(text, FILE)
    except configparser.Error as error:
        raise SiteError(" ".join(str(error).split())) from None
    sections: dict[str, dict[str, str]] = {"policy": {}, "hooks": {}, "environment": {}}
    for section in parser.sections():
        if section not in sections:
            raise SiteError(f"{FILE}: unknown section [{section}].")
        for option, value in parser.items(section):
            # A mistyped or indented `vetoed` must not pass for an empty one.
            if section != "environment" and option not in (DEFAULTS if section == "policy" else HOOKS):
                raise SiteError(f"{FILE}: unknown option {option!r} in [{section}].")
            if re.search(r"\n\w+ *=", value):
                raise SiteError(f"{FILE}: the option after {option} is indented, which makes it part of it.")
            sections[section][option] = value.strip()
    if not sections["policy"]:  # A file that was emptied by accident must not lift every veto.
        raise SiteError(f"{FILE} has nothing under [policy]. Restore it, or delete it and install again.")
    return sections


def _check(condition: object) -> None:
    if not condition:
        raise ValueError


def _words(value: str) -> list[str]:
    return re.findall(r"""[^\s,;"']+""", value)


def _verbs(value: str) -> list[str]:
    _check(set(_words(value)) <= set(VERBS))
    return [verb for verb in VERBS if verb in ("hello", *_words(value))]


def _uids(value: str) -> range:
    first, last = map(int, value.split("-"))
    _check(1000 <= first <= last < 2**31 and (last < 65534 or first > 65535))
    return range(first, last + 1)


def _date(value: str) -> datetime.date | None:
    return datetime.date.fromisoformat(value) if value else None


def _command(hook: str, line: str) -> list[str]:
    try:
        return shlex.split(line)
    except ValueError as error:
        raise SiteError(f"{FILE}: the {hook} hook can't be read: {error}.") from None
