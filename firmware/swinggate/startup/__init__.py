"""What a board runs only as it starts."""
