"""The interface of an analysis. The command line, REST routes, forms, examples and warm-up all read it."""

from abc import ABC, abstractmethod
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from functools import cache
from typing import Any

lazy import scipy.special
lazy from threadpoolctl import ThreadpoolController

from birdbin.errors import InvalidInputError
lazy from birdbin.data.datasets import Source
lazy from birdbin.execution import Plan
lazy from birdbin.figures.style import Figure
lazy from birdbin.io.inputs import list_sheet_files
lazy from birdbin.options.base import Options
lazy from birdbin.results.columns import Column
lazy from birdbin.results.result import Result
lazy from birdbin.results.summary import SerializedOptions, Summary


@dataclass(frozen=True)
class SimulatedRun:
    """A run of an analysis that needs no file.

    Attributes
    ----------
    options
        The options of the analysis.
    simulation
        The options of ``simulate`` that generate its input, or None if it takes no input.
    """

    options: SerializedOptions = field(default_factory=dict)
    simulation: SerializedOptions | None = None


@dataclass(frozen=True)
class Example:
    """A run that the home page offers with one click."""

    title: str
    description: str
    run: SimulatedRun


class Analysis[OptionsType: Options, SummaryType: Summary](ABC):
    """One kind of job.

    A subclass imports its options, pipeline and figures lazily, so that listing the analyses stays fast.

    Attributes
    ----------
    name
        The command, the REST path and the stored job kind.
    title, description
        A heading, and one sentence.
    table_title
        The heading of the main table.
    file_counts
        The accepted numbers of count files.
    upload_label
        Its label on the upload page; None for an analysis without input.
    prominent_options
        The options that the upload page shows unfolded.
    file_roles
        Upload fields accepted in place of ``counts``, in the order of the files. Only the last may repeat.
    export_formats
        Formats of the main table beyond those that every table has.
    figure_tables
        The additional tables that `build_figures` reads.
    download_only_tables
        The additional tables that pages and reports do not list.
    columns
        Headings and explanations of its columns, beyond or in place of those in `reporting.glossary`.
    request_example
        Options for the OpenAPI document.
    makes_calls
        Whether the main table has a ``call`` column.
    has_row_details
        Whether `get_row_detail` is implemented.
    can_be_pilot
        Whether a result with the default method can be a pilot for the calculator.
    is_long_running
        Whether the service always sends it to the queue of long jobs.
    """

    name: str
    title: str
    description: str
    table_title: str
    file_counts: range = range(1, 2)
    upload_label: str | None = None
    prominent_options: tuple[str, ...] = ()
    file_roles: tuple[str, ...] = ()
    export_formats: tuple[str, ...] = ()
    figure_tables: tuple[str, ...] = ()
    download_only_tables: tuple[str, ...] = ()
    columns: Mapping[str, Column] = frozendict()
    request_example: Mapping[str, Any] = frozendict()
    makes_calls: bool = True
    has_row_details: bool = False
    can_be_pilot: bool = False
    is_long_running: bool = False

    @property
    @abstractmethod
    def options(self) -> type[OptionsType]:
        """The model that declares its options."""

    @abstractmethod
    def build_plan(self, sources: Sequence[Source], options: OptionsType) -> Plan:
        """Read `sources`, estimate what depends on all rows, and return the remaining work."""

    @abstractmethod
    def describe_methods(self, summary: SummaryType, software: str) -> str:
        """Return a methods paragraph for a paper, in which `software` is the citation of birdbin."""

    def build_figures(self, result: Result[SummaryType]) -> Iterable[Figure]:
        """Return the figures of `result`."""
        return ()

    def get_row_detail(self, result: Result[SummaryType], row_index: int) -> Any:
        """Return the JSON-compatible details of one row of the main table, reading only that row.

        The page shows the keys ``row``, ``noun`` and ``name``, and ``counts``, a list of rows by heading.
        """
        raise NotImplementedError

    def build_row_figures(self, detail: Any) -> Iterable[Figure]:
        """Return the figures of a `detail` from `get_row_detail`."""
        return ()

    def get_example(self) -> Example | None:
        """Return its example for the home page."""
        return None

    def list_warm_up_runs(self, *, all_methods: bool) -> Iterable[SimulatedRun]:
        """Return tiny runs that reach the kernels of its default method, or of `all_methods`."""
        return ()

    def check_file_count(self, file_count: int) -> None:
        """Raise `InvalidInputError` unless `file_count` is in `file_counts`."""
        if file_count not in self.file_counts:
            minimum, maximum = self.file_counts[0], self.file_counts[-1]
            expected = minimum if minimum == maximum else f"{minimum} to {maximum}"
            raise InvalidInputError(f"{self.name} takes {expected} count file(s), and got {file_count}.")

    def plan(self, sources: Sequence[Source], options: OptionsType) -> Plan:
        """Check the number of `sources`, and build the plan."""
        self.check_file_count(len(sources))
        return self.build_plan(sources, options)

    def run(self, sources: Sequence[Source], options: Mapping[str, Any]) -> Result[SummaryType]:
        """Validate `options`, and run the whole job in this process.

        Without `sources`, the inputs are the files that the sample sheet names. So the service, whose users
        must not name its files, calls `plan` instead.
        """
        parsed_options = self.options.parse(options)
        if not sources and options.get("sample_sheet") is not None:
            sources = list_sheet_files(options["sample_sheet"])
        # One BLAS thread, as in a worker: another order of summation would change a result's last digits.
        with _find_thread_pools().limit(limits=1, user_api="blas"):
            return self.plan(sources, parsed_options).run()


@cache
def _find_thread_pools() -> ThreadpoolController:
    """Scan the loaded libraries once. The import of `scipy.special` loads numpy's BLAS and scipy's."""
    _ = scipy.special
    return ThreadpoolController()
