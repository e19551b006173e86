"""Pausing participants' busy processes while an entry is timed."""
