"""The roles, and the ways in which a route can be open to them."""

from dataclasses import dataclass

VISITOR, STRANGER, PENDING, SUSPENDED = {"visitor"}, {"stranger"}, {"pending"}, {"suspended"}
OWNER, RIVAL, JUROR, OTHER_JUROR = {"owner"}, {"rival"}, {"juror"}, {"other_juror"}
ADMIN, OTHER_ADMIN, ORGANISER = {"admin"}, {"other_admin"}, {"organiser"}
ASSISTANT = {"assistant"}  # The other event's assistant is the same person as its juror.

NOBODY = set()
PARTICIPANTS = OWNER | RIVAL
REGISTERED = PARTICIPANTS | PENDING | SUSPENDED
STAFF = ASSISTANT | ORGANISER
MANAGERS = ADMIN | ORGANISER
ANY_MANAGER = MANAGERS | OTHER_ADMIN
LOGGED_IN = REGISTERED | STRANGER | JUROR | OTHER_JUROR | ASSISTANT | ANY_MANAGER
ANYONE = LOGGED_IN | VISITOR


@dataclass(frozen=True)
class Rule:
    reads: set  # Who gets an answer to GET.
    writes: set  # Who gets past the door with the other methods.
    is_page: bool = True  # Otherwise GET need not work for anyone.


def page(who):
    return Rule(who, NOBODY)


def form(who, *, writes=None):
    return Rule(who, who if writes is None else writes)


def action(who):
    return Rule(who, who, is_page=False)


def each(rule, names):
    return dict.fromkeys(names.split(), rule)
