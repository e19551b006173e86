"""Pieces for regular expressions."""

# Add this to a possessive group that holds a repeat or a look-ahead. Before Python 3.11.5, and so on
# Debian 12, such a group resumes from wherever its last attempt failed. An alternative that fails at once
# resets the position, and unlike an atomic group it takes no memory for each repetition.
POSSESSIVE_WORKAROUND = "|(?!)"
