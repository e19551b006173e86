"""How far people are from working on an event's sites: account, key, subject and self-test."""

import dataclasses
import shlex
from collections.abc import Collection
from typing import NamedTuple

from django.db.models import Q, prefetch_related_objects

from accounts.models import CertificateSubject, Event, Person, Registration
from testbed.models import Site, SiteAccount
from testbed.models.sites import user_name
from testbed.provisioning import desired, quiet

State = SiteAccount.State
NO_ACCESS = "none"
NOT_MANAGED = "not_managed"
LABELS = {**dict(State.choices), NO_ACCESS: "No account", NOT_MANAGED: "Judging only"}


class Mark(NamedTuple):
    title: str
    tone: str  # The colour of its badge.
    label: str


@dataclasses.dataclass(frozen=True)
class Login:
    site: Site
    account: str  # Empty until the site has told us its prefix.
    state: str  # A key of LABELS. "ready" means that the person's current credentials are in place.
    message: str = ""
    row: SiteAccount | None = None
    is_open: bool = False  # The account works, even if a subject is in conflict.
    key: str = "none"  # none, pending or ready.
    subject: str | None = None  # Also unproven, conflict or unused. None if the event has no certificates.
    is_closing: bool = False  # Access has ended, but the site has yet to close the account.

    @property
    def is_interrupted(self) -> bool:
        """Nothing is wrong with the account, but the site is down or in maintenance."""
        return self.state in (State.READY, NOT_MANAGED) and self.site.health.is_interrupted

    @property
    def lacks_key(self) -> bool:
        """The account is open, but its owner has given nothing to log in with."""
        return self.state == State.READY and self.key == "none" and self.subject != "ready"

    @property
    def tone(self) -> str:
        if self.is_interrupted:
            return self.site.health.tone
        return "warn" if self.is_closing or self.lacks_key else self.state

    @property
    def label(self) -> str:
        if self.is_closing:
            return "Not closed yet"
        if self.is_interrupted:
            return self.site.health.label
        if self.lacks_key:
            return "No key"
        return (
            "Closed, unverified"
            if self.state == State.SUSPENDED and self.unverified
            else str(LABELS[self.state])
        )

    @property
    def unverified(self) -> list[str]:
        return self.row.unverified.splitlines() if self.row and self.state != State.PENDING else []

    @property
    def selftest(self) -> str:
        """none, pending, passed or failed."""
        if not (self.is_open and self.row):
            return "none"
        if self.row.selftest_due_at:
            return "pending"
        return {True: "passed", False: "failed", None: "none"}[self.row.selftest_ok]

    @property
    def failed_step(self) -> dict[str, str] | None:
        steps = self.row.selftest_steps if self.row and self.selftest == "failed" else []
        return next((step for step in steps if not step["ok"]), None)

    @property
    def marks(self) -> list[Mark]:
        """The badges that an open account shows."""
        account = ("warn", "Unverified") if self.unverified else ("good", "Open")
        found = [Mark("Account", *account), Mark("Key", *_MARKS[self.key])]
        if self.subject:
            found.append(Mark("Subject", *_MARKS[self.subject]))
        return [
            *found,
            Mark("Self-test", *(("plain", "Not run") if self.selftest == "none" else _MARKS[self.selftest])),
        ]

    @property
    def can_log_in(self) -> bool:
        return self.is_open or (self.state == NOT_MANAGED and bool(self.account))

    @property
    def is_paused_for_runs(self) -> bool:
        return self.is_open and quiet.is_possible(self.site, self.site.provisioning)

    @property
    def ssh_command(self) -> str:
        jump = ["-J", self._jump()] if self.site.jump_host else []
        port = ["-p", str(self.site.port)] if self.site.port != 22 else []
        return shlex.join(["ssh", *jump, *port, f"{self.account}@{self.site.host}"])

    def _jump(self) -> str:
        host = self.site.jump_host
        return f"{self.account}@{f'[{host}]' if ':' in host else host}:{self.site.jump_port}"


_MARKS = {
    "none": ("plain", "None given"),
    "pending": ("busy", "Pending"),
    "ready": ("good", "In place"),
    "unused": ("plain", "Not used here"),
    "unproven": ("warn", "Not proven"),
    "conflict": ("bad", "Conflict"),
    "passed": ("good", "Passed"),
    "failed": ("bad", "Failed"),
}


