"""Follows a file on a site through the participant's own ssh."""

import shlex
import subprocess
import threading

from portal.taskgraph import lines

MAX_BYTES = 200 * 1024 * 1024
TOO_LARGE = "The file is larger than 200 MB, which is the limit."
# Nothing is written to this script's input, which closes however this process ends. That stops tail.
# The space after `$!` keeps csh, as a login shell, from taking it for history.
SCRIPT = 'tail -c +1 -F -- "$1" </dev/null & follower=$! ; cat >/dev/null; kill $follower'


def remote_command(path: str) -> str:
    """A relative path, or one that starts with ~/, is below the home folder."""
    path = path.removeprefix("~/")
    return shlex.join(["exec", "sh", "-c", SCRIPT, "sh", path if path.startswith("/") else f"./{path}"])


class Follower:
    """Keeps what has come so far, so that a page can be reloaded or opened twice."""

    def __init__(self, process: "subprocess.Popen[bytes]") -> None:
        """`process` runs `remote_command`, with unbuffered pipes for all three streams."""
        self.data = bytearray()
        self.error_message = ""  # What ssh or tail last said, unless lines have come since.
        self.process = process
        self._error_messages = threading.Thread(target=self._read_error_messages, daemon=True)
        self._error_messages.start()

    def follow(self) -> str:
        """Read until the connection ends, and say why it did."""
        assert self.process.stdout
        while chunk := self.process.stdout.read(lines.PIECE_BYTES):
            self.data += chunk
            self.error_message = ""
            if len(self.data) > MAX_BYTES:
                return TOO_LARGE
        self._error_messages.join(5)
        return f"The connection ended. {self.error_message}".strip()

    def piece(self, offset: int) -> lines.Piece:
        piece = lines.read_piece(bytes(self.data[offset : offset + lines.WINDOW_BYTES]), offset, False)
        piece.notice = self.error_message
        return piece

    def _read_error_messages(self) -> None:
        assert self.process.stderr
        for line in self.process.stderr:
            said = line.decode(errors="replace").strip()[:300]
            is_good_news = said.startswith("tail:") and ("following new file" in said or "truncated" in said)
            self.error_message = "" if is_good_news else said
