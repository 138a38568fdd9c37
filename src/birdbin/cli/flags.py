"""Conversion of an options model to command-line flags. Values stay strings, and the model validates them."""

from inspect import Parameter
from typing import Annotated, Any, Literal, TypeAliasType, get_args, get_origin

import typer
from pydantic import AliasChoices
from pydantic.fields import FieldInfo

from birdbin.options.base import Options
from birdbin.options.columns import InspectOptions


def build_flags(model: type[Options]) -> list[Parameter]:
    """Return one Typer parameter per field of `model`, with the column options last."""
    fields, file_options = model.model_fields, model.list_file_options()
    names = sorted(fields, key=lambda name: name in InspectOptions.model_fields)
    return [_build_flag(name, fields[name], is_file=name in file_options) for name in names]


def _build_flag(name: str, field: FieldInfo, *, is_file: bool) -> Parameter:
    types = _flatten_annotation(field.annotation)
    aliases = field.validation_alias.choices if isinstance(field.validation_alias, AliasChoices) else [name]
    flag_names = [str(alias).replace("_", "-") for alias in reversed(aliases)]
    choices = [str(value) for item in types if get_origin(item) is Literal for value in get_args(item)]
    is_list = any(get_origin(item) is list for item in types)
    flag_type: Any = bool if bool in types else list[str] if is_list else str
    metavar = "FILE" if is_file else "N" if int in types or float in types else "NAME" if choices else "TEXT"
    default = ",".join(map(str, field.default)) if isinstance(field.default, list) else field.default
    has_default = not field.is_required() and field.default_factory is None and default not in (None, "")
    sentences = [
        field.description,
        choices and f"One of: {', '.join(choices)}.",
        has_default and f"Default: {str(default).lower()}.",
    ]
    option = typer.Option(
        *(f"--{flag}/--no-{flag}" if flag_type is bool else f"--{flag}" for flag in flag_names),
        help=" ".join(str(sentence) for sentence in sentences if sentence),
        metavar=None if flag_type is bool else f"{metavar},..." if is_list else metavar,
    )
    annotation = Annotated[flag_type | None, option]
    return Parameter(name, Parameter.KEYWORD_ONLY, default=None, annotation=annotation)


def _flatten_annotation(annotation: Any) -> list[Any]:
    """Return `annotation` and all types nested in it, looking through ``type`` aliases."""
    if isinstance(annotation, TypeAliasType):
        return _flatten_annotation(annotation.__value__)
    arguments = get_args(annotation) if get_origin(annotation) is not Literal else ()
    return [annotation, *(item for argument in arguments for item in _flatten_annotation(argument))]
