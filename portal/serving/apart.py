"""Runs a function in a copy of this process, so that what it loads doesn't stay in memory."""

import multiprocessing
from collections.abc import Callable
from typing import TypeVar

from portal.cli.errors import CommandError

T = TypeVar("T")


def call(function: Callable[[], T]) -> T:
    context = multiprocessing.get_context("fork")
    ours, theirs = context.Pipe(duplex=False)

    def answer() -> None:
        try:
            theirs.send((function(), ""))
        except CommandError as error:
            theirs.send((None, str(error)))
        except KeyboardInterrupt:
            pass  # The parent has had it too.

    child = context.Process(target=answer)
    child.start()
    theirs.close()
    try:
        value: T
        value, refusal = ours.recv()
    except EOFError:
        raise CommandError("The portal couldn't be prepared. Its messages are above.") from None
    finally:
        child.kill()
        child.join()
        ours.close()
    if refusal:
        raise CommandError(refusal)
    return value
