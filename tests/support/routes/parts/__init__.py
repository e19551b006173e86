"""The routes of one feature each.

A module has `PAGES` and `API`, as in `expectations` (the rules are in `tests.support.routes.rules`), and may
have `PRIVATE` and `WRITTEN_ON_READING`. An `add_objects(world)` adds rows to the finished world, and
returns what an argument stands for, by the text before it in the address: `{"bookings/": booking.pk}`. Its
`API_VALUES` may map an operation's name to a function of the world that returns a valid request's values:
the query of a GET, or else a form, or a `browsing.Json` body.
"""

import importlib
import pkgutil

MODULES = [importlib.import_module(f"{__name__}.{found.name}") for found in pkgutil.iter_modules(__path__)]


def merged(name):
    return {key: value for module in MODULES for key, value in getattr(module, name, {}).items()}
