"""Readers that turn files and frames into datasets, and writers of result tables."""
