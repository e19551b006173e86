"""The replies that more than one group of routes sends. The groups don't import each other."""

from typing import Any

from portal.api.common import Output, Page, at


class TeamRecord(Output):
    id: int
    name: str
    fixed: bool = at("is_fixed")
    sample: bool = at("is_sample")
    disqualified_for: str | None = at("disqualification.reason", None)


class TeamList(Page):
    teams: list[TeamRecord]


class FailedStep(Output):
    step: str
    output: str


class SiteLogin(Output):
    site: str = at("site.name")
    account: str
    state: str
    message: str
    key: str
    subject: str | None
    selftest: str
    failed_step: FailedStep | None
    unverified: list[str]
    not_closed_yet: bool = at("is_closing")


class SiteShare(Output):
    site: str
    nodes: int


class EntryShape(Output):
    sites: list[SiteShare]  # In the order of the ranks.
    deal: dict[str, Any]  # Its order, run, and weights or pattern. Empty for equal blocks.
