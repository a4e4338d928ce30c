"""The command line: commands, reading and writing files, progress."""

from jaxdoe.cli.app import main

__all__ = ["main"]
