"""Runs the firmware on a desktop: recordings, a virtual clock and a stand-in board."""
