"""The published BIRD model, sampled with Stan."""
