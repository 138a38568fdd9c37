"""Access to the static files and to plotly.js."""

from importlib.resources import files

PLOTLY_SCRIPT = files("plotly") / "package_data" / "plotly.min.js"


def read_assets(*paths: str) -> str:
    """Return the concatenated text of `paths`, which are relative to this package."""
    return "".join((files("birdbin.static") / path).read_text(encoding="utf-8") for path in paths)
