from django import template

from portal.contest.organising import data_sets

register = template.Library()
register.filter("public_data_sets", data_sets.public)
