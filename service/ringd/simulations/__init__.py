"""Live simulations: commands in, events out, checkpoints and replay."""
