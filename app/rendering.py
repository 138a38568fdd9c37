"""Rendering of templates, with a content security policy that blocks other origins."""

from http import HTTPStatus
from importlib.metadata import version

from fastapi import Request
from fastapi.responses import HTMLResponse

from birdbin.app.dependencies import SESSION_COOKIE
from birdbin.templates import environment

# The URL contains the version, so that browsers can cache these megabytes indefinitely.
PLOTLY_URL = f"/static/plotly-{version('plotly')}.min.js"

# Plotly styles its SVG inline, and exports a PNG by drawing that SVG from a blob.
_CONTENT_SECURITY_POLICY = (
    "default-src 'self'; style-src 'self' 'unsafe-inline'; img-src 'self' data: blob:; "
    "object-src 'none'; base-uri 'none'; form-action 'self'; frame-ancestors 'none'"
)

_ERROR_TEXTS = {
    404: ("Page not found", "Check the URL, and that you are signed in to the right lab."),
    422: ("Invalid URL", "Check that the whole link was copied, or start again."),
    500: ("Internal server error", "Try again. If the error persists, tell this server’s administrator."),
}


def render_page(request: Request, template: str, status: int = 200, **context: object) -> HTMLResponse:
    """Return a response that holds `template`, rendered with `context`."""
    is_signed_in = request.app.state.store.settings.needs_key and SESSION_COOKIE in request.cookies
    context |= {
        "request": request,
        "plotly_url": PLOTLY_URL,
    }
    context = {"is_signed_in": is_signed_in, "lab": getattr(request.state, "lab", None)} | context
    html = environment.get_template(template).render(context)
    return HTMLResponse(html, status, {"Content-Security-Policy": _CONTENT_SECURITY_POLICY})


def render_error_page(request: Request, status: int, detail: str) -> HTMLResponse:
    """Return the page for the HTTP error `status`."""
    phrase = HTTPStatus(status).phrase
    title, advice = _ERROR_TEXTS.get(status, (phrase, "Go back, and try again in a moment."))
    detail = detail.removeprefix(phrase)
    return render_page(request, "error.html", status, code=status, title=title, detail=detail, advice=advice)
