"""Many empty boxes on the CPU, with a thread for each room. `cuda/boxes/` does the same on a GPU."""
