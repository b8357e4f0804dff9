"""The Python client of ringd."""
