import os
from pathlib import Path

import pytest
from hypothesis import HealthCheck, settings

SHARED = Path(__file__).resolve().parents[2] / "shared"
IS_SKIP_A_FAILURE = bool(os.environ.get("BIRDBIN_REQUIRE_SERVICES"))

settings.register_profile(
    "seeded",
    derandomize=True,
    deadline=None,
    max_examples=40,
    database=None,
    suppress_health_check=[HealthCheck.too_slow],
)
settings.load_profile("seeded")


@pytest.fixture(scope="session")
def require():
    """Return a function that skips the test if a dependency is missing or, in CI, fails it."""

    def require_dependency(dependency, name):
        if not dependency:
            (pytest.fail if IS_SKIP_A_FAILURE else pytest.skip)(f"{name} is not installed")
        return dependency

    return require_dependency


@pytest.fixture(scope="session")
def shared(require):
    """Return the directory of public data and expected values beside the checkout."""
    require((SHARED / "data").is_dir(), "The public data in ../shared")
    return SHARED


@pytest.hookimpl(wrapper=True)
def pytest_runtest_makereport():
    """In CI, report every skipped test as a failure."""
    report = yield
    if report.skipped and IS_SKIP_A_FAILURE:
        report.outcome, report.longrepr = "failed", f"A test may not be skipped in CI: {report.longrepr}"
    return report
