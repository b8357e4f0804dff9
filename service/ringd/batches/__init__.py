"""The host's side of hash and FFT work: queues, buffers and jobs."""
