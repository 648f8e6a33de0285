"""What a plan is made of, and what adapters' settings plan against."""
