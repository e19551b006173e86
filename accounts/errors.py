class Refused(Exception):
    """A domain function won't do what was asked. The message is for the person who asked."""


class Invalid(Refused):
    """A given value is invalid in itself. The message names its field."""
