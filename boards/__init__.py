"""One file of facts per board, and example gateway files."""
