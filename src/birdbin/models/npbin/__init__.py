"""NPBin: allelic imbalance at heterozygous sites."""
