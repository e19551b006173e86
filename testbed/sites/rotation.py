"""Replacing the portal's own SSH keys. A site keeps its old key until the new one has worked there.

The portal swaps the judge's key itself where that account may edit it. The agent's key and a jump host's can
only be changed by the site's administrator. Keys are tried sparingly, since sites ban repeated failures.
"""

import dataclasses

from django.db import transaction
from django.db.models import Min

from accounts.core import audit, mail, work
from accounts.models import Person
from testbed import ssh
from testbed.models import KeyChange, Site, identities
from testbed.provisioning import agent_client, replies
from testbed.sites import editing

SECONDS = 30
RETRY_SECONDS = 60
RECHECK_SECONDS = 3600
NEEDS_ADMINISTRATOR = "Waiting for the site's administrator to put the new keys in place."
# Each is one line, as the login shell may be csh. The new key's line gets the old one's options.
EDIT = 'f=$HOME/.ssh/authorized_keys; umask 077; {} "$f" > "$f.new" && mv "$f.new" "$f" || rm -f "$f.new"'
COPY_LINE = "{print} i = index($0, old) {print substr($0, 1, i - 1) new substr($0, i + length(old))}"
ADD = 'grep -qsF "$2" "$HOME/.ssh/authorized_keys" && exit; ' + EDIT.format(
    f"""awk -v old="$1" -v new="$2" '{COPY_LINE}'"""
)
REMOVE = EDIT.format("""awk -v old="$1" 'index($0, old) == 0'""")


def begin(actor: Person) -> None:
    current = identities.serials()[-1]
    identities.create(current)
    with transaction.atomic():
        for site in Site.objects.all():
            in_use = dict.fromkeys(["oldest", "judge", "agent", "jump"], current)
            KeyChange.objects.update_or_create(
                site=site, defaults={"goal": current + 1}, create_defaults={"goal": current + 1, **in_use}
            )
        audit.record(actor, "portal.keys_rotated", f"serial {current + 1}")
        work.schedule_now(KeyChange.objects.all())
    # The new keys come last, since a site without a KeyChange row is offered the newest key.
    identities.create(current + 1)
    forget_unused_keys()
    for site in Site.objects.filter(enabled=True):
        if request := request_for(site):
            emails = site.administrators.filter(is_active=True).values_list("email", flat=True)
            mail.send(emails, f"The portal has new keys for {site}", request)


def request_for(site: Site) -> str:
    """What to send to the site's administrator."""
    if site.is_judge_only:
        lines = [
            f"Please authorise this key for {site.judge_user} on {site.host}, in place of the old one, "
            "unless the portal has already done so:",
            agent_client.judge_key_line(site),
        ]
    else:
        lines = [
            f"Please run this as root on {site.host}, in the folder that holds {agent_client.FILE_NAME}. "
            "It replaces the portal's keys, and keeps the policy and the accounts:",
            agent_client.install_command(site),
        ]
    if site.jump_host:
        lines += [
            f"For {site.jump_user} on {site.jump_host}, replace the portal's key with:",
            agent_client.jump_key_line(site),
        ]
    return "\n\n".join(lines) + "\n"


def advance(lease: work.Lease[KeyChange]) -> None:
    change, site = lease.row, lease.row.site
    identities.create(change.goal)
    if not Site.objects.contactable().filter(pk=site.pk, changed_host_key="").exists():
        return
    try:
        finished = _switch_keys(change)
    except ssh.SshError as error:
        finished, message = False, replies.clean(str(error))
        lease.again_in(RETRY_SECONDS)
    else:
        message = NEEDS_ADMINISTRATOR
        lease.again_in(RECHECK_SECONDS)
    if finished and KeyChange.objects.filter(pk=change.pk, goal=change.goal).delete()[0]:
        audit.record(None, "site.keys_changed", f"{site} serial {change.goal}")
        forget_unused_keys()
    else:
        KeyChange.objects.filter(pk=change.pk).update(message=message)


def _switch_keys(change: KeyChange) -> bool:
    """Return whether the site now takes the new keys and none of the old. Raises if it can't be reached."""
    site = change.site
    logins = ["jump"] * bool(site.jump_host) + ["judge"]
    logins += [] if site.is_judge_only or site.is_manual else ["agent"]
    kept = [serial for serial in identities.serials() if change.oldest <= serial <= change.goal]
    for login in logins:
        if login == "judge" and change.judge < change.goal and _key_works(site, login, change.judge):
            for old in _judge_keys(site, change.judge):
                _edit_judge_keys(site, ADD, old, _successor(site, old, change.goal))
        before = getattr(change, login)
        newer = [serial for serial in reversed(kept) if serial > before]
        if best := next((serial for serial in newer if _key_works(site, login, serial)), None):
            setattr(change, login, best)
            KeyChange.objects.filter(pk=change.pk).update(**{login: best})
            editing.schedule_checks(site)
        else:
            _log_in(site, login, before)
    if change.judge == change.goal:
        for serial in kept[:-1]:
            for old in _judge_keys(site, serial):
                _edit_judge_keys(site, REMOVE, old)
    if any(getattr(change, login) < change.goal for login in logins):
        return False
    if any(_key_works(site, login, serial) for login in logins for serial in kept[:-1]):
        return False
    _log_in(site, "judge", change.goal)  # Proves that the old keys failed by refusal, not by an outage.
    return True


def _key_works(site: Site, login: str, serial: int) -> bool:
    try:
        _log_in(site, login, serial)
    except ssh.HostKeyChanged:
        raise
    except ssh.SshError:
        return False
    return True


def _log_in(site: Site, login: str, serial: int) -> None:
    role: identities.Role = "agent" if login == "agent" else "judge"
    target = site.target(role)
    key, *spare = identities.private_keys(site.identity, role, serial, site.key_type)
    if login == "jump" and target.jump:
        jump = dataclasses.replace(target.jump, private_key=key, spare_keys=tuple(spare))
        ssh.fetch_host_key(dataclasses.replace(target, jump=jump))
    else:
        target = dataclasses.replace(target, private_key=key, spare_keys=tuple(spare))
        ssh.run(target, ["true"], seconds=SECONDS, fresh=True)


def _judge_keys(site: Site, serial: int) -> list[str]:
    """The site may have authorised the key in any of its types."""
    return [
        *map(identities.public_half, identities.private_keys(site.identity, "judge", serial, site.key_type))
    ]


def _successor(site: Site, old: str, serial: int) -> str:
    key_type = next(name for name in ssh.KEY_TYPES if name in old.split()[0])
    return identities.public_key(site.identity, "judge", serial, key_type)


def _edit_judge_keys(site: Site, script: str, *keys: str) -> None:
    """The outcome is ignored, since the caller then tries the keys."""
    blobs = [key.split()[1] for key in keys]
    ssh.run(site.target("judge"), ["sh", "-c", script, "sh", *blobs], seconds=SECONDS, fresh=True)


def forget_unused_keys() -> None:
    newest = identities.serials()[-1]  # Read first: a rotation that starts now has its rows before its keys.
    identities.delete_before(KeyChange.objects.aggregate(oldest=Min("oldest"))["oldest"] or newest)
