"""Quality control of samples: counts in, typed results out."""
