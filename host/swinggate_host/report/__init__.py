"""One HTML page of plots, which works offline, from a replay or a store."""
