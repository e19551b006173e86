"""The real Globus library as an oracle for grid-mapfiles (Debian package libglobus-gss-assist3)."""

import ctypes
import functools
import os
from pathlib import Path
from unittest import mock


@functools.cache
def _gss_assist():
    library = ctypes.CDLL("libglobus_gss_assist.so.3")
    descriptor = ctypes.c_char.in_dll(library, "globus_i_gsi_gss_assist_module")
    assert library.globus_module_activate(ctypes.byref(descriptor)) == 0
    return library


def lookup(mapfile, dn: str) -> str | None:
    """Return the account that a gatekeeper would give to `dn`, the string that it looks up."""
    assert "\0" not in dn
    # The library would call everything unmapped, and tests of removal would pass for nothing.
    assert Path(mapfile).is_file(), f"{mapfile} is missing"
    library, account = _gss_assist(), ctypes.c_char_p()
    with mock.patch.dict(os.environ, GRIDMAP=str(Path(mapfile).resolve())):
        failed = library.globus_gss_assist_gridmap(os.fsencode(dn), ctypes.byref(account))
    if failed or account.value is None:
        return None
    name = os.fsdecode(account.value)
    library.free(account)
    return name
