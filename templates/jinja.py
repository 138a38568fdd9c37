"""The Jinja environment. It escapes every value, and raises on an undefined one."""

import re

from jinja2 import Environment, PackageLoader, StrictUndefined
from markupsafe import Markup, escape

from birdbin.formatting import format_large_number
from birdbin.version import __version__


def _render_inline_code(message: str) -> Markup:
    """Convert the backticks around option names in `message` to code elements."""
    return Markup(re.sub(r"`(\w+)`", r"<code>\1</code>", str(escape(message))))


def _mark_flags(command: str) -> Markup:
    """Wrap each flag of `command` in a span, or browsers break lines after the dashes of ``--fdr``."""
    return Markup(re.sub(r"(?<= )--[a-z-]+", r'<span class="flag">\g<0></span>', str(escape(command))))


environment = Environment(
    loader=PackageLoader("birdbin.templates", "."),
    autoescape=True,
    undefined=StrictUndefined,
    trim_blocks=True,
    lstrip_blocks=True,
)
environment.globals["version"] = __version__
environment.filters |= {
    "group_digits": "{:,.0f}".format,
    "format_large_number": format_large_number,
    "render_inline_code": _render_inline_code,
    "mark_flags": _mark_flags,
}
