"""Jinja templates of the pages and the report."""

from birdbin.templates.jinja import environment

__all__ = ["environment"]
