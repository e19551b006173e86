"""What can go wrong without being an entry's verdict."""


class Fault(Exception):
    kind = "site"

    def __init__(self, message: str, *, log: str = "") -> None:
        super().__init__(message)
        self.log = log  # What a problem's program said. It may quote a hidden input.
        self.entry: str | None = None  # The label of the entry that was being judged.


class SiteFault(Fault):
    """The node can't do the job as asked. Another attempt, or another site, may."""


class Stopped(SiteFault):
    """The scheduler is ending the job, or one of its nodes has gone. Nothing more can be tried."""


class ProblemFault(Fault):
    """The problem's generator, checker or reference failed."""

    kind = "problem"


class ClockLost(Fault):
    """The clock started a program and never reported. The program may be the cause, so bound the retries."""

    kind = "clock_lost"
