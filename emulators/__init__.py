"""Real MicroPython without a board: a 32-bit interpreter and an emulated Pico."""
