"""The design calculator: the power of a design, and the design that reaches a power."""
