"""Which nodes a run visits, and what a silent node is still owed.

The other login nodes are visited by every run. All of the partition is visited when access changes, and
otherwise every `recheck_minutes`. In between, only nodes that are owed something or were found wrong.
"""

from __future__ import annotations

import time
from collections.abc import Sequence

from ..account import Account
from ..core.policy import Policy
from ..core.record import Record
from . import nodes
from .nodes import Node

UNLISTED = "the compute nodes"  # Stands for all of them, while the scheduler won't list them.


def narrow(record: Record, partition: list[str]) -> None:
    """The portal only chooses among the site's nodes. It can't name a host for root to log in to."""
    short = sorted({name.partition(".")[0] for name in partition})
    if short and short != record.partition:
        record.partition, record.swept_at = short, 0


def is_owed(account: Account, node: str) -> bool:
    """Whether the node was silent when the account's access, or one of its keys, was taken away."""
    return bool(account.entry and {node, UNLISTED}.intersection(account.entry.get("unreached", ())))


class Visits:
    def __init__(self, policy: Policy, record: Record) -> None:
        self.policy, self.record = policy, record
        self._is_listed, self._fault = False, ""

    def everywhere(self) -> list[Node]:
        """The scheduler is asked at most once. If it fails, its last answer serves."""
        policy, record = self.policy, self.record
        if not self._is_listed:
            self._is_listed = True
            try:
                listed = nodes.names(policy)
            except OSError as error:
                self._fault = "" if record.nodes else str(error)
            else:
                partition = set() if policy.nodes else set(record.partition)
                record.nodes = [name for name in listed if name.partition(".")[0] in partition] or listed
        unlisted = [Node(UNLISTED, self._fault, {}, {}, {})] if self._fault else []
        return [*self._unvisited(record.nodes), *unlisted]

    def due(self, accounts: list[Account]) -> list[Node]:
        record = self.record
        owed = {node for account in accounts if account.entry for node in account.entry.get("unreached", ())}
        is_recent = 0 <= time.time() - record.swept_at < self.policy.recheck_seconds
        if not is_recent or UNLISTED in owed or any(account.needs("suspend_account") for account in accounts):
            return self.everywhere()
        if "on_node" not in self.policy.hooks:
            return self._unvisited(record.nodes)
        return self._unvisited(
            [name for name in record.nodes if name in owed or name in record.doubted_nodes]
        )

    def remember(self, seen: list[Node], accounts: list[Account], revoked: Sequence[Account]) -> None:
        record = self.record
        if self._is_listed:
            # A cache may let someone in for a little longer, so the run after a revocation looks again.
            record.swept_at = 0 if revoked or self._fault else int(time.time())
        if "on_node" not in self.policy.hooks:
            return
        record.doubted_nodes = [
            node.name
            for node in seen
            if any(node.mismatch(a) or (not a.active and str(a.uid) in node.busy) for a in accounts)
        ]
        silent, names = [node.name for node in seen if node.fault], {account.name for account in revoked}
        for account in accounts:
            owed = [node for node in silent if account.name in names or is_owed(account, node)]
            if account.entry and owed:
                account.entry["unreached"] = owed
            elif account.entry:
                account.entry.pop("unreached", None)

    def _unvisited(self, compute_nodes: list[str]) -> list[Node]:
        fault = "" if "on_node" in self.policy.hooks else "the site's policy has no on_node hook"
        return [Node(name, fault, {}, {}, {}) for name in (*self.policy.login_nodes, *compute_nodes)]
