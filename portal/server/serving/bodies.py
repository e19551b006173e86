"""Temporary storage for a request's body, and for the files that Django parses out of it."""

import contextlib
import io
import os
from typing import Any, BinaryIO

from cryptography.hazmat.primitives.ciphers import Cipher, algorithms, modes
from django.core.files.uploadedfile import UploadedFile
from django.core.files.uploadhandler import FileUploadHandler

from accounts.core import disk

MEMORY_BYTES = 256 * 1024  # This much of each body stays in memory.


class BodyBuffer(io.RawIOBase):
    """A request's body, which is written whole and then read once.

    What goes to disk is encrypted with a key that is never stored, since any request may hold a private key
    by mistake.
    """

    def __init__(self) -> None:
        self._head = io.BytesIO()
        self._tail: BinaryIO | None = None
        self._cipher = Cipher(algorithms.AES(os.urandom(16)), modes.CTR(bytes(16)))

    def append(self, chunk: bytes) -> None:
        if self._tail is None:
            if self._head.tell() + len(chunk) <= MEMORY_BYTES:
                self._head.write(chunk)
                return
            self._tail, self._key_stream = disk.scratch_file(), self._cipher.encryptor()
        disk.require_room(len(chunk))
        self._tail.write(self._key_stream.update(chunk))

    def reader(self) -> BinaryIO:
        self._head.seek(0)
        if self._tail:
            self._unread, self._key_stream = self._tail.tell(), self._cipher.decryptor()
            self._tail.seek(0)
        return io.BufferedReader(self)

    def readable(self) -> bool:
        return True

    def readinto(self, buffer: Any) -> int:
        if (count := self._head.readinto(buffer)) or self._tail is None:
            return count
        chunk = self._key_stream.update(self._tail.read(len(buffer)))
        buffer[: len(chunk)] = chunk
        self._unread -= len(chunk)
        if not self._unread:  # Free the disk space now, since the upload is about to be stored.
            self._drop_file()
        return len(chunk)

    def close(self) -> None:
        self._drop_file()
        super().close()

    def _drop_file(self) -> None:
        if self._tail:
            with contextlib.suppress(OSError):  # Closing flushes, which fails on a full disk.
                self._tail.close()
            self._tail = None


class ScratchFileHandler(FileUploadHandler):
    """Like Django's TemporaryFileUploadHandler, but its files have no name, so a kill leaves none behind."""

    def new_file(self, *args: Any, **kwargs: Any) -> None:
        super().new_file(*args, **kwargs)
        self.file = disk.scratch_file()

    def receive_data_chunk(self, raw_data: bytes, start: int) -> None:
        self.file.write(raw_data)

    def file_complete(self, file_size: int) -> "UploadedFile[Any]":
        self.file.seek(0)
        return UploadedFile(self.file, self.file_name, self.content_type, file_size, self.charset)
