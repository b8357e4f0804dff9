"""The ray tracer's kernel, and the tables that it reads."""
