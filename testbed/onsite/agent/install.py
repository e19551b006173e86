"""Put the agent, its policy and the portal's keys in place, and take them away again."""

from __future__ import annotations

import argparse
import contextlib
import importlib.util
import io
import marshal
import os
import pwd
import re
import sys
import zipfile

from . import VERSION
from .accounts import homes
from .activity import nodes, scheduler
from .core import files, policy, record, system
from .core.errors import SiteError
from .core.policy import Policy
from .core.policy_template import TEMPLATE
from .core.record import Record
from .host import sshd

PROGRAM = "/usr/local/sbin/gridchallenge-agent"
SUDO_RULE = "/etc/sudoers.d/gridchallenge-agent"
PORTAL_TAG, JUDGE_TAG = "gridchallenge-portal", "gridchallenge-judge"
POLICY_FLAGS = (
    "max_reserved_nodes",
    "prefix",
    "uid_range",
    "max_accounts",
    "end_date",
    "grid_mapfile",
    "scheduler",
)


def check_arguments(args: argparse.Namespace) -> None:
    """Refuse before anything is written."""
    if bool(args.judge) != bool(args.judge_key):
        raise SiteError("--judge and --judge-key go together.")
    for name in filter(None, (args.login, args.judge)):
        if not re.fullmatch(r"[A-Za-z_][\w.-]{0,31}", name, re.ASCII):
            raise SiteError(f"{name!r} is not a user name.")
    if args.judge:
        judge = _find(args.judge)
        if args.judge == (args.login or Record().portal_login) or (judge and judge.pw_uid == 0):
            raise SiteError(
                "the judge runs participants' code, so it can be neither root nor the --login user."
            )
    if not zipfile.is_zipfile(sys.argv[0]):
        raise SiteError("install from the file that the portal gives you, gridchallenge-agent.pyz.")
    Policy(TEMPLATE.format(**{**policy.DEFAULTS, **_flags(args)}))


def install(args: argparse.Namespace) -> int:
    known = Record()
    login = "root" if args.manual else args.login or known.portal_login or "root"
    if {login, args.judge} & known.live().keys():
        raise SiteError("a participant's account can't be the --login or --judge user.")
    if login != "root" and not system.which("sudo"):
        raise SiteError("--login needs sudo, which is not installed.")
    if known.installation != str(args.installation):
        if known.live():
            raise SiteError(
                f"this site has {len(known.live())} accounts of another portal ({known.installation}). "
                "Remove them first, with: uninstall --delete-accounts"
            )
        known.installation, args.reset_generation = str(args.installation), True
    if args.reset_generation:  # A thief could have sent a number that the real portal can never pass.
        known.generation, known.request_digest = 0, ""
        known.reserve_generation, known.reserve_digest = 0, ""
    rules = _write_policy(_flags(args))
    known.save()
    os.makedirs(os.path.dirname(PROGRAM), 0o755, exist_ok=True)
    files.replace(PROGRAM, _program(), 0o755)

    _ensure_user(login)
    _set_sudo_rule(login)
    command = PROGRAM if login == "root" else f"sudo -n {PROGRAM}"
    line = None if args.manual else f'restrict,command="{command}" {args.portal_key}'
    _authorise(rules, login, PORTAL_TAG, line)
    if known.portal_login != login:
        _authorise(rules, known.portal_login, PORTAL_TAG, None)
    known.portal_login = login
    if args.judge:
        _ensure_user(args.judge)
        _authorise(rules, args.judge, JUDGE_TAG, args.judge_key)
        if known.judge_login != args.judge:
            _authorise(rules, known.judge_login, JUDGE_TAG, None)
        known.judge_login = args.judge
    known.save()

    access = f"logs in as {login}, and can only run that program" if line else "can't run it"
    system.log(f"installed version {VERSION} for portal {known.installation}, which {access}")
    print(f"Installed {PROGRAM} {VERSION}. The portal {access}.")
    print(f"Its limits are in {policy.FILE}. To pause it: touch {policy.PAUSE_FILE}")
    if "quiet" not in rules.verbs:
        print("To have participants' busy processes paused while an entry is timed, add quiet to its verbs.")
    if os.stat(sys.executable).st_uid not in (0, 65534):  # In a user namespace, root shows as nobody.
        print(f"Warning: a user owns {sys.executable}, which will run as root. Use the system's Python.")
    if line and login == "root" and _sshd_settings(rules, "root").get("permitrootlogin") == ["no"]:
        print("Warning: sshd refuses root. Set PermitRootLogin forced-commands-only, or use --login USER.")
    return 0


def shut_portal_out(rules: Policy, known: Record) -> None:
    _authorise(rules, known.portal_login, PORTAL_TAG, None)
    _authorise(rules, known.judge_login, JUDGE_TAG, None)
    files.remove(SUDO_RULE)
    system.log("removed the portal's keys")


def remove_program(known: Record) -> None:
    files.remove(PROGRAM)
    system.log("uninstalled")
    print(f"Removed the portal's keys and {PROGRAM}.")
    if known.live():
        print(
            f"Kept the suspended accounts, their homes, {policy.FILE} and {record.FILE}. To delete them too:"
        )
        print("  python3 gridchallenge-agent.pyz uninstall --delete-accounts")
    else:
        for path in (policy.FILE, policy.PAUSE_FILE, record.FILE, record.LOCK_FILE):
            files.remove(path)
            with contextlib.suppress(OSError):
                os.rmdir(os.path.dirname(path))
    for name in sorted({known.portal_login, known.judge_login} - {"", "root"}):
        print(f"Kept the account {name}. If nothing else uses it: userdel -r {name}")


