"""A task graph's file on this machine."""

from pathlib import Path

from portal.taskgraph import lines
from portal.taskgraph.remote import MAX_BYTES, TOO_LARGE


def piece(path: Path, offset: int, *, follows: bool) -> lines.Piece:
    """A file that is followed may have yet to appear, and is never finished."""
    try:
        size = path.stat().st_size
        if size > MAX_BYTES:
            return lines.Piece(offset, error=TOO_LARGE)
        if size < offset:
            return lines.Piece(offset, error="The file has been started again. Reload the page.")
        with path.open("rb") as file:
            file.seek(offset)
            data = file.read(lines.WINDOW_BYTES)
    except OSError as error:
        return lines.Piece(offset, notice=f"The file can't be read: {error.strerror}.")
    return lines.read_piece(data, offset, finished=not follows and offset + len(data) >= size)
