"""The activity of reporter elements, tested against the distribution of negative controls."""
