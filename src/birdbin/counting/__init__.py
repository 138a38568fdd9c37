"""Allele counts from alignments, at the variants of a VCF."""
