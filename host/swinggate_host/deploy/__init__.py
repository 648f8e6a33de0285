"""What reaches a board through its REPL: installing a release, and listening to a sensor."""
