from django import template

from accounts import registrations
from accounts.models import Event, Person

register = template.Library()


@register.simple_tag
def registration_obstacle(event: Event, user: object) -> str:
    return registrations.obstacle(event, user if isinstance(user, Person) else None)
