"""The agent's exceptions."""

from __future__ import annotations


class Refusal(Exception):
    """The whole request is turned down. `code` is one of those in docs/reference/agent-protocol.md."""

    def __init__(self, code: str, message: str, **details: object) -> None:
        super().__init__(message)
        self.code = code
        self.details = details


class SiteError(OSError):
    """Something on this machine is wrong, and the message tells its administrator what."""
