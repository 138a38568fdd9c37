from tests.services import client, counts, service  # noqa: F401
