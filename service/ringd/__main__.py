"""`python -m ringd`."""

from .cli import main

main()
