class Refused(Exception):
    """A domain function won't do what was asked. The message is for the person who asked."""


class Invalid(Refused):
    """The refusal is of a value, whatever the state of things, and names its field."""
