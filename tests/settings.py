"""The portal's settings on a throwaway data folder."""

import atexit
import os
import shutil
import tempfile

_folder = tempfile.mkdtemp(prefix="gridchallenge-tests-")
atexit.register(shutil.rmtree, _folder, ignore_errors=True)
os.environ["GRIDCHALLENGE_DATA"] = _folder
for _name in ("DATABASE_URL", "REDIS_URL", "EMAIL_URL"):  # They may be a real portal's.
    os.environ.pop(_name, None)
if _sockets := os.environ.get("TEST_POSTGRES_SOCKETS"):  # From tests.support.servers.
    os.environ["DATABASE_URL"] = f"postgres://portal@/{_sockets}/postgres"

from portal.settings import *  # noqa: E402, F403
from portal.settings import DATABASES  # noqa: E402

del os.environ["GRIDCHALLENGE_DATA"]
os.environ.pop("DATABASE_URL", None)
if DATABASES["default"]["ENGINE"].endswith("sqlite3"):
    # A file, since threads that share an in-memory database lock each other out.
    DATABASES["default"]["TEST"] = {"NAME": f"{_folder}/test.sqlite3"}
    DATABASES["default"]["OPTIONS"]["init_command"] += "; PRAGMA synchronous=OFF"
PASSWORD_HASHERS = ["django.contrib.auth.hashers.MD5PasswordHasher"]
CACHES = {"default": {"BACKEND": "django.core.cache.backends.locmem.LocMemCache"}}
WHITENOISE_AUTOREFRESH = True  # Otherwise each new test client lists every static file.
