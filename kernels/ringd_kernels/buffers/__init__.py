"""Arrays in device memory or shared memory."""
