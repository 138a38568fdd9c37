"""Allelic effects in a reporter assay."""
