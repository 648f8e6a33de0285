"""The gateway core. It runs on a board and on CPython, from this one source."""
