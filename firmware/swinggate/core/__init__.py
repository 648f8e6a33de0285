"""What adapters stand on: blocks, points, the clock and the router."""
