"""Slow validation scripts. Run each as `python -m validation.<name>`."""
