"""Put the agent, its policy and the portal's keys in place, and take them away again."""

from __future__ import annotations

import argparse
import contextlib
import importlib.util
import io
import json
import marshal
import os
import re
import sys
import zipfile
from typing import Any

from .. import VERSION
from ..accounts import limits, login_nodes
from ..activity import nodes, scheduler, usage
from ..core import files, keeper, policy, record, system
from ..core.errors import SiteError
from ..core.policy import PROGRAM, Policy
from ..core.policy_template import TEMPLATE
from ..core.record import Record
from ..host import passwd, sshd
from . import logins
from .logins import Login

USER_NAME = r"[A-Za-z_][A-Za-z0-9_.-]{0,31}"
# These say how the site is built, and limit nothing, so they also fill gaps in a policy that exists.
SITE_FLAGS = (
    *("login_nodes", "home_server", "slurm_account", "slurm_qos", "ldap_uri", "ldap_base", "ldap_bind_dn"),
    *("ldap_password_file", "ldap_tls", "ldap_people", "ldap_group_base", "ldap_groups"),
)
POLICY_FLAGS = (
    *("max_reserved_nodes", "prefix", "uid_range", "max_accounts", "end_date", "grid_mapfile", "scheduler"),
    *("homes", *SITE_FLAGS),
)


def check_arguments(args: argparse.Namespace) -> None:
    """Refuse before anything is written."""
    if bool(args.judge) != bool(args.judge_key):
        raise SiteError("--judge and --judge-key go together.")
    for name in filter(None, (args.login, args.judge)):
        if not re.fullmatch(USER_NAME, name):
            raise SiteError(f"{name!r} is not a user name.")
    if args.judge:
        judge = passwd.Database().user(args.judge)
        if args.judge == (args.login or Record().portal_login) or (judge and judge.uid == 0):
            raise SiteError(
                "the judge runs participants' code, so it can be neither root nor the --login user."
            )
    if not zipfile.is_zipfile(sys.argv[0]):
        raise SiteError("install from the file that the portal gives you, gridchallenge-agent.pyz.")
    values = policy.load().values if os.path.exists(policy.FILE) else {}
    given = {name: values[name] for name in SITE_FLAGS if values.get(name)}
    Policy(TEMPLATE.format(**{**policy.DEFAULTS, **given, **_flags(args)}))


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
    known.host = args.replaces or known.host or os.uname().nodename
    rules = _write_policy(_flags(args))
    known.save()
    _write_program()

    portal = Login(login, args.portal_key or "", known.portal_login)
    judge = Login(args.judge or "", args.judge_key or "", known.judge_login if args.judge else "")
    logins.ensure_account(rules, known, login, runs_jobs=False)
    if args.judge:
        logins.ensure_account(rules, known, args.judge, runs_jobs=True)
    warnings = logins.admit(rules, portal, judge)
    name = login_nodes.own_name(rules)
    shell = rules.command("on_node", node=name) if rules.login_nodes else []
    joining = {"do": "join", "keeper": [name, shell], "host": os.uname().nodename, "logins": [portal, judge]}
    known.portal_login, known.judge_login = login, args.judge or known.judge_login
    known.save()
    answers, faults = _tell_others(rules, joining)
    for node, answer in answers.items():
        known.used_uids += sorted(set(answer["used_uids"]) - set(known.used_uids))
        warnings += [f"On {node}: {warning}" for warning in answer["warnings"]]
    known.save()

    access = f"logs in as {login}, and can only run that program" if portal.key else "can't run it"
    system.log(f"installed version {VERSION} for portal {known.installation}, which {access}")
    print(f"Installed {PROGRAM} {VERSION}. The portal {access}.")
    print(f"Its limits are in {policy.FILE}. To pause it: touch {policy.PAUSE_FILE}")
    if "quiet" not in rules.verbs:
        print("To have participants' busy processes paused while an entry is timed, add quiet to its verbs.")
    if os.stat(sys.executable).st_uid not in (0, 65534):  # In a user namespace, root shows as nobody.
        print(f"Warning: a user owns {sys.executable}, which will run as root. Use the system's Python.")
    for warning in warnings:
        print(f"Warning: {warning}")
    if answers:
        print(f"Also installed on {', '.join(answers)}. Requests and commands go from there to {name}.")
    if faults:
        raise SiteError(f"put this right, and run install again. {faults}")
    return 0


