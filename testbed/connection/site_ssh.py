"""Every command on a site goes through here, so that a changed host key stops them all."""

from collections.abc import Sequence

from accounts.core import audit, work
from testbed import ssh
from testbed.models import KeyChange, Site, identities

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
    if offered := row.values_list("changed_host_key", flat=True).first():
        raise ssh.HostKeyChanged(target, offered)
    try:
        return ssh.run(target, argv, stdin, seconds=seconds, fresh=fresh)
    except ssh.HostKeyChanged as change:
        # Someone may have confirmed the new key while we were connecting.
        unchanged = row.filter(host_key=site.host_key, jump_host_key=site.jump_host_key, changed_host_key="")
        if unchanged.update(changed_host_key=change.offered):
            audit.record(None, "site.host_key_changed", f"{site.name} {ssh.fingerprint(change.offered)}")
        raise
    except ssh.SshError:
        # Its administrator may just have swapped the portal's old key for the new one.
        work.schedule_now(KeyChange.objects.filter(site=site.pk))
        raise
