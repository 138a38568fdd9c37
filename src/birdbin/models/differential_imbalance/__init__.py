"""Changes of allelic ratio between the samples of each individual."""
