"""Seeded gateway files, drawn from the settings classes, and the sensors that feed them."""
