"""The lab's campus, as a test enters it. docs/development/lab.md describes the site."""

import contextlib
import shlex

from testbed.lab import Lab, SiteSpec
from testbed.lab.campus import config
from tests.support.sites.lab import require_sites, sh

SPEC = SiteSpec("campus", campus=True)
MODULES = "module load gcc openmpi"
TWO_NODES = "--partition compute --account contest --qos standard"
LOGIN_RULE = f"access_provider = simple\nsimple_allow_groups = {config.LOGIN_GROUP}\n"


class Campus:
    """A running campus. `info` is its `LabSite`."""

    def __init__(self, lab, name=SPEC.name):
        self.lab, self.name, self.admin = lab, name, f"{name}-admin"
        [self.info] = [site for site in lab.sites() if site.name == name]
        self.login_nodes, self.nodes = [name, f"{name}-login2"], self.info.nodes

    def sh(self, script, **options):
        """Run a script that must succeed. `user` is root and `node` the first login node, unless given."""
        return sh(self.lab, self.name, script, **options)

    def succeeds(self, script, **options):
        return self.lab.run(self.name, ["sh", "-ec", script], **options).returncode == 0

    def as_judge(self, script, **options):
        """Run a script in the judge's login shell, which has `module`."""
        return self.sh(f"exec bash -lec {shlex.quote(script)}", user="judge", **options)

    def put(self, path, data, mode=0o644):
        """Write a file of root's on the first login node. In /home and /work, write as a user with `sh`."""
        self.lab.put(self.name, path, data.encode() if isinstance(data, str) else data, mode)

    def change_directory(self, ldif):
        """Apply LDIF, in which a record with no changetype is an addition."""
        self.sh(f"ldapmodify -a -x -D {config.WRITER} -y {config.WRITER_SECRET}", input=ldif.encode())

    @contextlib.contextmanager
    def login_rule(self, rule):
        """For a while, have these lines of sssd.conf in place of LOGIN_RULE on the login nodes."""
        usual = self.sh("cat /etc/sssd/sssd.conf") + "\n"
        assert LOGIN_RULE in usual
        try:
            self._configure_sssd(usual.replace(LOGIN_RULE, rule + "\n"))
            yield
        finally:
            self._configure_sssd(usual)

    def _configure_sssd(self, text):
        for node in self.login_nodes:
            self.sh("cat >/etc/sssd/sssd.conf; lab-service sssd restart", input=text.encode(), node=node)


@contextlib.contextmanager
def running_campus(folder):
    """A campus in a lab of its own. In CI, only the demo's test starts one."""
    require_sites(SPEC)
    lab = Lab(folder)
    try:
        lab.up([SPEC])
        yield Campus(lab)
    finally:
        lab.destroy()
