"""Methods compared by simulation, over a grid of designs. Each cell is one task, with its own seed."""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from functools import partial
from itertools import product
from typing import Any

import numpy as np
import polars as pl

from birdbin.analyses.pilot import resolve_pilot
from birdbin.analyses.provenance import build_provenance
from birdbin.analyses.roc.options import RocOptions
from birdbin.analyses.simulate.options import check_size
from birdbin.analyses.studies.definition import StudyKind
from birdbin.analyses.studies.options import DesignOptions, StudyOptions
from birdbin.errors import InvalidInputError
from birdbin.execution import Plan, report_progress
from birdbin.options.sampling import SamplingOptions
from birdbin.planning.study import Study
from birdbin.results.diagnostics import Diagnostic
from birdbin.results.result import Result
from birdbin.results.summary import Provenance, Summary
from birdbin.simulation.scoring import score_method

_METRICS = (
    "auc", "auc_se", "auprc", "auprc_se", "fdr", "calls", "sensitivity", "sensitivity_se",
    "realised_fdr", "realised_fdr_se", "best_sensitivity", "predicted_power",
)  # fmt: skip


class RocSummary(Summary):
    """The summary of ``roc``: the `source` of omitted values, and the columns that vary over the `grid`."""

    source: str
    grid: dict[str, list[float]]


@dataclass(frozen=True)
class _Cell:
    number: int
    kind: StudyKind[Any, Any]
    study: Study
    sampling: SamplingOptions
    seed: int
    methods: list[str]
    fdr_levels: list[float]


@dataclass(frozen=True)
class _CellOutput:
    rows: list[dict[str, float | str | None]]
    curves: list[pl.DataFrame]
    errors: dict[str, str]  # by method


def plan_roc(options: RocOptions) -> Plan:
    """Resolve every design of the grid, and return a plan with one task for each."""
    kind, axes, methods, pilot = options.kind, options.axes, options.selected_methods, resolve_pilot(options)
    shared = {name: getattr(options, name) for name in StudyOptions.model_fields}
    sampling, fdr_levels = options.to_sampling(), list(dict.fromkeys(options.fdr))
    points = [dict(zip(axes, values, strict=True)) for values in product(*axes.values())]
    cells = []
    for number, point in enumerate(points, 1):
        if "reads" in point:
            point |= dict.fromkeys(("dna_reads", "rna_reads"), point.pop("reads"))
        study = kind.resolve_study(DesignOptions.parse(shared | point), pilot)
        check_size(options, study.to_options(), len(points) * len(methods))
        seed = int(np.random.SeedSequence([options.seed, number]).generate_state(1)[0])
        cells.append(_Cell(number, kind, study, sampling, seed, methods, fdr_levels))
    grid = {
        "rna_reads" if name == "reads" else name: values for name, values in axes.items() if len(values) > 1
    }
    finish = partial(
        _build_result, build_provenance("roc", options), kind.describe_source(options, pilot), grid
    )
    return Plan([partial(_run_cell, cell) for cell in cells], finish)


def _run_cell(cell: _Cell) -> _CellOutput:
    """Score every method on the same simulated counts."""
    simulation = cell.kind.simulate(cell.study, cell.sampling, cell.seed)
    design = cell.study.to_options()
    labels = {"cell": cell.number, **{name: design[name] for name in cell.kind.grid_axes if name in design}}
    output = _CellOutput([], [], {})
    for method in cell.methods:
        report_progress("Simulating")
        try:
            columns = simulation.run_method(method)
        except InvalidInputError as error:
            columns, output.errors[method] = {}, str(error)
        scores = score_method(columns, simulation.is_non_null, cell.fdr_levels)
        for row in scores.rows:
            if method == cell.kind.default_methods[0]:
                row["predicted_power"] = float(replace(cell.study, fdr=row["fdr"]).compute_power())
            output.rows.append(
                {**labels, "seed": cell.seed, "method": method, **dict.fromkeys(_METRICS), **row}
            )
        output.curves.append(pl.DataFrame({"cell": cell.number, "method": method, **scores.curve}))
    return output


def _build_result(
    provenance: Provenance, source: str, grid: dict[str, list[float]], cell_outputs: Iterator[_CellOutput]
) -> Result[RocSummary]:
    outputs = list(cell_outputs)
    dtypes = dict.fromkeys(_METRICS, pl.Float64) | {"calls": pl.Int64}
    rows = [row for output in outputs for row in output.rows]
    table = pl.DataFrame(rows, schema_overrides=dtypes).fill_nan(None)
    errors = {method: text for output in outputs for method, text in output.errors.items()}
    diagnostics = [
        *_check_fdr_control(table),
        *(
            Diagnostic(level="note", topic=method, text=f"{method} made no calls in some cells. {text}")
            for method, text in errors.items()
        ),
        Diagnostic(level="ok", topic="source", text=source),
    ]
    summary = RocSummary(
        headline=_format_headline(table), findings=diagnostics, **provenance, source=source, grid=grid
    )
    return Result(
        table, summary, {"curves": pl.concat(curve for output in outputs for curve in output.curves)}
    )


def _format_headline(table: pl.DataFrame) -> str:
    cell_count = table["cell"].n_unique()
    scope = "In one simulated design" if cell_count == 1 else f"Over {cell_count:,} simulated designs"
    areas = table.drop_nulls("auc").group_by("method", maintain_order=True).agg(pl.col("auc").mean())
    if areas.is_empty():
        return f"{scope} there is no AUC, which requires rows both with and without an effect."
    ranked = areas.sort("auc", descending=True, maintain_order=True).rows()
    ranking = ", ".join(f"{area:.3f} for {method}" for method, area in ranked)
    return f"{scope}, the {'' if cell_count == 1 else 'mean '}AUC is {ranking}."


def _check_fdr_control(table: pl.DataFrame) -> list[Diagnostic]:
    """Report each method whose empirical FDR exceeds the nominal one by four binomial standard errors."""
    level = pl.col("fdr")
    inflated = table.filter(
        pl.col("realised_fdr") > level + 4 * (level * (1 - level) / pl.col("calls")).sqrt(),
        pl.col("calls") >= 20,
    )
    worst = inflated.sort(pl.col("realised_fdr") - level).group_by("method").last().sort("method")
    return [
        Diagnostic(
            level="note",
            topic=row["method"],
            text=f"{row['method']} does not control the false discovery rate: in cell {row['cell']}, "
            f"{row['realised_fdr']:.0%} of its calls at a nominal {row['fdr']:g} are false.",
        )
        for row in worst.iter_rows(named=True)
    ]
