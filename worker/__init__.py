"""Job execution: a supervisor keeps Celery processes alive, and each process runs one step at a time."""
