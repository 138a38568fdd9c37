"""The job database, message broker and file store that the web app and the workers share."""
