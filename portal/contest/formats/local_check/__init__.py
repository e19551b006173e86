"""A starter kit's try.py. It runs on participants' machines, with Python 3.9 and no packages.

`command` is try.py itself. The kit's try.lib has the other modules, with the portal's own code for reading,
building and scoring an entry.
"""
