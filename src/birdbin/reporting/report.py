"""A result as one self-contained HTML file."""

from base64 import b64encode
from hashlib import sha256

from birdbin.analyses.registry import ANALYSES
from birdbin.figures.gallery import figures_of
from birdbin.reporting.invocation import Invocation
from birdbin.reporting.methods_summary import MethodsSummary
from birdbin.reporting.table_pages import RowQuery, get_table_titles, select_page
from birdbin.results.result import Result
from birdbin.results.summary import get_column_roles
from birdbin.static import PLOTLY_SCRIPT, read_assets
from birdbin.templates import environment

MAX_REPORT_ROWS = 100


def render_report(result: Result, title: str | None = None) -> str:
    """Return the HTML report of `result`. The default `title` names the analysis and its first file."""
    summary, invocation = result.summary, Invocation.from_summary(result.summary)
    pages = {
        table_title: select_page(table, RowQuery(limit=MAX_REPORT_ROWS), get_column_roles(summary))
        for name, table_title in get_table_titles(summary["job"], result.lazy_tables).items()
        if len(table := result.get_table(name))
    }
    plotly, script = PLOTLY_SCRIPT.read_text(encoding="utf-8"), read_assets("js/plots.js", "js/copy.js")
    script += 'drawSections(JSON.parse(document.getElementById("figures").textContent));\n'
    return environment.get_template("report.html").render(
        title=title or ": ".join([ANALYSES[summary["job"]].title, *invocation.file_names[:1]]),
        summary=summary,
        analysis=ANALYSES[summary["job"]],
        methods_summary=MethodsSummary.from_summary(summary),
        figures=figures_of(result),
        pages=pages,
        snippets=invocation.format_snippets(),
        styles=read_assets("css/base.css", "css/results.css"),
        plotly=plotly,
        script=script,
        policy=_build_security_policy(plotly, script),
    )


def _build_security_policy(*scripts: str) -> str:
    """Return a content security policy that allows only `scripts` to run, and no network request."""
    hashes = " ".join(f"'sha256-{b64encode(sha256(text.encode()).digest()).decode()}'" for text in scripts)
    return f"default-src 'none'; script-src {hashes}; style-src 'unsafe-inline'; img-src data: blob:"
