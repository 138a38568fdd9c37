"""Readers of reporter assay counts."""
