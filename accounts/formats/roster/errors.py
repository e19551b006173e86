class RosterError(ValueError):
    """The file as a whole can't be read as a roster. The message says why, and what to do."""
