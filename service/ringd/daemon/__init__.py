"""The supervisor and the server, and how these two processes start, restart and stop."""
