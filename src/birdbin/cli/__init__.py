"""The command line."""

from birdbin.cli.entry_point import main

__all__ = ["main"]
