"""Downloads that can take hours. The web server sends them outside its few slots for requests."""

import re
import threading
import weakref
from pathlib import Path

from django.http import FileResponse, HttpRequest

from accounts.errors import Refused

MOST_AT_ONCE = 64  # For each web process, in which each takes a thread.
_slots = threading.Semaphore(MOST_AT_ONCE)


class LongDownload(FileResponse):
    """An attachment that can be resumed: a `Range` is honoured if it runs to the end."""

    block_size = 256 * 1024

    def __init__(self, request: HttpRequest, path: Path, name: str, checksum: str) -> None:
        size, tag = path.stat().st_size, f'"{checksum}"'
        asked = re.fullmatch(r"bytes=([0-9]{1,18})-", request.headers.get("Range", ""))
        is_same_file = request.headers.get("If-Range", tag) == tag
        start = int(asked[1]) if asked and is_same_file and int(asked[1]) < size else 0
        if not _slots.acquire(blocking=False):
            raise Refused(f"The portal is sending its limit of {MOST_AT_ONCE} large files. Try again later.")
        self._release = weakref.finalize(self, _slots.release)
        file = path.open("rb")
        file.seek(start)
        super().__init__(file, as_attachment=True, filename=name, content_type="application/octet-stream")
        self["Accept-Ranges"], self["ETag"] = "bytes", tag
        self["X-Accel-Buffering"] = "no"  # Otherwise nginx spools up to 1 GB of each to its own disk.
        if start:
            self.status_code, self["Content-Range"] = 206, f"bytes {start}-{size - 1}/{size}"

    def close(self) -> None:
        self._release()
        super().close()