def sites_of(event: Event) -> list[Site]:
    connected = ~Q(host_key="") | Q(mode=Site.Mode.MANUAL)
    sites = event.sites.filter(connected, enabled=True).prefetch_related("maintenance_windows")
    return list(sites.select_related("health", "provisioning", "interactive_policy"))


def logins(person: Person, event: Event) -> list[Login]:
    return [on_site(site, [person.pk], event)[person.pk] for site in sites_of(event)]


def on_site(site: Site, people: Collection[int], event: Event | None = None) -> dict[int, Login]:
    """By person id, in a number of queries that doesn't depend on how many there are."""
    prefetch_related_objects([site], "maintenance_windows")
    if site.is_judge_only:
        approved = Registration.objects.filter(
            event=event, person__in=people, state=Registration.State.APPROVED
        )
        users = dict(approved.values_list("person", "cluster_user"))
        return {person: Login(site, _safe_user(users.get(person, "")), NOT_MANAGED) for person in people}
    accounts = {account.person_id: account for account in site.accounts.filter(person__in=people)}
    wanted_accounts = desired.active_accounts(site, desired.entitled(site).filter(pk__in=people))
    reasons = dict(site.suspensions.filter(person__in=people).values_list("person", "reason"))
    if closure := site.closures.filter(reopened_at=None).first():
        reasons |= dict.fromkeys(wanted_accounts, f"The site is closed for now. {closure.reason}")
        wanted_accounts = {}
    uses_certificates = (
        event.uses_certificates if event else site.events.filter(uses_certificates=True).exists()
    )
    claims = set(CertificateSubject.objects.filter(person__in=people).values_list("person", flat=True))
    found = {}
    for person in people:
        wanted = wanted_accounts.get(person)
        login = _login(site, accounts.get(person), wanted, reasons.get(person, ""))
        if wanted:
            subject = _subject(login, wanted, has_claim=person in claims) if uses_certificates else None
            key = "none" if not wanted["keys"] else "ready" if login.is_open else "pending"
            login = dataclasses.replace(login, key=key, subject=subject)
        found[person] = login
    return found


def _login(
    site: Site, account: SiteAccount | None, wanted: desired.DesiredAccount | None, reason: str
) -> Login:
    if account is None:
        state = State.PENDING if wanted else NO_ACCESS
        return Login(site, "", state, _why_pending(site) if wanted else reason)
    if account.answered_digest != desired.digest(wanted or desired.CLOSED):
        message = f"{reason} {_why_pending(site)}".strip()
        is_closing = wanted is None and account.state in SiteAccount.OPEN and account.uid is not None
        return Login(site, account.name, State.PENDING, message, account, is_closing=is_closing)
    if wanted and account.state in SiteAccount.OPEN and account.uid and site.provisioning.blocks_logins:
        message = (
            "The account exists, but the site's administrator has to change a setting before logins work."
        )
        return Login(site, account.name, State.PENDING, f"{message} {account.message}".strip(), account)
    if account.state != State.READY or wanted is None:
        # A site that calls a closed account ready has not closed it.
        answered = State.FAILED if account.state == State.READY else account.state
        return Login(site, account.name, answered, account.message or reason, account)
    if account.subject_conflicts:
        return Login(site, account.name, State.CONFLICT, account.message, account, is_open=True)
    return Login(site, account.name, State.READY, account.message, account, is_open=True)


def _subject(login: Login, wanted: desired.DesiredAccount, *, has_claim: bool) -> str:
    policy = login.site.provisioning.policy
    if policy and not policy.get("grid_mapfile"):
        return "unused"
    if not wanted["subjects"]:
        return "unproven" if has_claim else "none"
    if not login.is_open:
        return "pending"
    return "conflict" if login.state == State.CONFLICT else "ready"


def _why_pending(site: Site) -> str:
    if site.provisioning.error or not site.enabled:
        return "The site can't be updated just now. It will catch up."
    if site.is_manual or site.provisioning.waiting_since:
        return "The change is waiting for the site's administrator."
    return "The site is being updated."


def _safe_user(name: str) -> str:
    """Drop an invalid name: it came from a spreadsheet, and goes into ssh configurations and scripts."""
    return name if user_name.regex.search(name) else ""  # type: ignore[union-attr]
