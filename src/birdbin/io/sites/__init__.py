"""Readers of counts at heterozygous sites."""
