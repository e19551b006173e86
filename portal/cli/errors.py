"""How a command says that it can't go on."""


class CommandError(Exception):
    """A failure that the user can act on. It is printed as a message, without a traceback."""
