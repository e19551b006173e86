"""The fields in which a team types a shape, for an entry or a practice run."""

from collections.abc import Mapping
from typing import Any

from django import forms

from accounts.models import Person
from portal.contest.formats import deal_words
from portal.contest.formats.entry_shapes import Wish
from portal.contest.models import Problem

LONGEST = 24_000  # Enough for the longest pattern.


def sites_field(help_text: str) -> forms.Field:
    return forms.CharField(label="Sites and nodes", required=False, max_length=1000, help_text=help_text)


def deal_fields() -> dict[str, forms.Field]:
    return {
        name: forms.CharField(required=False, max_length=LONGEST, help_text=f"{text[0].upper()}{text[1:]}.")
        for name, text in deal_words.HELP.items()
    }


def add_to(form: forms.Form, problem: Problem, person: Person | None) -> None:
    """They start as the team's latest entry had them. A problem with no pool has none."""
    manifest = problem.package.manifest
    if not manifest.shape.pool:
        return
    form.fields["sites"] = sites_field("In the order of the ranks, as SITE:NODES with commas between.")
    form.fields.update(deal_fields() if manifest.inputs.fragments else {})
    own = problem.submissions.filter(team__registrations__person=person) if person else None
    if own is not None and (latest := own.only("problem", "asked_shape").first()):
        sites = ", ".join(f"{share.site}:{share.nodes}" for share in latest.asked.shares)
        form.initial = {"sites": sites, **deal_words.write(latest.asked.deal)}


def wish(values: Mapping[str, Any]) -> Wish:
    return Wish(*(values.get(name, "") for name in Wish._fields))
