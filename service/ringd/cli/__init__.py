"""The `ringd` command. Each subcommand imports what is heavy only when it runs, so that `--help` is quick."""

from .app import main

__all__ = ["main"]
