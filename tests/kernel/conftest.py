"""These tests mount, export and confine things as root, so they exist only in scripts/real-kernel's guest."""

import os

collect_ignore_glob = [] if os.environ.get("GRIDCHALLENGE_GUEST") else ["test_*.py"]
