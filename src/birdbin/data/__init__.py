"""Immutable containers of samples and read counts: what readers produce and models consume."""
