"""Every command on a site goes through here, so that a changed host key stops them all."""

from collections.abc import Sequence

from accounts.core import audit, work
from accounts.formats.credentials import host_keys
from testbed import ssh
from testbed.models import KeyChange, Provisioning, Site, identities

# Between tries on a site that has yet to let the portal in, which can take days. Many sites ban an address
# after five refusals in ten minutes.
LOGIN_REFUSED_RETRY_SECONDS = 330


def run(
    site: Site,
    role: identities.Role,
    argv: Sequence[str],
    stdin: bytes,
    *,
    seconds: float,
    fresh: bool = False,
) -> ssh.Output:
    target, row = site.target(role), Site.objects.filter(pk=site.pk)
    offered, requests = row.values_list("changed_host_key", "provisioning__login_requests").first() or (
        "",
        {},
    )
    if offered:
        raise ssh.HostKeyChanged(target, offered)
    try:
        output = ssh.run(target, argv, stdin, seconds=seconds, fresh=fresh)
    except ssh.HostKeyChanged as change:
        # Someone may have confirmed the new key while we were connecting.
        unchanged = row.filter(host_key=site.host_key, jump_host_key=site.jump_host_key, changed_host_key="")
        if unchanged.update(changed_host_key=change.offered):
            audit.record(
                None, "site.host_key_changed", f"{site.name} {host_keys.fingerprint(change.offered)}"
            )
        raise
    except ssh.SshError as error:
        # Its administrator may just have swapped the portal's old key for the new one.
        work.schedule_now(KeyChange.objects.filter(site=site.pk))
        if isinstance(error, ssh.LoginRefused):
            request = error.request if isinstance(error, ssh.SecondFactorNeeded) else ""
            _note_request(site, requests or {}, role, request)
            if error.key_types and site.key_type not in error.key_types:
                _note_key_type(site, error.key_types[0])
        raise
    _note_request(site, requests or {}, role, "")
    if role == "judge" and output.key_type not in ("", site.key_type):
        _note_key_type(site, output.key_type)
    return output


def _note_request(site: Site, requests: dict[str, str], role: identities.Role, request: str) -> None:
    if requests.get(role, "") != request:
        Provisioning.objects.filter(site=site.pk).update(login_requests=requests | {role: request})


def _note_key_type(site: Site, key_type: str) -> None:
    """From now on the site's pages give keys of this type, and it is tried first."""
    if Site.objects.filter(pk=site.pk, key_type=site.key_type).update(key_type=key_type):
        audit.record(None, "site.key_type_found", f"{site.name} {key_type}")
