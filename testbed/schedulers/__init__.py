"""One adapter for each batch system. Adapters only build commands and parse their output."""
