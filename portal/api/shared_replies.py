"""The replies that more than one group of routes sends. The groups don't import each other."""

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
