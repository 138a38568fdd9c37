"""Allelic imbalance across individuals."""
