"""Page latency in Chromium, from a user action to the repaint."""

import shutil
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path
from statistics import median

from playwright.sync_api import Page, sync_playwright

from benchmarks.timing import time_call

# Runs in the page, and returns the milliseconds from an action until `observed` has changed and been painted.
_TIME_UNTIL_PAINTED = """([target, text, observed]) => new Promise((resolve, reject) => {
    const start = performance.now();
    const onChange = () => requestAnimationFrame(() => setTimeout(() => resolve(performance.now() - start)));
    const anyChange = { childList: true, subtree: true, attributes: true };
    new MutationObserver(onChange).observe(document.querySelector(observed), anyChange);
    setTimeout(() => reject(new Error(`${observed} did not change`)), 30000);
    const control = document.querySelector(target);
    if (text === null) return control.click();
    control.value = text;
    control.dispatchEvent(new Event("input", { bubbles: true }));
})"""


@contextmanager
def open_browser(url: str) -> Iterator[Page]:
    """Yield a Chromium page whose base URL is `url`."""
    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=shutil.which("chromium")).new_page(base_url=url)


def analyse_on_page(page: Page, analysis: str, path: Path) -> None:
    """Upload `path` through the form, run `analysis`, and wait for the result."""
    page.goto("/analyze")
    page.set_input_files("#files", path)
    page.check(f"[name=job][value={analysis}]")
    page.click("#run")
    _wait_for_result(page)


def time_result_page(page: Page, job_id: str) -> Iterator[tuple[str, float, float]]:
    """Yield each action on a result's page, with its measured and target seconds."""

    def open_result() -> None:
        page.goto(f"/jobs/{job_id}", wait_until="commit")
        _wait_for_result(page)

    yield "open, with its plots", time_call(open_result), 2
    yield "next page", _time_interaction(page, "[data-key=Next]", "[data-page]"), 0.3
    yield "sort by name", _time_interaction(page, "[data-sort=variant]", "[data-page]"), 0.3
    yield (
        "search",
        _time_interaction(page, "[name=search]", "[data-page]", ["1", "12", "123", "77", "9"]),
        0.3,
    )


def time_design_page(page: Page) -> float:
    """Return the seconds from a keystroke on the design page to the redrawn plot."""
    page.goto("/design")
    page.wait_for_selector("[data-figure=power-map] .main-svg")
    return _time_interaction(
        page, "#design-theta", "[data-figure=power-map] .plot", ["1.4", "1.6", "1.8", "2", "2.5"]
    )


def _time_interaction(
    page: Page, target: str, observed: str, inputs: Sequence[str | None] = (None,) * 5
) -> float:
    page.wait_for_timeout(1000)  # until earlier rendering has finished
    return median(page.evaluate(_TIME_UNTIL_PAINTED, [target, text, observed]) for text in inputs) / 1000


def _wait_for_result(page: Page) -> None:
    page.wait_for_selector("main:has([data-page] table) [data-section][aria-busy=false]", state="attached")
