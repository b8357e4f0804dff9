"""The host's side of every batch route: queues, buffers and jobs."""
