"""The kinds of study that can be simulated and planned: one interface, one module each, and a registry."""
