"""Terminal output of text that may come from users' files."""

from collections.abc import Sequence

import typer


def escape_control_characters(text: str) -> str:
    """Escape all but newlines, so that a name in a file cannot inject terminal control sequences."""
    return "".join(char if char.isprintable() or char == "\n" else repr(char)[1:-1] for char in text)


def print_text(text: str, *, stderr: bool = False) -> None:
    """Print `text` with its control characters escaped."""
    typer.echo(escape_control_characters(text), err=stderr)


def print_table(rows: Sequence[Sequence[object]]) -> None:
    """Print `rows` in indented, left-aligned columns. None is an empty cell."""
    cells = [
        ["" if value is None else escape_control_characters(str(value)) for value in row] for row in rows
    ]
    widths = [max(map(len, column)) for column in zip(*cells, strict=True)]
    for row in cells:
        typer.echo("  " + "  ".join(map(str.ljust, row, widths, strict=True)).rstrip())
