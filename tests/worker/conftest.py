from tests.services import counts, postgres, store  # noqa: F401
