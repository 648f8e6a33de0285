"""Shows what each deviation would cost on a recording, and chooses one."""
