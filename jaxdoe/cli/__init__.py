"""The command line: commands, their options and results, progress."""

from jaxdoe.cli.app import main

__all__ = ["main"]
