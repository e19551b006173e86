"""The background processes that run a lab, and the socket through which other processes control it."""
