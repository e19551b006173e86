"""Shared by the tests of health checks and their pages."""

import re

FACTS = {"free_bytes": 50 << 30, "total_bytes": 100 << 30, "free_inodes": 10**6, "load": 1, "cpus": 2}

KEY = "ssh-ed25519 AAAA"


def words(response):
    assert response.status_code == 200
    return " ".join(re.sub("<[^>]*>", " ", response.text).split())
