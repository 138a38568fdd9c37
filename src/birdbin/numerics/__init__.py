"""Numerical building blocks that the methods share."""
