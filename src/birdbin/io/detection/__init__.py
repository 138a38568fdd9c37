"""Heuristics that infer a table's delimiter, header, column roles and samples, and return a schema."""
