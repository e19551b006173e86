"""What can go wrong without being an entry's verdict."""

from __future__ import annotations

from collections.abc import Iterator
from contextlib import contextmanager

# The codes by which the portal tells faults apart. Most faults have none.
EXTRA_PATHS = "extra_paths"  # The site's extra paths need correcting.
NO_SANDBOX = "sandbox"  # The message says what to ask the site's administrator for.
SITES_UNREACHABLE = "sites_unreachable"
PEER_LOST = "peer_lost"
DATA_MISSING = "data_missing"  # The portal has to send a data set, or send it again.
PUBLIC_CODES = (SITES_UNREACHABLE, PEER_LOST)  # In a multi-site run, these messages name only sites.


class Fault(Exception):
    kind = "site"

    def __init__(self, message: str, *, code: str = "", log: str = "") -> None:
        super().__init__(message)
        self.code = code
        self.log = log  # What a problem's program said. It may quote a hidden input.
        self.entry: str | None = None  # The label of the entry that was being judged.


class SiteFault(Fault):
    """The node can't do the job as asked. Another attempt, or another site, may."""


class Stopped(SiteFault):
    """The scheduler is ending the job, or one of its nodes no longer answers. Nothing more can be tried."""


class Disturbed(SiteFault):
    """No undisturbed measurement could be had. The message says what disturbed it."""

    kind = "disturbed"


class ProblemFault(Fault):
    """The problem's generator, checker or reference failed."""

    kind = "problem"


class ClockLost(Fault):
    """The clock started a program and never reported. The program may be the cause, so bound the retries."""

    kind = "clock_lost"


@contextmanager
def about_entry(label: str) -> Iterator[None]:
    """Note on any fault which entry was being judged. The reference's label is empty."""
    try:
        yield
    except Fault as fault:
        fault.entry = label or None
        raise
