"""The activity of reporter elements, and its changes."""
