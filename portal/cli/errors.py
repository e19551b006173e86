"""How a command says that it can't go on, or that its child couldn't."""


class CommandError(Exception):
    """A failure that the user can act on. It is printed as a message, without a traceback."""


def shell_status(returncode: int) -> int:
    """As a shell gives it: 128 plus the signal, where Python has minus the signal."""
    return returncode if returncode >= 0 else 128 - returncode
