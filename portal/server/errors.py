"""The errors and exit statuses of commands."""

import contextlib
from collections.abc import Iterator

NAME_THE_ENCODING = "Name the file's encoding with --encoding, such as windows-1252, or save it as UTF-8."


class CommandError(Exception):
    """A failure that the user can act on. It is printed as a message, without a traceback."""


def shell_status(returncode: int) -> int:
    """A child's exit status as a shell reports it: 128 + N for signal N, where Python has -N."""
    return returncode if returncode >= 0 else 128 - returncode


@contextlib.contextmanager
def encoding_errors() -> Iterator[None]:
    """Turn decoding errors into messages, for a command that has --encoding."""
    from accounts.formats import decoding

    try:
        yield
    except decoding.UnknownEncoding as error:
        raise CommandError(str(error)) from error
    except decoding.Undecodable as error:
        raise CommandError(f"{error} {NAME_THE_ENCODING}") from error
