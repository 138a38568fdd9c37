"""The design calculator's page, and the answer that it requests on each keystroke."""

from dataclasses import replace

import polars as pl
from fastapi import APIRouter, Request
from fastapi.responses import HTMLResponse, JSONResponse

from birdbin.analyses.calculator.answers import NeedsTable, PowerAnswer, PowerGrid
from birdbin.analyses.calculator.figures import build_calculator_figures
from birdbin.analyses.calculator.options import SolveQuestion
from birdbin.analyses.calculator.pipeline import build_overview
from birdbin.analyses.studies.registry import STUDIES, UNKNOWNS
from birdbin.app.forms import ParsedFields
from birdbin.app.pages.fields import Choice, build_form_fields
from birdbin.app.rendering import render_page
from birdbin.errors import BirdbinError, FieldError
from birdbin.formatting import format_percent
from birdbin.jobs.submission import parse_options
from birdbin.options.quantities import get_unit
from birdbin.planning.presets import PRESETS, SITE_ASSAYS
from birdbin.templates import environment

router = APIRouter()

# Of the options in no group, those that a study varies join "Design", and the rest "More options".
_FIELD_GROUPS = {
    "Question": "solve_for power budget fdr",
    "What to detect": "theta log2_theta maf strength variants regulatory_fraction null_fraction",
    "Design": "rna_replicates dna_replicates rna_reads dna_reads depth shared_dna control_count",
    "Noise": "preset concentration molecules null_shape overdispersion barcodes control_sd",
    "Sequencing and prices": "site_assay on_site_fraction price_per_million_reads price_per_replicate",
}
_CSV_COLUMNS = {"power": "power", "reads": "reads_needed", "replicates": "with_replicates"}


@router.get("/design")
def render_calculator_page(request: Request) -> HTMLResponse:
    """Render the calculator's form with its defaults."""
    fields = build_form_fields(SolveQuestion)
    del fields["study"], fields["pilot_fit"]  # the template has dedicated controls for these
    unknowns = [Choice(name, label) for name, label in UNKNOWNS.items()]
    presets = [Choice(name, preset.title) for name, preset in PRESETS.items()]
    fields["solve_for"] = replace(fields["solve_for"], choices=unknowns, help="")
    fields["preset"] = replace(fields["preset"], choices=presets)
    assays = [Choice(name, assay.title) for name, assay in SITE_ASSAYS.items()]
    fields["site_assay"] = replace(fields["site_assay"], choices=assays)
    groups = {title: [fields.pop(name) for name in names.split()] for title, names in _FIELD_GROUPS.items()}
    varied = {name for kind in STUDIES.values() for name in (*kind.grid_axes, kind.map_axis[0])}
    groups["Design"] += [fields.pop(name) for name in list(fields) if name in varied]
    return render_page(
        request, "design.html", studies=STUDIES, groups=groups, advanced_fields=fields.values()
    )


@router.post("/design/answer")
def render_answer(fields: ParsedFields) -> JSONResponse:
    """Return the answer's HTML and figures. Incomplete input is routine here, so errors have status 200."""
    try:
        question = parse_options(SolveQuestion, fields.non_empty_values, [])
        overview = build_overview(question)
    except BirdbinError as error:
        messages = error.field_messages if isinstance(error, FieldError) else [(None, str(error))]
        return JSONResponse({"errors": [{"field": field, "message": message} for field, message in messages]})
    grids: dict[str, PowerGrid | NeedsTable] = {
        "needs": overview.table,
        "curves": overview.curves,
        "map": overview.map,
    }
    csv = {name: _format_csv(grid) for name, grid in grids.items()}
    labels = _list_order_labels(question, overview.answer)
    context = {"overview": overview, "csv": csv, "study": question.kind, "order_labels": labels}
    context["replicate_noun"] = get_unit(SolveQuestion.model_fields[question.kind.map_axis[0]])
    fragments = environment.get_template("partials/answer.html").make_module(context)
    return JSONResponse(
        {
            "answer": overview.answer.model_dump(mode="json", exclude={"pilot_fit"}),
            "html": {name: getattr(fragments, name) for name in ("verdict", "details")},
            "figures": [figure.as_json() for figure in build_calculator_figures(overview)],
            "solved_options": overview.solved_options,
            "roc_options": overview.roc_options,
        }
    )


def _list_order_labels(question: SolveQuestion, answer: PowerAnswer) -> dict[str, str]:
    """Return the fields of `answer` that the order lists, with their labels, from the design to its cost."""
    labels = {"variants": f"{question.kind.unit.capitalize()}s", **question.kind.get_order_labels(question)}
    if answer.on_site_fraction:
        labels["counted_reads"] = "Reads on sites in all"
    scope = f", with {format_percent(answer.on_site_fraction)} on sites" if answer.on_site_fraction else ""
    labels["total_reads"] = f"Reads to order{scope}"
    if answer.total_replicates:
        labels |= {
            "total_replicates": "Libraries to prepare",
            "cost_of_reads": "Cost of reads",
            "cost_of_replicates": "Cost of libraries",
        }
    return labels | {"cost": "Total cost"}


def _format_csv(grid: PowerGrid | NeedsTable) -> str:
    """Return `grid` in long form, with one row for each cell."""
    matrices = {
        _CSV_COLUMNS[name]: matrix for name, matrix in grid.model_dump(include=set(_CSV_COLUMNS)).items()
    }
    rows = [
        {grid.y.name: y, grid.x.name: x} | {name: matrix[i][j] for name, matrix in matrices.items()}
        for i, y in enumerate(grid.y.values)
        for j, x in enumerate(grid.x.values)
    ]
    return pl.DataFrame(rows, infer_schema_length=None).write_csv()
