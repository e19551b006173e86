import time

SHORTEST_PAUSE, LONGEST_PAUSE = 0.05, 0.75


def until(condition, seconds=120, what=None):
    """Return the first true value of `condition()`. The deadline is generous: it only stops a hang.

    The pauses grow with the wait. Many conditions start a process or log in to a site, and asking
    them at a steady pace would take the CPU from the work that they wait for.
    """
    start = time.monotonic()
    while not (value := condition()):
        waited = time.monotonic() - start
        assert waited < seconds, f"Gave up waiting for {what or getattr(condition, '__code__', condition)}"
        time.sleep(min(max(waited / 3, SHORTEST_PAUSE), LONGEST_PAUSE))
    return value
