"""Lab sites that are put back between tests, and what people do to them."""

import contextlib
import html
import shlex

from django.utils import timezone
from django.utils.html import strip_tags

from accounts.credentials import keyring
from accounts.formats.certificates.subjects import subject_from_dn
from accounts.formats.credentials.keys import read_keys
from accounts.people import registrations
from portal.demo import lab_sites
from testbed import ssh
from testbed.lab import Lab
from testbed.models import Health, Provisioning, Site, SiteAccount
from testbed.provisioning import desired, naming, recording, replies
from testbed.sites import downloads, editing, readiness
from tests.support import factories
from tests.support.paths import INPUTS
from tests.support.portal import stock_ssh
from tests.support.sites.lab import require_sites

RELEASED_AGENT = INPUTS / "releases/agent-1.1.0.pyz"

GRID_MAPFILE = "/etc/grid-security/grid-mapfile"
POLICY = "/etc/gridchallenge/policy.ini"
RESET = f"""
rm -f /etc/gridchallenge/pause
if [ -e /usr/local/sbin/gridchallenge-agent ]; then gridchallenge-agent uninstall --delete-accounts; fi
rm -f ~judge/.ssh/authorized_keys; if [ -e {GRID_MAPFILE} ]; then : > {GRID_MAPFILE}; fi
"""


@contextlib.contextmanager
def running_lab(tmp_path_factory, *specs):
    require_sites(*specs)
    lab = Lab(tmp_path_factory.mktemp("provisioning") / "lab")
    try:
        lab.up(specs)
        yield lab
    finally:
        lab.destroy()


class Bed:
    def __init__(self, lab, worker, event, folder):
        self.lab, self.worker, self.event, self.folder = lab, worker, event, folder
        self.used = set()

    def reset(self):
        for name in self.used:
            self.sh(name, f"lab-service sshd status >/dev/null || lab-service sshd start\n{RESET}")

    def lab_site(self, name):
        self.used.add(name)
        return next(site for site in self.lab.sites() if site.name == name)

    def enrol(self, name="alpha", *, judge_only=False, **fields):
        site = lab_sites.enrol(self.lab, self.lab_site(name), self.event, judge_only=judge_only)
        for field, value in fields.items():
            setattr(site, field, value)
        editing.save(site, None)
        return self.site(name)

    def site(self, name="alpha"):
        return Site.objects.get(name=name)

    def sh(self, name, script, **options):
        done = self.lab.run(name, ["sh", "-ec", script], timeout=240, **options)
        assert done.returncode == 0, (done.stdout, done.stderr)
        return done.stdout.decode()

    def cut_off(self, name):
        self.sh(name, "lab-service sshd stop")
        ssh.close_idle(0)

    def has_account(self, name, account):
        return self.lab.run(name, ["getent", "passwd", account]).returncode == 0

    def set_policy(self, name, key, value):
        self.sh(name, f"sed -i {shlex.quote(f's|^{key} =.*|{key} = {value}|')} {POLICY}")

    def join(self, name="Alice Example", *, subject=None, approved=True):
        person = factories.person(name)
        registration = registrations.register(person, self.event)
        keyring.add_keys(person, read_keys(factories.ssh_key(self.key_file(person))).keys)
        if subject:
            keyring.add_subject(person, subject_from_dn(subject))
        if approved:
            registrations.approve(registration, None)
        return person

    def key_file(self, person):
        return self.folder / f"id-{person.pk}"

    def login(self, person, name="alpha"):
        return next(login for login in readiness.logins(person, self.event) if login.site.name == name)

    def can_log_in(self, person, name="alpha"):
        """With OpenSSH, and the files that the person can download."""
        rows = readiness.logins(person, self.event)
        (self.folder / "known_hosts").write_text(downloads.known_hosts(rows))
        config = downloads.ssh_config(rows, str(self.folder / "known_hosts"))
        identity = f"Host *\n  IdentityFile {self.key_file(person)}\n  IdentitiesOnly yes\n  BatchMode yes\n"
        (self.folder / "config").write_text(config + identity)
        assert f"Host {name}\n" in config
        done = stock_ssh("-F", self.folder / "config", name, "id -un", key=self.key_file(person))
        assert done.returncode == 0 or "Permission denied" in done.stderr, done.stderr
        return done.stdout.strip() == self.login(person, name).account

    def settle(self):
        """Let the worker do what is due for accounts, and nothing else: health checks are slow."""
        Health.objects.update(due_at=None)
        self.worker.run()

    def later(self, *models):
        """As `settle`, once the periodic runs have come round."""
        SiteAccount.objects.exclude(selftest_due_at=None).update(selftest_due_at=timezone.now())
        for model in models or [Provisioning]:
            model.objects.update(due_at=timezone.now())
        self.settle()


def text_of(response):
    assert response.status_code == 200
    return " ".join(html.unescape(strip_tags(response.content.decode().replace("><", "> <"))).split())


def recorded_site(name, event, **fields):
    """A site that exists only in the database, as if its agent had said hello."""
    defaults = {"host": f"{name}.example.org", "host_key": factories.ssh_key(), "agent_user": "root"}
    site = editing.save(Site(name=name, **defaults | fields), None)
    site.events.add(event)
    site.provisioning.store(policy={"prefix": "gc-", "grid_mapfile": GRID_MAPFILE})
    return site


def answer(site):
    """Record that the site has done all that is wanted of it."""
    naming.name_newcomers(site.provisioning)
    wanted = desired.state(site.provisioning)
    accounts = {
        account["name"]: {
            "state": "ready" if account["state"] == "active" else "suspended",
            "uid": 30000 + number,
            "messages": [],
            "subject_conflicts": [],
            "unverified": [],
        }
        for number, account in enumerate(wanted.accounts)
    }
    reply = replies.Outcome(
        agent_version="1", changes=[], plan_digest="0" * 64, accounts=accounts, unlisted=[]
    )
    recording.applied(site.provisioning, wanted.digests, wanted.closures, reply)
