"""Child processes that parse uploads and build downloads, so that no file can stop the web process."""
