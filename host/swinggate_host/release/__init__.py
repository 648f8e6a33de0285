"""From a plan to the files on a board, and whether they fit it."""
