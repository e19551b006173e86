"""What the agent has created. It changes and deletes nothing that isn't written here first."""

from __future__ import annotations

import json
import os
from typing import Any, TypedDict

from . import files
from .errors import Refusal, SiteError

FOLDER = "/var/lib/gridchallenge-agent"
FILE = f"{FOLDER}/record.json"
LOCK_FILE = f"{FOLDER}/lock"
LOCK_SECONDS = 20
FORMAT = 1


class _OptionalFields(TypedDict, total=False):
    moved_to: list[str]  # Where the site has moved the home since. The last is where it is now.
    until: str  # The end date that the site's hook was last given.
    unreached: list[str]  # Nodes that were silent when its access, or one of its keys, was taken away.
    asked_at: int  # When the login rules were last asked about it: 1 if they have changed since.
    refusal: str  # Why they refused it then.


class Entry(_OptionalFields):
    uid: int
    home: str  # Where it was made.
    state: str  # active, suspended or removed; pending from the start of a change of state until it is done.
    keys: list[str]  # The keys and subjects last put in place, which tell drift from a new request.
    subjects: list[str]
    accounted: bool  # The add_accounting hook has succeeded.
    pushed: bool  # The push hook has succeeded since the last change.


def homes_of(entry: Entry) -> list[str]:
    """Return each place where the account has had its home, the present one last."""
    return [entry["home"], *entry.get("moved_to", [])]


class Record:
    def __init__(self) -> None:
        self._saved = files.read(FILE)
        try:
            stored: dict[str, Any] = json.loads(self._saved) if self._saved else {"format": FORMAT}
            if stored["format"] != FORMAT:
                raise SiteError(f"{FILE} was written by a newer agent.")
        except (ValueError, KeyError, TypeError) as error:
            raise SiteError(f"{FILE} is damaged ({error}); restore it from a backup.") from None
        self.installation: str = stored.get("installation", "")
        self.generation: int = stored.get("generation", 0)
        self.request_digest: str = stored.get("request_digest", "")
        self.portal_login: str = stored.get("portal_login", "")
        self.judge_login: str = stored.get("judge_login", "")
        self.used_uids: list[int] = stored.get("used_uids", [])
        self.accounts: dict[str, Entry] = stored.get("accounts", {})
        self.process_cap: int = stored.get("process_cap", 0)
        self.reservations: dict[str, list[str]] = stored.get("reservations", {})  # Accounts, by name.
        self.reserve_generation: int = stored.get("reserve_generation", 0)
        self.reserve_digest: str = stored.get("reserve_digest", "")
        self.host: str = stored.get("host", "")  # Where the record began. It stays if the record is moved.
        self.unfinished_logins: dict[str, int] = stored.get("unfinished_logins", {})  # A hook's uid, or -1.
        self.rules_digest: str = stored.get("rules_digest", "")
        self.partition: list[str] = stored.get("partition", [])  # The portal's nodes.
        self.nodes: list[str] = stored.get("nodes", [])  # The compute nodes to visit, when last listed.
        self.doubted_nodes: list[str] = stored.get("doubted_nodes", [])
        self.swept_at: int = stored.get("swept_at", 0)

    def live(self) -> dict[str, Entry]:
        return {name: entry for name, entry in self.accounts.items() if entry["state"] != "removed"}

    def advance(self, generation: int, digest: str | None) -> None:
        """Accept a request unless it could undo a later one. A teardown only removes, and has no digest."""
        if generation < self.generation:
            reason = f"Generation {generation} is older than {self.generation}, which the site has accepted."
        elif generation == self.generation and digest and self.request_digest not in ("", digest):
            reason = f"Generation {generation} has already been used for a different request."
        else:
            self.generation, self.request_digest = generation, digest or "teardown"
            return
        raise Refusal("stale", reason, generation=self.generation)

    def save(self) -> None:
        fields = {name: value for name, value in vars(self).items() if not name.startswith("_")}
        content = json.dumps({"format": FORMAT, **fields}).encode()
        if content != self._saved:
            files.replace(FILE, content, 0o600)
            folder = os.open(FOLDER, os.O_RDONLY)  # After a power cut too, no account is missing from here.
            os.fsync(folder)
            os.close(folder)
            self._saved = content
