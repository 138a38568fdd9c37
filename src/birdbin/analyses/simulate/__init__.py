"""Simulated counts with their ground truth."""
