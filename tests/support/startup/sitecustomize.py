"""Python runs this at the start of each portal process and command that the tests start."""

import gc

# With the default thresholds, collecting garbage is a seventh of starting Django and of migrating.
gc.set_threshold(50_000, 20, 100)
