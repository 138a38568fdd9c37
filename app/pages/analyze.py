"""The upload page, which previews how files are parsed and submits a job."""

from dataclasses import dataclass
from typing import Any

from fastapi import APIRouter, Request
from fastapi.responses import HTMLResponse

from birdbin.analyses.definition import Analysis
from birdbin.analyses.registry import ANALYSES
from birdbin.app.dependencies import Store
from birdbin.app.pages.fields import FormField, build_form_fields
from birdbin.app.rendering import render_page
from birdbin.options.columns import InspectOptions, ReporterColumns, SiteColumns

router = APIRouter()

_GROUP_TITLES = {"reporter": "Reporter assays", "sites": "Heterozygous sites", "": "Other"}


@dataclass(frozen=True)
class UploadForm:
    """The form of one analysis.

    Attributes
    ----------
    input_type
        ``reporter`` or ``sites``; empty if the analysis has its own reader, and so no preview.
    is_inspectable
        Whether the ``job`` option of ``inspect`` accepts this analysis.
    """

    analysis: Analysis[Any, Any]
    input_type: str
    is_inspectable: bool
    prominent_fields: list[FormField]
    advanced_fields: list[FormField]

    @property
    def row_noun(self) -> str:
        """The singular noun for a row of its main table."""
        return self.analysis.table_title.lower().removesuffix("s")


def _build_upload_form(analysis: Analysis[Any, Any]) -> UploadForm:
    fields = build_form_fields(analysis.options)
    prominent_fields = [fields.pop(name) for name in analysis.prominent_options]
    input_types = {ReporterColumns: "reporter", SiteColumns: "sites"}
    input_type = next((name for base, name in input_types.items() if issubclass(analysis.options, base)), "")
    is_inspectable = any(
        choice.value == analysis.name for choice in build_form_fields(InspectOptions)["job"].choices
    )
    return UploadForm(analysis, input_type, is_inspectable, prominent_fields, list(fields.values()))


@router.get("/analyze")
def render_upload_page(request: Request, store: Store) -> HTMLResponse:
    """Render a form for each analysis that has an upload label, grouped by input type."""
    forms = [_build_upload_form(analysis) for analysis in ANALYSES.values() if analysis.upload_label]
    groups = {
        title: group
        for input_type, title in _GROUP_TITLES.items()
        if (group := [form for form in forms if form.input_type == input_type])
    }
    return render_page(
        request, "analyze.html", forms=forms, groups=groups, max_upload_mb=store.settings.max_upload_mb
    )
