"""The REST routes, with a module for each resource. A route's docstring is its OpenAPI description."""
