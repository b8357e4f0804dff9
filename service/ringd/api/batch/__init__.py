"""What every batch route shares: reading its input, queueing its work and encoding its result."""
