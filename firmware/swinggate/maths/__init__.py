"""Integer arithmetic that means the same on every machine."""
