from django import template
from django.http import HttpRequest

from accounts.models import Event
from portal.contest.organising import data_sets
from portal.contest.rules.visibility import Audience

register = template.Library()
register.filter("public_data_sets", data_sets.public)


@register.filter
def is_member_of(request: HttpRequest, event: Event) -> bool:
    return Audience.reading(request, event).is_member
