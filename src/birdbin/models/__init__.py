"""Statistical models: arrays in, typed estimates out."""
