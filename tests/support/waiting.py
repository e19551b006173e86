import time


def until(condition, seconds=120, what=None):
    """Return the first true value of `condition()`. The deadline is generous: it only stops a hang."""
    end = time.monotonic() + seconds
    while not (value := condition()):
        assert time.monotonic() < end, f"Gave up waiting for {what or condition.__code__}"
        time.sleep(0.1)
    return value
