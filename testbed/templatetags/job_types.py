from django import template

from testbed.jobs import support
from testbed.models import Site

register = template.Library()


@register.filter
def job_support(site: Site) -> support.Support:
    return support.of(site)
