"""A store's points, resampled or as wide rows."""
