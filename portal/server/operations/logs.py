"""Keeps secrets out of the log, tracebacks included. Errors quote URLs, and some URLs contain tokens."""

import logging
import re

SECRETS = [
    # deploy/nginx.conf hides the same paths.
    re.compile(r"(/(?:setup|invitation|confirm-email|email|reset/key)/)[^\s/'\"]{16,}"),
    re.compile(r"([?&](?:code|state|token)=)[^\s&'\"]+"),
    re.compile(r"\b(gc_|Bearer )[\w-]{16,}"),
    re.compile(r"(://[^\s:/@]*:)[^\s/]+(?=@)"),
    re.compile(r"(-----BEGIN [A-Z ]*PRIVATE KEY-----).*?(?=-----END|\Z)", re.DOTALL),
]


def without_secrets(text: str) -> str:
    for pattern in SECRETS:
        text = pattern.sub(r"\1[hidden]", text)
    return text


class Formatter(logging.Formatter):
    def format(self, record: logging.LogRecord) -> str:
        return without_secrets(super().format(record))
