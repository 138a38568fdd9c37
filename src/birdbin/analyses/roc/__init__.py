"""Methods compared by simulation over a grid of designs."""
