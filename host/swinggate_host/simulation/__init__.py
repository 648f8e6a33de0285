"""Replays recordings through a plan, decodes its frames, and measures the result against the recordings."""