def _flags(args: argparse.Namespace) -> dict[str, str]:
    flags = {name: getattr(args, name) for name in POLICY_FLAGS if getattr(args, name) is not None}
    if not all(value.isprintable() for value in flags.values()):
        raise SiteError("an option holds a line break or another control character.")
    return flags


def _write_policy(flags: dict[str, str]) -> Policy:
    if not os.path.exists(policy.FILE):
        values = {**policy.DEFAULTS, **flags}
        values["scheduler"] = flags.get("scheduler") or scheduler.detect()
        defaults = Policy(TEMPLATE.format(**values))
        read = sshd.key_files(_sshd_settings(defaults, f"{defaults.prefix}example"))
        # A folder of root's is best: participants can't edit it or break it with a chmod.
        values["keys_file"] = next(
            (name for name in read if re.fullmatch(r"/etc/[^%]*%u[^%/]*", name)), values["keys_file"]
        )
        text = TEMPLATE.format(**values)
        if nodes.root_can_ssh(defaults):
            text = text.replace("# on_node =", "on_node =")
            print("root can ssh to the compute nodes, so the policy's on_node hook checks accounts there.")
        files.rewrite(policy.FILE, text.encode())
    rules = policy.load()
    for name, value in flags.items():
        if rules.values[name] != value:
            print(f"Warning: kept '{name} = {rules.values[name]}' in {policy.FILE}. Edit it to use {value}.")
    return rules


def _program() -> bytes:
    """Return this zipapp with each module also compiled; otherwise every run would compile them."""
    output = io.BytesIO()
    output.write(f"#!{os.path.realpath(sys.executable)} -IS\n".encode())  # No environment, no site-packages.
    with zipfile.ZipFile(sys.argv[0]) as source, zipfile.ZipFile(output, "w") as archive:
        for member in source.infolist():
            if member.filename.endswith(".py"):
                text = source.read(member)
                code = marshal.dumps(compile(text, member.filename, "exec", dont_inherit=True))
                # The header of PEP 552. Another version of Python ignores the file and reads the source.
                header = importlib.util.MAGIC_NUMBER + b"\1\0\0\0" + importlib.util.source_hash(text)
                archive.writestr(member.filename, text)
                archive.writestr(f"{member.filename}c", header + code)
    return output.getvalue()


def _find(name: str) -> pwd.struct_passwd | None:
    try:
        return pwd.getpwnam(name)
    except KeyError:
        return None


def _ensure_user(name: str) -> None:
    if not _find(name):
        system.check(["useradd", "-m", "-K", "HOME_MODE=0700", "-s", "/bin/bash", "-p", "*", "--", name])
        system.log(f"created the account {name}")


def _set_sudo_rule(login: str) -> None:
    if login == "root":
        files.remove(SUDO_RULE)
        return
    # The empty string allows no arguments.
    rule = f'Defaults!{PROGRAM} !requiretty\n{login} ALL=(root) NOPASSWD: {PROGRAM} ""\n'
    system.check(["visudo", "-cf", "-"], stdin=rule)  # A bad rule would break sudo for everyone.
    files.replace(SUDO_RULE, rule.encode(), 0o440)


def _sshd_settings(rules: Policy, user: str) -> dict[str, list[str]]:
    try:
        return sshd.settings(rules, user)
    except SiteError:  # A manual site needs no sshd for us. The preflight reports it.
        return {"authorizedkeysfile": [policy.DEFAULTS["keys_file"]]}


def _authorise(rules: Policy, name: str, tag: str, line: str | None) -> None:
    """Replace the user's key that is marked `tag` with `line`, and keep their other keys."""
    user = _find(name) if name else None
    if user is None:
        return
    patterns = sshd.key_files(_sshd_settings(rules, name))
    tokens = {"%u": name, "%U": str(user.pw_uid), "%h": user.pw_dir, "%%": "%"}
    paths = [os.path.join(user.pw_dir, re.sub("%[uUh%]", lambda m: tokens[m[0]], p)) for p in patterns]
    # A file that every user shares would give this key to all of them.
    paths = [path for path, pattern in zip(paths, patterns) if pattern[0] != "/" or "%" in pattern]
    if line and not paths:
        raise SiteError(f"sshd reads no key file for {name}. Authorise this line yourself: {line}")
    for path in paths:
        in_home = path.startswith(f"{user.pw_dir}/")
        with files.as_user(user.pw_uid, user.pw_gid) if in_home else contextlib.nullcontext():
            before = files.read(path)
            after = re.sub(rb"(?m)^.* %s\r?(\n|\Z)" % tag.encode(), b"", before)
            if line and path == paths[0]:
                # The line goes first, because sshd takes the options of the first line that fits.
                after = f"{line} {tag}\n".encode() + after
                os.makedirs(os.path.dirname(path), 0o700 if in_home else 0o755, exist_ok=True)
            if after and after != before:
                files.rewrite(path, after, 0o600 if in_home else 0o644)
            elif after != before:
                files.remove(os.path.realpath(path))
        for warning in homes.relabel(os.path.dirname(path)):
            print(f"Warning: {warning}")
