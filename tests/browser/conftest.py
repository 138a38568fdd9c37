"""Real Chromium on a real server. Any console error, or request to another host, fails the test."""

import shutil

import pytest
from axe_playwright_python.sync_playwright import Axe
from playwright.sync_api import expect, sync_playwright

from tests.services import client, counts, in_process_service, service  # noqa: F401 (fixtures)

TIMEOUT_MS = 90_000  # for a busy machine, where a worker may be compiling its kernels

expect.set_options(timeout=TIMEOUT_MS)


@pytest.fixture(scope="module")
def browser(require):
    executable = require(shutil.which("chromium") or shutil.which("chromium-browser"), "Chromium")
    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=executable)


@pytest.fixture
def browser_errors():
    """Console errors, dialogs and external requests. A test removes those that it expects."""
    return []


@pytest.fixture
def page(browser, service, browser_errors):  # noqa: F811
    context = browser.new_context(base_url=service.url, viewport={"width": 1280, "height": 900})
    context.set_default_timeout(TIMEOUT_MS)
    page = context.new_page()
    local_prefixes = ("http://127.0.0.1:", "blob:", "data:", "file:")
    page.on("console", lambda message: message.type == "error" and browser_errors.append(message.text))
    page.on("pageerror", lambda error: browser_errors.append(str(error)))
    page.on(
        "dialog", lambda dialog: (browser_errors.append(f"a script ran: {dialog.message}"), dialog.dismiss())
    )
    page.on(
        "request",
        lambda request: request.url.startswith(local_prefixes) or browser_errors.append(request.url),
    )
    yield page
    context.close()
    assert browser_errors == []


@pytest.fixture
def check_accessibility(page):
    """Return a check for serious axe violations, and for horizontal scrolling at phone width."""

    def check_accessibility():
        # To assistive technology a plot is one image, and its thousands of points are slow to traverse.
        violations = Axe().run(page, context={"exclude": [[".plot > *"]]}).response["violations"]
        serious = [violation for violation in violations if violation["impact"] in ("serious", "critical")]
        assert [(violation["id"], violation["nodes"][0]["html"]) for violation in serious] == []
        page.set_viewport_size({"width": 360, "height": 740})
        page.wait_for_function("() => document.documentElement.scrollWidth <= 360", timeout=10_000)
        page.set_viewport_size({"width": 1280, "height": 900})

    return check_accessibility


@pytest.fixture
def download(page):
    """Return a function that clicks a control and returns the bytes that it downloads."""

    def download_by_click(control):
        with page.expect_download() as event:
            control.click()
        return event.value.path().read_bytes()

    return download_by_click
