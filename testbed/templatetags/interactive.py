from django import template

from testbed.interactive import policy

register = template.Library()
register.filter("interactive_terms", policy.of)
