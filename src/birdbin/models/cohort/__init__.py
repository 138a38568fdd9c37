"""Allelic imbalance across individuals, in which the individual is the unit of replication."""
