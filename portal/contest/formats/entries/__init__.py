"""Reading an entry: from an upload's bytes, to a list of its files, to the checked entry that a site builds.

`reader.read_entry` takes these steps:

1. `unpacking` streams the members of an archive.
2. `listing` reads each member once, and keeps a few facts about it instead of its content.
3. `hand_in` (for a harness), `projects` (with a build file), `several_sources` or `single_source` decides
   from those facts what is built, and `languages` whether the problem takes it.
4. `entry` holds that decision, and copies the chosen files into a job's bundle.

Starter kits carry this package for try.py, so it keeps to Python 3.9.
"""
