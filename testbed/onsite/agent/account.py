"""One account as a run sees it: what it should be, what has to change, and how that went."""

from __future__ import annotations

from typing import Any

from .core.record import Entry, homes_of
from .host.passwd import User


class Account:
    def __init__(self, name: str, entry: Entry | None) -> None:
        self.name = name
        self.entry = entry
        # Whether the name and uid are the agent's. If not, it only takes back the keys and mappings it gave.
        self.owned = False
        self.exists = False
        self.uid = self.gid = entry["uid"] if entry else -1
        self.homes = homes_of(entry) if entry else []
        self.home = self.homes[-1] if entry else ""
        self.user: User | None = None  # The passwd entry when the run began.
        self.active = False
        self.keys: list[str] = []
        self.subjects: dict[str, str] = {}  # Maps the site's spelling of each subject to the portal's.
        self.changes: list[dict[str, Any]] = []
        self.passwd_fields: dict[int, str] = {}  # The values to restore, by field number.
        self.groups_to_leave: list[str] = []
        self.lost_groups: dict[int, str] = {}  # Privileged groups that it leaves, by gid.
        self.problems: list[str] = []  # Reasons that it is unusable, which only the site can fix.
        self.conflict = False
        self.failed = False
        self.messages: list[str] = []
        self.subject_conflicts: list[str] = []
        self.unverified: list[str] = []

    @property
    def state(self) -> str:
        return "active" if self.active else "suspended"

    @property
    def is_settled(self) -> bool:
        """Whether an earlier run brought the account to this state, so that any difference now is drift."""
        return self.entry is not None and self.entry["state"] == self.state

    @property
    def placeholders(self) -> dict[str, object]:
        return {"name": self.name, "uid": self.uid, "home": self.home}

    def change(self, action: str, detail: str, drift: bool) -> None:
        self.changes.append({"account": self.name, "action": action, "detail": detail, "drift": drift})

    def repair(self, field: int, value: str, detail: str) -> None:
        self.passwd_fields[field] = value
        self.change("update_account", detail, True)

    def needs(self, *actions: str) -> bool:
        return any(change["action"] in actions for change in self.changes)

    def refuse(self, message: str) -> None:
        self.conflict = True
        self.withhold(message)

    def fail(self, error: object) -> None:
        self.failed = True
        self.messages.append(str(error))

    def withhold(self, message: str = "") -> None:
        self.active, self.keys, self.subjects = False, [], {}
        if message:
            self.messages.append(message)

    def report(self) -> dict[str, Any]:
        state = "ready" if self.active else "suspended"
        return {
            "state": "failed" if self.failed or self.problems else "conflict" if self.conflict else state,
            "uid": self.uid if self.owned and (self.exists or self.active) else None,
            "messages": [*self.messages, *self.problems],
            "subject_conflicts": self.subject_conflicts,
            "unverified": self.unverified,
        }
