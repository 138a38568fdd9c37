"""Form fields derived from the option models, so that pages share every name, default and help text."""

import re
from dataclasses import dataclass, replace
from functools import cache
from typing import Literal, NamedTuple

from birdbin.analyses.options import MethodChoice
from birdbin.app.openapi import OpenApiObject
from birdbin.models.registry import ALL_METHODS
from birdbin.options.base import Options
from birdbin.options.columns import InspectOptions
from birdbin.reporting.invocation import format_option_value
from birdbin.results.summary import SerializedOptions

type Widget = Literal["number", "text", "choice", "file"]

_LABELS = {
    "fdr": "False discovery rate",
    "min_effect": "Minimum effect",
    "min_reads": "Minimum reads",
    "threshold": "Posterior threshold",
    "controls": "Control variants",
}


class Choice(NamedTuple):
    """One entry of a select element."""

    value: str
    label: str
    description: str = ""


@dataclass(frozen=True)
class FormField:
    """One option, as a form shows it.

    Attributes
    ----------
    is_input_option
        Whether it controls how the input is parsed, rather than how it is analysed.
    methods, studies
        Those that accept the option; empty if it is not restricted.
    """

    name: str
    label: str
    help: str
    unit: str
    widget: Widget
    choices: list[Choice]
    default: str
    value: str
    is_input_option: bool
    methods: list[str]
    studies: list[str]


def build_form_fields(model: type[Options], values: SerializedOptions | None = None) -> dict[str, FormField]:
    """Return the fields of `model` by name, filled with `values` or else with their defaults."""
    texts = {name: format_option_value(value) for name, value in (values or {}).items()}
    fields = _build_default_fields(model)
    return {name: replace(field, value=texts.get(name, field.default)) for name, field in fields.items()}


@cache
def _build_default_fields(model: type[Options]) -> dict[str, FormField]:
    properties = model.model_json_schema(by_alias=False)["properties"]
    fields = {}
    for name, declaration in model.model_fields.items():
        schema = properties[name] | properties[name].get("anyOf", [{}])[0]
        is_method = name == "method" and issubclass(model, MethodChoice)
        choices = _list_method_choices(schema) if is_method else _list_choices(schema)
        widget: Widget = "number" if schema.get("type") in ("number", "integer") else "text"
        default = format_option_value(declaration.get_default(call_default_factory=True))
        fields[name] = FormField(
            name=name,
            label=declaration.title or _LABELS.get(name) or _format_label(name),
            help=declaration.description or "",
            unit=schema.get("unit") or ("fold" if name.endswith("_effect") else ""),
            widget="file" if name in model.list_file_options() else "choice" if choices else widget,
            choices=choices,
            default=default,
            value=default,
            is_input_option=name in InspectOptions.model_fields,
            methods=model.list_methods_accepting(name) if issubclass(model, MethodChoice) else [],
            studies=schema.get("studies", []),
        )
    return fields


def _list_method_choices(schema: OpenApiObject) -> list[Choice]:
    return [Choice(name, ALL_METHODS[name].title, ALL_METHODS[name].description) for name in schema["enum"]]


def _list_choices(schema: OpenApiObject) -> list[Choice]:
    if schema.get("type") == "boolean":
        return [Choice("true", "Yes"), Choice("false", "No")]
    return [Choice(value, value) for value in schema.get("enum", [])]


def _format_label(name: str) -> str:
    label = re.sub(r"\b[dr]na\b", lambda match: match[0].upper(), name.replace("_", " "))
    return label[0].upper() + label[1:]
