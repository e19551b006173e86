"""One account as a run sees it: what it should be, what has to change, and how that went."""

from __future__ import annotations

from typing import Any

from .record import Entry


class Account:
    def __init__(self, name: str, entry: Entry | None) -> None:
        self.name = name
        self.entry = entry
        # The name and uid are the agent's. If not, it only takes back the keys and mappings that it gave.
        self.owned = False
        self.exists = False
        self.uid = self.gid = entry["uid"] if entry else -1
        self.home = entry["home"] if entry else ""
        self.active = False
        self.keys: list[str] = []
        self.subjects: dict[str, str] = {}  # The site's spelling of each, to the portal's.
        self.changes: list[dict[str, Any]] = []
        self.conflict = False
        self.failed = False
        self.messages: list[str] = []
        self.subject_conflicts: list[str] = []
        self.unverified: list[str] = []

    @property
    def state(self) -> str:
        return "active" if self.active else "suspended"

    @property
    def settled(self) -> bool:
        """An earlier run already brought it to this state, so whatever is amiss now is drift."""
        return self.entry is not None and self.entry["state"] == self.state

    @property
    def placeholders(self) -> dict[str, object]:
        return {"name": self.name, "uid": self.uid, "home": self.home}

    def change(self, action: str, detail: str, drift: bool) -> None:
        self.changes.append({"account": self.name, "action": action, "detail": detail, "drift": drift})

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
            "state": "failed" if self.failed else "conflict" if self.conflict else state,
            "uid": self.uid if self.owned and (self.exists or self.active) else None,
            "messages": self.messages,
            "subject_conflicts": self.subject_conflicts,
            "unverified": self.unverified,
        }
