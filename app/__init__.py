"""The web service: REST routes, pages and access control."""
