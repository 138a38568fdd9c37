"""Time and memory benchmarks, including peer programs. Run `python -m benchmarks --help`."""
