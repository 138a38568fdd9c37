"""Allelic imbalance at heterozygous sites."""
