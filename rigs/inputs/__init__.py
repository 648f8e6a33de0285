"""Drives one input on CPython or MicroPython."""
