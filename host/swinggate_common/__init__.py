"""What the host tool and the simulator both use: errors, units, the terminal and files."""
