"""Count simulators, and scoring of a method against the simulated truth."""
