"""BIRD: the effect of a variant in a reporter assay."""
