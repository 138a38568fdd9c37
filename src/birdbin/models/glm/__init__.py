"""Weighted regression of every row on one design matrix, with moderated dispersion."""
