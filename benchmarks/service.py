"""Benchmarks of a running service, through REST and through its pages in Chromium."""

import statistics
from collections.abc import Iterator
from contextlib import contextmanager
from functools import partial
from pathlib import Path
from tempfile import mkdtemp

from playwright.sync_api import Page

import birdbin
from benchmarks.browser import analyse_on_page, open_browser, time_design_page, time_result_page
from benchmarks.commands import MILLION, measure_analysis
from benchmarks.inputs import LIBRARY, TEWHEY, TYPICAL_INPUTS, BenchmarkInput, Workspace
from benchmarks.timing import format_duration, format_with_target, time_call, time_median
from validation.report import print_table
from validation.servers import Service, wait_until


def run_interfaces(workspace: Workspace) -> None:
    """Time minimal, typical and tenfold inputs through Python, the command line, REST and the page."""
    with _start_service(workspace) as server, open_browser(server.url) as page:

        def measure_row(source: BenchmarkInput) -> list[str]:
            path = workspace.get_path(source)
            timings = [
                time_median(partial(birdbin.run_analysis, source.analysis, path)),
                measure_analysis(workspace, source).seconds,
                time_median(partial(_run_through_rest, server, source.analysis, path)),
                time_call(partial(analyse_on_page, page, source.analysis, path)),
            ]
            return [
                f"`{source.analysis}`",
                f"{workspace.count_rows(source):,}",
                *map(format_duration, timings),
            ]

        analyse_on_page(page, "effects", workspace.get_path(TEWHEY))  # fills the browser's cache
        sources = [
            typical_input.with_row_count(row_count)
            for typical_input in TYPICAL_INPUTS
            for row_count in (
                typical_input.min_row_count,
                typical_input.row_count,
                10 * typical_input.row_count,
            )
        ]
        header = ["Job", "Rows", "Python", "Command line", "REST", "Page"]
        print_table("From a file to its result, by default", header, map(measure_row, sources))


def run_serving(workspace: Workspace) -> None:
    """Time start-up, a first upload, the calculator under load, and a million-row result."""

    def measure_rows(server: Service, page: Page) -> Iterator[list[str]]:
        tewhey = workspace.get_path(TEWHEY)
        rest_seconds = time_median(partial(_run_through_rest, server, "effects", tewhey), time_budget=3)
        yield [
            f"Upload to downloaded result: {workspace.describe(TEWHEY)}",
            *format_with_target(rest_seconds, 1.5),
        ]
        page_seconds = time_median(partial(analyse_on_page, page, "effects", tewhey), time_budget=4)
        yield ["The same on the page, with its preview and plots", *format_with_target(page_seconds, None)]

        job = server.submit("effects", workspace.get_path(MILLION))
        wait_until(lambda: server.get_job(job)["stage"] == "Computing" or server.get_job(job)["finished_at"])
        for route, target in {"power": 0.02, "solve": 0.2, "overview": 0.2}.items():
            latency = statistics.median(
                time_call(partial(_query_calculator, server, route, step)) for step in range(21)
            )
            yield [f"`POST /{route}`, while the workers are busy", *format_with_target(latency, target)]
        server.wait_for_job(job)

        for action, elapsed, target in time_result_page(page, job):
            yield [
                f"A result of {workspace.count_rows(MILLION):,} rows: {action}",
                *format_with_target(elapsed, target),
            ]
        yield [
            "The design page, from a keystroke to its plots",
            *format_with_target(time_design_page(page), 0.2),
        ]

    idle = Service(mkdtemp(dir=workspace.directory), workers=2)
    start = time_call(idle.start)
    idle.stop()
    with _start_service(workspace) as server, open_browser(server.url) as page:
        first = ["From start to first response", *format_with_target(start, 4)]
        print_table(
            "The service, with two workers", ["Work", "Time", "Target"], [first, *measure_rows(server, page)]
        )


@contextmanager
def _start_service(workspace: Workspace) -> Iterator[Service]:
    """Yield a service whose two workers have started."""
    with Service(mkdtemp(dir=workspace.directory), workers=2) as server:
        for job in [server.submit("effects", workspace.get_path(LIBRARY)) for _ in range(2)]:
            server.wait_for_job(job)
        yield server


def _run_through_rest(server: Service, job: str, path: Path, **options: str) -> None:
    finished = server.run(job, path, **options)
    server.client.get(f"/api/v1/jobs/{finished['id']}/result.tsv").raise_for_status()


def _query_calculator(server: Service, route: str, step: int) -> None:
    """Vary θ with `step`, so that no response is cached."""
    server.client.post(f"/api/v1/{route}", json={"theta": 0.5 + step / 100}).raise_for_status()
