"""The release number. Scratch files of running jobs are keyed by it."""

__version__ = "0.3.0"