def follow(rules: Policy, message: dict[str, Any]) -> dict[str, Any]:
    """Install or remove the agent on this login node, as the keeper asks."""
    if message["do"] == "shut_out":
        logins.shut_out(rules, *message["logins"])
        return {}
    if message["do"] == "leave":
        limits.put(b"")
        _remove(PROGRAM, keeper.FILE)
        return {}
    known = Record()
    if message["host"] == os.uname().nodename:
        raise SiteError(f"This is {message['host']} itself. List it under that name in login_nodes.")
    if known.live():
        raise SiteError(
            f"It has a record of its own, with {len(known.live())} accounts. Run install there instead, or "
            "remove them with: uninstall --delete-accounts"
        )
    os.makedirs(record.FOLDER, 0o700, exist_ok=True)
    files.replace(keeper.FILE, json.dumps(message["keeper"]).encode(), 0o600)
    # With no folder, `touch /etc/gridchallenge/pause` fails here, and doesn't seem to work.
    if os.path.exists(policy.FILE):
        files.replace(f"{record.FOLDER}/unused-policy.ini", files.read(policy.FILE), 0o600)
    _remove(policy.FILE, policy.PAUSE_FILE, record.FILE, usage.FILE)
    _write_program()
    portal, judge = (Login(*each) for each in message["logins"])
    if known.portal_login:
        logins.shut_out(rules, known.portal_login, known.judge_login if judge.name else "")
    return {"warnings": logins.admit(rules, portal, judge), "used_uids": known.used_uids}


def shut_portal_out(rules: Policy, known: Record) -> bool:
    """Return whether that worked on every login node."""
    names = [known.portal_login, known.judge_login]
    logins.shut_out(rules, *names)
    _, faults = _tell_others(rules, {"do": "shut_out", "logins": names})
    if faults:
        print(f"The portal's keys may remain. {faults}")
    return not faults


def remove_program(rules: Policy, known: Record) -> None:
    if faults := _tell_others(rules, {"do": "leave"})[1]:
        raise SiteError(f"put this right, and run this again. {faults}")
    files.remove(PROGRAM)
    system.log("uninstalled")
    print(f"Removed the portal's keys and {PROGRAM}.")
    if known.live():
        print(
            f"Kept the suspended accounts, their homes, {policy.FILE} and {record.FILE}. To delete them too:"
        )
        print("  python3 gridchallenge-agent.pyz uninstall --delete-accounts")
    else:
        _remove(policy.FILE, policy.PAUSE_FILE, record.FILE, usage.FILE, record.LOCK_FILE)
    for name in sorted({known.portal_login, known.judge_login} - {"", "root"}):
        how = f"userdel -r {name}" if name in passwd.Table("passwd").rows else "delete it from your directory"
        print(f"Kept the account {name}. If nothing else uses it: {how}")


def _remove(*paths: str) -> None:
    for path in paths:
        files.remove(path)
        with contextlib.suppress(OSError):
            if path != PROGRAM:
                os.rmdir(os.path.dirname(path))


def _tell_others(rules: Policy, message: dict[str, Any]) -> tuple[dict[str, Any], str]:
    """Return the other login nodes' answers, and what went wrong on the rest."""
    answers, faults = {}, []
    for node in rules.login_nodes:
        try:
            answers[node] = login_nodes.tell(rules, node, message, carry=True)
        except SiteError as error:
            faults.append(f"On {node}: {error}")
    return answers, " ".join(faults)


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
        read = sshd.key_files(logins.sshd_settings(defaults, f"{defaults.prefix}example"))
        # A folder of root's is best: participants can't edit it or break it with a chmod. But with several
        # login nodes the home is, since a node that was down comes back with the right keys.
        if not (defaults.login_nodes and defaults.keys_file in read):
            central = (name for name in read if re.fullmatch(r"/etc/[^%]*%u[^%/]*", name))
            values["keys_file"] = next(central, values["keys_file"])
        text = TEMPLATE.format(**values)
        if not defaults.login_nodes and nodes.root_can_ssh(defaults):
            text = text.replace("# on_node =", "on_node =")
            print("root can ssh to the compute nodes, so the policy's on_node hook checks accounts there.")
        files.rewrite(policy.FILE, text.encode())
    rules = policy.load()
    if (text := _with_gaps_filled(rules, flags)) != policy.read_text():
        files.rewrite(policy.FILE, text.encode())
        rules = policy.load()
    for name, value in flags.items():
        if rules.values[name] != value:
            print(f"Warning: kept '{name} = {rules.values[name]}' in {policy.FILE}. Edit it to use {value}.")
    return rules


def _with_gaps_filled(rules: Policy, flags: dict[str, str]) -> str:
    text = policy.read_text()
    for name in (name for name in SITE_FLAGS if flags.get(name) and not rules.values[name]):
        line = f"{name} = {flags[name]}".replace("\\", "\\\\")
        text, found = re.subn(rf"(?m)^{name}[ \t]*[=:].*", line, text)
        text = text if found else re.sub(r"(?m)^\[policy\].*", rf"\g<0>\n{line}", text)
    return text


def _write_program() -> None:
    """Install this zipapp with each module also compiled; otherwise every run would compile them."""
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
    os.makedirs(os.path.dirname(PROGRAM), 0o755, exist_ok=True)
    files.replace(PROGRAM, output.getvalue(), 0o755)
