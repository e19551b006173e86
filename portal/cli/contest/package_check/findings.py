"""What a check found. These are the fields of its JSON."""

from typing import Literal

from pydantic import BaseModel

Status = Literal["passed", "failed", "unchecked"]
NOT_TRIED = "not_tried"  # In place of a verdict.


class CaseResult(BaseModel):
    name: str
    shape: str  # As it ran here.
    verdict: str
    seconds: float | None = None
    score: float | None = None


class ProgramResult(BaseModel):
    """The reference's, or a sample's."""

    name: str
    verdict: str
    detail: str = ""
    log: str = ""
    seconds: float | None = None
    score: float | None = None
    cases: list[CaseResult] = []


class Findings(BaseModel):
    name: str
    digest: str
    unit: str
    status: Status = "passed"
    message: str = ""  # Why it has not passed.
    log: str = ""
    sandbox: bool = False
    reference: ProgramResult | None = None  # Once validation has passed.
    samples: list[ProgramResult] = []
    warnings: list[str] = []
    not_tried: list[str] = []
