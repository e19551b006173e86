"""What the header, the overview and the boards' templates need."""

from collections.abc import Sequence
from typing import Any

from django import template

from accounts.permissions import visitor
from portal.contest import plots
from portal.contest.audiences import Audience

register = template.Library()


@register.simple_tag(takes_context=True)
def reader(context: template.Context) -> Audience:
    request = context.get("request")
    person = visitor(request) if request is not None and hasattr(request, "user") else None
    return Audience.of(person, context["event"])


@register.inclusion_tag("contest/rounds_plot.html")
def rounds_plot(times: Sequence[float]) -> dict[str, Any]:
    return {"times": times, "marks": plots.strip(times)}
