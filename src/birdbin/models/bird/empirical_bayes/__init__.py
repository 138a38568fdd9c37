"""The default reporter method: BIRD with hyperparameters estimated from the library."""
