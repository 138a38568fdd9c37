"""The home page, and the routes that need no authentication."""

from fastapi import APIRouter, Request
from fastapi.responses import FileResponse, HTMLResponse

from birdbin.app.dependencies import Store, describe_ended_session
from birdbin.app.rendering import PLOTLY_URL, render_page
from birdbin.app.routes.examples import collect_examples
from birdbin.static import PLOTLY_SCRIPT

router = APIRouter()
public_router = APIRouter()


@router.get("/")
def render_home_page(request: Request) -> HTMLResponse:
    """Render the home page, with each analysis's example."""
    return render_page(request, "home.html", examples=collect_examples())


@public_router.get("/sign-in")
def render_sign_in_page(
    request: Request, store: Store, next: str = "/", failed: bool = False, signed_out: bool = False
) -> HTMLResponse:
    """Render the sign-in form, which redirects to `next`, with the reason why the last session ended."""
    reason = "You have signed out." if signed_out else describe_ended_session(request, store)
    context = {"next": next, "failed": failed, "reason": reason, "is_signed_in": False}
    return render_page(request, "sign_in.html", 200, **context)


@public_router.get(PLOTLY_URL)
def serve_plotly() -> FileResponse:
    """Serve plotly.js from its Python package."""
    return FileResponse(str(PLOTLY_SCRIPT), headers={"Cache-Control": "public, max-age=31536000, immutable"})
