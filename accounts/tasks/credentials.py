def sweep() -> None:
    """Nothing here is ever due yet."""
