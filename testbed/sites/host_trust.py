"""The hosts that people have confirmed for a site's name, and the type of key that they are offered."""

import collections
import contextlib
import dataclasses
import time
from collections.abc import Sequence

from django.db import transaction

from accounts.core import audit
from accounts.errors import Refused
from accounts.formats.credentials import host_keys
from accounts.models import Person
from testbed import ssh
from testbed.models import Site
from testbed.sites import editing

# A load balancer may send each connection to another node. More looks would earn sshd's PerSourcePenalties.
LOOKS = 10
LOOK_SECONDS = 15
MAX_KEYS = 64


@dataclasses.dataclass(frozen=True)
class Key:
    line: str
    is_proposed: bool = True
    remark: str = ""

    @property
    def fingerprint(self) -> str:
        return host_keys.fingerprint(self.line)

    @property
    def type(self) -> str:
        return host_keys.key_of(self.line).split()[0]

    @property
    def is_authority(self) -> bool:
        return self.line.startswith(host_keys.AUTHORITY)

    @property
    def description(self) -> str:
        what = (
            "certificate authority: any host that it certifies for this name" if self.is_authority else "key"
        )
        return f"{self.type} {what}{self.remark}"


def look(site: Site, *, jump: bool = False) -> list[Key]:
    """Ask each address of the front end, or of the jump host, for its key a few times. Nothing is stored."""
    target = _target(site, jump=jump)
    try:
        found, answering = _ask_around(target)
    except ssh.SshError as error:
        raise Refused(f"{error} {error.advice}") from error
    trusted = host_keys.lines(target.host_key)
    keys = [Key(line, remark=", already confirmed" * (line in trusted)) for line in found]
    if site.changed_host_key not in ("", *found) and not site.jump_host:
        keys.append(Key(site.changed_host_key, False, ", which stopped contact but isn't offered now"))
    with contextlib.suppress(ssh.SshError, host_keys.BadCertificate):
        authority = host_keys.check(ssh.fetch_certificate(answering), target.host)
        keys.append(Key(host_keys.AUTHORITY + authority, is_proposed=False))
    return keys


def read(site: Site, text: str, *, jump: bool = False) -> list[Key]:
    _target(site, jump=jump)
    lines = host_keys.read(text)
    _check_count(lines)
    return [Key(line) for line in lines]


@transaction.atomic
def confirm(site: Site, lines: Sequence[str], actor: Person, *, jump: bool = False) -> None:
    """Trust these as well as those that are trusted already."""
    if not lines:
        raise Refused("Tick at least one key. Nothing was confirmed.")
    before = _reload(site, jump=jump)
    _check_count([*{*before, *lines}])
    # sshd under a FIPS policy has no Ed25519 host key, and takes none from users, but may not say so.
    lacks_ed25519 = not any(Key(line).type == "ssh-ed25519" or Key(line).is_authority for line in lines)
    if lacks_ed25519 and not before and site.key_type == Site.KeyType.ED25519:
        choose_key_type(site, Site.KeyType.ECDSA, actor)
    for line in lines:
        editing.pin_host_key(site, line, actor, jump=jump)


def confirm_fingerprint(site: Site, fingerprint: str, text: str, actor: Person, *, jump: bool) -> None:
    """Trust the key in `text`, or else the one that the host offers, that has this fingerprint."""
    keys = read(site, text, jump=jump) if text else look(site, jump=jump)
    lines = [key.line for key in keys if key.fingerprint == _spelt(fingerprint)]
    if not lines:
        source = "That is" if text else "The host offers"
        raise Refused(f"{source} another key, {keys[0].fingerprint}. Nothing was confirmed.")
    confirm(site, lines[:1], actor, jump=jump)


@transaction.atomic
def remove(site: Site, fingerprint: str, actor: Person, *, jump: bool = False) -> None:
    field, before = _field(jump), _reload(site, jump=jump)
    kept = [line for line in before if host_keys.fingerprint(line) != _spelt(fingerprint)]
    if kept == before:
        raise Refused("No key with that fingerprint is trusted.")
    setattr(site, field, "\n".join(kept))
    if kept:
        site.save(update_fields=[field])
    else:  # Nothing is contacted now, as for a new site.
        editing.save(site, actor, field)
    audit.record(actor, "site.host_key_removed", f"{site.name} {field} {_spelt(fingerprint)}")


@transaction.atomic
def choose_key_type(site: Site, key_type: str, actor: Person) -> None:
    if key_type not in Site.KeyType.values:
        raise Refused(f"The type of key is one of: {', '.join(Site.KeyType.values)}.")
    site.key_type = key_type
    site.save(update_fields=["key_type"])
    audit.record(actor, "site.changed", f"{site.name} key_type")


def _spelt(fingerprint: str) -> str:
    return "SHA256:" + fingerprint.strip().removeprefix("SHA256:").rstrip("=").replace(" ", "+")


def _target(site: Site, *, jump: bool) -> ssh.Target:
    target = site.jump_target() if jump else site.target("judge")
    if target is None:
        raise Refused(f"{site} has no jump host.")
    if site.jump_host and not site.jump_host_key and not jump:
        raise Refused("Confirm the jump host's key first.")
    return target


def _ask_around(target: ssh.Target) -> tuple[list[str], ssh.Target]:
    """Return the keys that were seen, and an address that answered. One that fails isn't asked again."""
    found: dict[str, ssh.Target] = {}
    ring = collections.deque(dataclasses.replace(target, host=each) for each in ssh.addresses(target))
    end = time.monotonic() + LOOK_SECONDS
    for _ in range(max(LOOKS, len(ring))):
        address = ring.popleft()
        try:
            found[ssh.fetch_host_key(address)] = address
        except ssh.SshError:
            if not found and (not ring or time.monotonic() > end):
                raise
        else:
            ring.append(address)
        if found and (not ring or time.monotonic() > end):
            break
    return [*found], next(iter(found.values()))


def _field(jump: bool) -> str:
    return "jump_host_key" if jump else "host_key"


def _reload(site: Site, *, jump: bool) -> list[str]:
    """Two people's changes must not undo each other."""
    site.refresh_from_db(from_queryset=Site.objects.select_for_update())
    return host_keys.lines(getattr(site, _field(jump)))


def _check_count(lines: Sequence[str]) -> None:
    if len(lines) > MAX_KEYS:
        raise Refused(
            f"A host has at most {MAX_KEYS} keys. Remove old ones, or trust its certificate authority."
        )
