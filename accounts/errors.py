class Refused(Exception):
    """A domain function won't do what was asked. The message is for the person who asked."""
