"""Checks that need the campus. tests/portal/demo/test_campus.py runs them all on its one site.

A check is a function `check_*` in a module of this package. Its arguments are fixtures of that test: `campus`
(a `Campus`), `portal` (the `RunningPortal` of `demo --campus`, with the site joined) and pytest's own.
It leaves the site as it found it.
"""
