"""Named faults for a simulated board, and schedules of them. A seed gives the same schedule every time."""
