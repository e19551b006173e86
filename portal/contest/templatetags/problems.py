"""Where a problem stands for the page's reader."""

from django import template

from portal.contest.rules import agenda, contest_parts

register = template.Library()
register.filter("closed_for", agenda.has_closed)
register.filter("current_problem", agenda.current_problem)
register.filter("expects_final", contest_parts.expects_final)
