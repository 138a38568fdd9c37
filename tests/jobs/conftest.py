from tests.services import postgres, store  # noqa: F401
