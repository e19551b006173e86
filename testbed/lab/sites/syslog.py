"""A lab machine's /dev/log, kept in its /var/log/syslog."""

import contextlib
import re
import socket
import threading
from pathlib import Path

from testbed.lab.processes import shut

HEADER = re.compile(rb"<\d+>(\w{3} [ \d]\d \d\d:\d\d:\d\d )?")


class Syslog:
    def __init__(self, host: str, address: Path, log: Path) -> None:
        self._host = host.encode()
        self._log = log
        self._open = True
        self._socket = socket.socket(socket.AF_UNIX, socket.SOCK_DGRAM)
        self._socket.bind(str(address))
        address.chmod(0o666)
        threading.Thread(target=self._collect, daemon=True).start()

    def close(self) -> None:
        self._open = False
        shut(self._socket)

    def _collect(self) -> None:
        with self._socket:
            while self._open:
                if message := self._socket.recv(1 << 16):
                    line = HEADER.sub(rb"\g<1>" + self._host + b" ", message.rstrip(b"\0\n"), count=1)
                    # Whatever happens to the file, keep reading: a full socket would block every login.
                    with contextlib.suppress(OSError), self._log.open("ab") as log:
                        log.write(line.replace(b"\n", b"#012") + b"\n")
