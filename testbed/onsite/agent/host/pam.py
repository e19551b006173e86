"""Ask PAM's account stack about users, as sshd does once it has accepted a key. Nobody is logged in.

This is a program of its own, because a module may hang or crash. It takes the service and the client's
address, reads users' names, and prints a line of JSON for each: the name, and why it is refused or "".
"""

from __future__ import annotations

import ctypes
import json
import sys
from typing import Any

TTY, REMOTE_HOST = 3, 4
CONVERSATION_ERROR = 19
Converse = ctypes.CFUNCTYPE(ctypes.c_int, ctypes.c_int, ctypes.c_void_p, ctypes.c_void_p, ctypes.c_void_p)


class Message(ctypes.Structure):
    _fields_ = [("style", ctypes.c_int), ("text", ctypes.c_char_p)]


class Conversation(ctypes.Structure):
    _fields_ = [("function", Converse), ("data", ctypes.c_void_p)]


def main(service: str, address: str) -> None:
    pam = ctypes.CDLL("libpam.so.0", ctypes.RTLD_GLOBAL)
    pam.pam_strerror.restype = ctypes.c_char_p
    libc = ctypes.CDLL(None)
    libc.calloc.restype = ctypes.c_void_p
    said: list[bytes] = []

    def converse(count: int, messages: Any, answers: Any, _: Any) -> int:
        listed = ctypes.cast(messages, ctypes.POINTER(ctypes.POINTER(Message)))
        said.extend(listed[index].contents.text or b"" for index in range(count))
        if any(listed[index].contents.style < 3 for index in range(count)):  # A question, with nobody to ask.
            return CONVERSATION_ERROR
        if answers:  # The module frees these empty answers.
            ctypes.c_void_p.from_address(answers).value = libc.calloc(
                count, 2 * ctypes.sizeof(ctypes.c_void_p)
            )
        return 0

    conversation = Conversation(Converse(converse), None)

    def start(user: str) -> ctypes.c_void_p:
        handle = ctypes.c_void_p()
        if pam.pam_start(service.encode(), user.encode(), ctypes.byref(conversation), ctypes.byref(handle)):
            sys.exit(f"PAM can't start the service {service}.")
        return handle

    start("root")  # It is never ended, so the modules are loaded only once.
    for name in sys.stdin.read().split():
        handle = start(name)
        pam.pam_set_item(handle, TTY, b"ssh")
        pam.pam_set_item(handle, REMOTE_HOST, address.encode())
        said.clear()
        status = pam.pam_acct_mgmt(handle, 0)
        why = b" ".join([pam.pam_strerror(handle, status) + b".", *said]) if status else b""
        pam.pam_end(handle, status)
        print("\n" + json.dumps([name, " ".join(why.decode(errors="replace").split())[:300]]), flush=True)


if __name__ == "__main__":
    main(*sys.argv[1:])
