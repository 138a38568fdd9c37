"""The presentation that the result page and the HTML report share: tables, methods text and invocations."""
