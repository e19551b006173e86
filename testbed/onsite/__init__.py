"""The programs that run on sites. They use only the standard library of Python 3.9."""
