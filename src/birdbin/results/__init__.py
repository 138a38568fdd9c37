"""The result of an analysis: its tables, typed summary, diagnostics and serialization."""
