"""Changes of allelic imbalance between conditions."""
